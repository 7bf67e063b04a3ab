"""Uploads wait their turn, so that one is scored at a time and a second click is not turned away."""

import asyncio

from fastapi import Request
from starlette.exceptions import HTTPException

from glycue.web.calculator import uploads
from glycue.web.calculator.offers import Offer
from glycue.web.calculator.uploads import Answer, Job, Refusal
from glycue.web.http import read_body

_ENCODED = 1.4
"""A file that comes back from the page of its columns is in base64, and has the matches beside it."""


class UploadQueue:
    """The uploads of one server process. Only a few are held in memory at once."""

    def __init__(self) -> None:
        self._places, self._turn = asyncio.Semaphore(uploads.LIMITS.in_line), asyncio.Lock()

    async def answer(self, request: Request, offer: Offer) -> Answer:
        limits = uploads.LIMITS
        if offer.obstacle:
            return Refusal(offer.obstacle)
        if self._places.locked():
            return Refusal("Glycue is busy with other tables. Choose the file again in a moment.", 503)
        async with self._places:
            try:
                async with asyncio.timeout(limits.seconds):
                    body = await read_body(request, int(_ENCODED * limits.megabytes * 2**20))
            except HTTPException:
                return Refusal.too_large(f"{limits.megabytes} MB")
            except TimeoutError:
                return Refusal(f"The file took more than {limits.seconds} seconds to arrive. Try again.", 408)
            job = Job(request.headers.get("content-type", ""), body, offer.model, offer.policy.unused, limits)
            async with self._turn:
                return await asyncio.to_thread(uploads.in_a_worker, job)
