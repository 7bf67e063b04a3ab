"""A CDS client's tokens: good ones, and ones that a service should refuse."""

import hmac
import json
import time
from dataclasses import dataclass
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode

from glycue.conformance.shapes import Json
from glycue.ehr.private_keys import PrivateKey, algorithm_for

_LIFETIME = 300


@dataclass(frozen=True)
class Signer:
    key: PrivateKey
    issuer: str
    kid: str
    tenant: str | None = None
    jku: str | None = None

    def token(self, audience: str | list[str], **changes: object) -> str:
        algorithm = algorithm_for(self.key)
        return jwt.encode(self._claims(audience) | changes, self.key, algorithm, self._header(algorithm))

    def expired(self, audience: str) -> str:
        # Beyond any allowance for clocks that differ.
        issued = int(time.time()) - 1800
        return self.token(audience, iat=issued, exp=issued + _LIFETIME)

    def wrongly_signed(self, audience: str) -> str:
        """With the well-formed signature of another token."""
        return f"{self.token(audience).rpartition('.')[0]}.{self.token(audience).rpartition('.')[2]}"

    def unsigned(self, audience: str) -> str:
        return f"{self._to_sign('none', audience)}."

    def symmetric(self, audience: str) -> str:
        """Keyed with the public key, which is what a service that trusts `alg` would verify it with."""
        secret = self.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
        message = self._to_sign("HS256", audience)
        return f"{message}.{base64url_encode(hmac.digest(secret, message.encode(), 'sha256')).decode()}"

    def _to_sign(self, algorithm: str, audience: str) -> str:
        parts = (self._header(algorithm), self._claims(audience))
        return ".".join(base64url_encode(json.dumps(part).encode()).decode() for part in parts)

    def _header(self, algorithm: str) -> Json:
        return {"alg": algorithm, "typ": "JWT", "kid": self.kid} | ({"jku": self.jku} if self.jku else {})

    def _claims(self, audience: str | list[str]) -> Json:
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": audience, "iat": now, "exp": now + _LIFETIME, "jti": str(uuid4())}
        return claims | ({"tenant": self.tenant} if self.tenant else {})
