"""An issuer's public keys: cached, and read again when they are old or a token names a new one."""

import asyncio
import logging
import time
from contextlib import suppress
from math import inf
from typing import Any, NamedTuple

import httpx
import msgspec
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from jwt import PyJWK, PyJWTError

from glycue.ehr.client import Connections, FetchError
from glycue.ehr.issuers import Issuer

FRESH, STALE, PAUSE = 300, 24 * 3600, 5
"""Seconds: until keys are read again; for which they outlast failures to; and between readings that may be in vain."""
_TIMEOUT, _MOST_BYTES = 2, 2**20
_RSA = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512")
_BY_CURVE = {"secp256r1": "ES256", "secp384r1": "ES384", "secp521r1": "ES512"}
ALGORITHMS = (*_RSA, *_BY_CURVE.values())

log = logging.getLogger("glycue")


class Key(NamedTuple):
    public: rsa.RSAPublicKey | ec.EllipticCurvePublicKey
    algorithms: tuple[str, ...]


class KeySet:
    def __init__(self, issuer: Issuer, connections: Connections) -> None:
        self._issuer, self._connections = issuer, connections
        self._keys: dict[str, Key] = {}
        self._read_at = self._paused_until = -inf
        self._failed = False
        self._reading: asyncio.Task[None] | None = None

    async def find(self, kid: str) -> Key | None:
        age = time.monotonic() - self._read_at
        known = kid in self._keys and age < STALE
        if (not known or age > FRESH) and not self._reading and time.monotonic() >= self._paused_until:
            self._reading = asyncio.create_task(self._refresh(kid))
        # A call whose key is at hand does not wait, unless that may have been withdrawn long ago.
        if self._reading and (not known or (age > 2 * FRESH and not self._failed)):
            await asyncio.shield(self._reading)
        return self._keys.get(kid) if time.monotonic() - self._read_at < STALE else None

    async def _refresh(self, kid: str) -> None:
        try:
            self._keys, self._read_at = await self.read(), time.monotonic()
            self._failed = False
        except FetchError as error:
            log.error("keys not read", extra={"issuer": self._issuer.iss, "cause": str(error)})
            self._failed = True
        finally:
            self._reading = None
        # Anyone can send a token with a made-up key id.
        self._paused_until = time.monotonic() + PAUSE * (self._failed or kid not in self._keys)

    async def read(self) -> dict[str, Key]:
        if not (url := self._issuer.jwks_url):
            return local_keys(self._issuer)
        body = bytearray()
        try:
            async with (
                asyncio.timeout(_TIMEOUT),
                self._connections.client() as client,
                client.stream("GET", url) as answer,
            ):
                if answer.status_code != httpx.codes.OK:
                    raise FetchError(f"the key server answered {answer.status_code}")
                async for chunk in answer.aiter_bytes():
                    if len(body := body + chunk) > _MOST_BYTES:
                        raise FetchError("the key server sent over 1 MB")
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise FetchError(f"the request to the key server failed ({type(error).__name__})") from None
        return _keys_in(bytes(body))


def local_keys(issuer: Issuer) -> dict[str, Key]:
    try:
        return _keys_in(issuer.jwks_file.read_bytes() if issuer.jwks_file else msgspec.json.encode(issuer.jwks))
    except OSError as error:
        raise FetchError(f"{issuer.jwks_file} cannot be read ({error.strerror})") from None


class _JwkSet(msgspec.Struct):
    keys: list[dict[str, Any]]


def _keys_in(document: bytes) -> dict[str, Key]:
    try:
        listed = msgspec.json.decode(document.removeprefix(b"\xef\xbb\xbf"), type=_JwkSet).keys
    except msgspec.MsgspecError, ValueError, RecursionError:
        raise FetchError('it is not a JWK Set, which is JSON in UTF-8 of the form {"keys": [...]}') from None
    keys = {jwk["kid"]: key for jwk in listed if isinstance(jwk.get("kid"), str) and (key := _key(jwk))}
    # An empty set is how an issuer withdraws its last key.
    if listed and not keys:
        raise FetchError("it has no public signing key with a kid: RSA of 2,048 bits or more, or a NIST curve")
    return keys


def _key(jwk: dict[str, Any]) -> Key | None:
    """The key in a JWK, or None if Glycue would never trust it."""
    public, algorithms = None, tuple[str, ...]()
    with suppress(PyJWTError, ValueError, TypeError, KeyError, NotImplementedError):
        public = PyJWK(jwk).key
    if isinstance(public, rsa.RSAPublicKey) and public.key_size >= 2048:
        algorithms = _RSA
    elif isinstance(public, ec.EllipticCurvePublicKey) and public.curve.name in _BY_CURVE:
        algorithms = (_BY_CURVE[public.curve.name],)
    algorithms = tuple(name for name in algorithms if jwk.get("alg", name) == name)
    return Key(public, algorithms) if public and algorithms and jwk.get("use", "sig") == "sig" else None
