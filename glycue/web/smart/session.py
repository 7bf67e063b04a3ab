"""One launch for one patient, and the vault that remembers it between requests.

A launch has a name, which is in its addresses, and a key, which is in a cookie of its own. So tabs never mix, any
worker can answer, and neither an address nor the database is enough to reach a token.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import urlsplit

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from fastapi import Request, Response
from msgspec import Struct

from glycue.cards.orders import Visit
from glycue.ehr.smart import Grant
from glycue.fhir_mappers.resources import relative
from glycue.hook_request import is_lay, patient_named, visit_of
from glycue.predictors.catalogue import DERIVATIONS, MEASURES
from glycue.store import tokens
from glycue.store.database import Database
from glycue.web.fields import Field, System, read_field
from glycue.web.smart import problems

ENTERABLE = ("waist", "hip", "sleep_hours", "vigorous_minutes", "fruit_servings", "family_history", "smoking")
"""What charts rarely hold."""


class AppSession(Struct):
    iss: str
    token: str
    patient: str
    visit: Visit
    may_order: bool
    card: str
    """The one that it was opened from, if the EHR said."""
    form: dict[str, str]
    """The entered values, as they were typed."""
    ordered: str | None = None
    """The `order_key` of the last order that it placed."""

    def __repr__(self) -> str:
        return "AppSession(...)"

    @classmethod
    def granted(cls, iss: str, grant: Grant) -> AppSession:
        if not (patient := patient_named(str(grant.patient or ""))):
            raise problems.no_patient()
        if is_lay(user := relative(grant.user)):
            raise problems.lay_user()
        card = str(grant.app_context or "")
        return cls(
            iss, grant.access_token, patient, visit_of(user, str(grant.encounter or "")), grant.may_order, card, {}
        )


def entered_fields(form: dict[str, str], system: System) -> list[Field]:
    waist, hip, *others = (read_field(name, form, system) for name in ENTERABLE)
    if (
        waist.value
        and hip.value
        and not MEASURES["whr"].is_plausible(DERIVATIONS["whr"].formula(waist.value, hip.value))
    ):
        hip = replace(hip, error="This does not fit the waist. Check both, and their units.")
    return [waist, hip, *others]


class Cookie(NamedTuple):
    name: str
    key: str
    url: str
    """The browser sends it only there."""
    expires: int

    def set(self, request: Request, response: Response) -> None:
        site, dest = request.headers.get("sec-fetch-site"), request.headers.get("sec-fetch-dest")
        # Only a partitioned cookie lives in another site's frame. It must be Secure, which Safari refuses on loopback.
        is_secure = self.url.startswith("https:") or (site, dest) == ("cross-site", "iframe")
        reach = "Secure; SameSite=None; Partitioned" if is_secure else "SameSite=Lax"
        scope = f"Path={urlsplit(self.url).path}; Max-Age={self.expires - int(time.time())}"
        response.headers.append("Set-Cookie", f"{_cookie(self.name)}={self.key}; {scope}; HttpOnly; {reach}")


def _cookie(name: str) -> str:
    return f"glycue-{name[:12]}"


class Vault:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def keep(self, name: str, content: object, url: str, expires: int) -> Cookie:
        key = Fernet.generate_key().decode()
        await self._database.run(partial(tokens.add_session, name=name, sealed=_sealed(content, key), expires=expires))
        return Cookie(name, key, url, expires)

    async def open[T](self, request: Request, name: str, kind: type[T], if_gone: Callable[[], Exception]) -> T:
        if not (sealed := await self._database.run(partial(tokens.find_session, name=name))):
            raise if_gone()
        try:
            return msgspec.json.decode(Fernet(request.cookies[_cookie(name)]).decrypt(sealed), type=kind)
        except KeyError, ValueError, InvalidToken:
            raise problems.another_browser() from None

    async def change(self, request: Request, name: str, content: object) -> None:
        sealed = _sealed(content, request.cookies[_cookie(name)])
        await self._database.run(partial(tokens.change_session, name=name, sealed=sealed))

    async def remove(self, name: str) -> bool:
        return await self._database.run(partial(tokens.remove_session, name=name))


def _sealed(content: object, key: str) -> bytes:
    return Fernet(key).encrypt(msgspec.json.encode(content))
