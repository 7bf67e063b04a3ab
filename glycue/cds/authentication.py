"""The JWT with which a CDS client signs each call."""

import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import jwt

from glycue.cds.refusal import RefusedError
from glycue.ehr.callers import Caller
from glycue.ehr.client import Connections, FetchError
from glycue.ehr.issuers import Issuer
from glycue.ehr.keys import ALGORITHMS, KeySet, local_keys
from glycue.errors import SettingsError
from glycue.store import tokens
from glycue.store.database import Database

LONGEST_LIFE = 3600
_SKEW = 60
"""Seconds by which another machine's clock may differ."""
_LONGEST_TOKEN = 16_384
_CAUSES = {
    jwt.ExpiredSignatureError: "expired",
    jwt.ImmatureSignatureError: "not yet valid",
    jwt.InvalidAudienceError: "wrong audience",
    jwt.InvalidSignatureError: "bad signature",
    jwt.MissingRequiredClaimError: "missing claim",
}


class Authenticator:
    def __init__(self, issuers: Sequence[Issuer], connections: Connections, database: Database) -> None:
        for issuer in issuers:
            try:
                if not issuer.jwks_url:
                    local_keys(issuer)
            except FetchError as error:
                raise SettingsError(f"The keys of {issuer.iss} cannot be used: {error}.") from None
        self._issuers = {issuer.iss: (issuer, KeySet(issuer, connections)) for issuer in issuers}
        self._database = database
        self._swept = 0

    async def caller(self, authorization: str, audiences: Sequence[str]) -> Caller:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise RefusedError("no token")
        header, iss = _unverified(token)
        if (algorithm := header.get("alg")) not in ALGORITHMS:
            raise RefusedError("unsigned" if str(algorithm).lower() == "none" else "algorithm not allowed")
        if iss not in self._issuers:
            raise RefusedError("unknown issuer", issuer=iss)
        issuer, keys = self._issuers[iss]
        # Keys come from the settings alone, whatever address a jku names.
        if not (key := await keys.find(header.get("kid", ""))):
            raise RefusedError("unknown key", issuer=iss)
        try:
            required = {"require": ["aud", "exp", "iat", "jti"]}
            claims = jwt.decode(token, key.public, key.algorithms, required, audience=audiences, leeway=_SKEW)  # type: ignore[arg-type]
            expires = int(claims["exp"])
        except (jwt.PyJWTError, TypeError, OverflowError) as error:
            facts = {"claim": error.claim} if isinstance(error, jwt.MissingRequiredClaimError) else {}
            raise RefusedError(
                _CAUSES.get(type(error), "malformed"), issuer=iss, endpoint=audiences[0], **facts
            ) from None
        if not 0 < (life := expires - time.time()) <= LONGEST_LIFE + _SKEW:
            raise RefusedError("expired" if life <= 0 else "lives too long", issuer=iss)
        tenant = str(claims.get("tenant") or "")
        if issuer.tenants and tenant not in issuer.tenants:
            raise RefusedError("unknown tenant", issuer=iss, tenant=tenant)
        if not await self._is_first_use(iss, claims["jti"], expires):
            raise RefusedError("replayed", issuer=iss)
        return Caller(issuer.fhir_servers, iss, tenant)

    async def _is_first_use(self, issuer: str, token_id: str, expires: int) -> bool:
        """Without the store nobody is let in."""
        if (now := int(time.time())) > self._swept + _SKEW:
            self._swept = now
            await self._database.run(partial(tokens.forget_expired, before=now - _SKEW))
        return await self._database.run(partial(tokens.is_first_use, issuer=issuer, token_id=token_id, expires=expires))


def _unverified(token: str) -> tuple[dict[str, Any], str]:
    """The header and the issuer, by which to find the key."""
    try:
        if len(token) <= _LONGEST_TOKEN:
            parts = jwt.decode_complete(token, options={"verify_signature": False})
            return parts["header"], str(parts["payload"].get("iss", ""))
    except (jwt.PyJWTError, ValueError, RecursionError):
        pass
    raise RefusedError("malformed")
