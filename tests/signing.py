"""An EHR's side of authentication."""

import time
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, rsa

PUBLIC_URL = "https://glycue.example.org"


class Signer:
    def __init__(self, iss="https://ehr.example.org", algorithm="ES384", kid="one", public_url=PUBLIC_URL):
        self.iss, self.algorithm, self.kid, self.public_url = iss, algorithm, kid, public_url
        is_curve = algorithm.startswith("ES")
        self.key = ec.generate_private_key(ec.SECP384R1()) if is_curve else rsa.generate_private_key(65537, 2048)
        self.jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True) | {"kid": kid}

    def issuer(self, **fields):
        return {
            "iss": self.iss,
            **({} if {"jwks_url", "jwks_file"} & fields.keys() else {"jwks": {"keys": [self.jwk]}}),
        } | fields

    def settings(self, **fields):
        return {"issuers": [self.issuer(**fields)], "public_url": self.public_url}

    def token(self, path, *, signed=None, header=None, **claims):
        """A claim given as None is left out. `signed` is another key and algorithm."""
        now = int(time.time())
        usual = {"iss": self.iss, "aud": self.public_url + path, "iat": now, "exp": now + 300, "jti": str(uuid4())}
        given = {name: value for name, value in (usual | claims).items() if value is not None}
        key, algorithm = signed or (self.key, self.algorithm)
        bound = key and jwt.Key.load(key, algorithm)
        return jwt.encode(given, bound, algorithm, {"kid": self.kid} | (header or {}))

    def headers(self, path, **changes):
        return {"Authorization": f"Bearer {self.token(path, **changes)}"}
