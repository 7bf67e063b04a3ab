"""The private key that signs calls."""

import json
import time
from codecs import BOM_UTF8
from pathlib import Path
from uuid import uuid4

import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from jwt.algorithms import ECAlgorithm

from glycue.errors import InputError
from glycue.files import check_target, replacing

PrivateKey = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
_ASSERTION_LASTS = 240


def load_key(path: Path) -> tuple[PrivateKey, str | None]:
    """The key, and its id if the file has one."""
    data = path.read_bytes().removeprefix(BOM_UTF8)
    try:
        jwk = json.loads(data) if data.lstrip().startswith(b"{") else {}
        key = jwt.PyJWK(jwk).key if jwk else load_pem_private_key(data, password=None)
    except jwt.PyJWTError, UnsupportedAlgorithm, ValueError, TypeError, KeyError, NotImplementedError:
        # The libraries' messages can quote the key.
        key = None
    if not isinstance(key, PrivateKey):
        raise InputError(f"{path} is not a private EC or RSA key, in UTF-8: one JWK, or PEM with no password.")
    if not (key.key_size >= 2048 if isinstance(key, rsa.RSAPrivateKey) else isinstance(key.curve, ec.SECP384R1)):
        raise InputError(f"The key in {path} must be on the curve P-384, or be RSA of 2048 bits or more.")
    return key, jwk["kid"] if isinstance(jwk.get("kid"), str) else None


def algorithm_for(key: PrivateKey) -> str:
    """The key's signing algorithm, of the two that CDS Hooks recommends and SMART requires."""
    return "RS384" if isinstance(key, rsa.RSAPrivateKey) else "ES384"


def client_assertion(client_id: str, key: PrivateKey, kid: str | None, token_url: str) -> dict[str, str]:
    """The form fields by which a client proves itself to a token endpoint."""
    expires = int(time.time()) + _ASSERTION_LASTS
    claims = {"iss": client_id, "sub": client_id, "aud": token_url, "jti": str(uuid4()), "exp": expires}
    return {
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": jwt.encode(claims, jwt.Key.load(key, algorithm_for(key)), headers={"kid": kid}),
    }


def write_key_pair(private: Path) -> Path:
    """Makes a key, and returns the file of its public JWK Set."""
    check_target(private, None)
    public = private.with_name(f"{private.stem}.public.json")
    for path in (private, public):
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name for the new key.")
    key = ec.generate_private_key(ec.SECP384R1())
    labels = {"kid": str(uuid4()), "alg": "ES384", "use": "sig"}
    with replacing(private, None, private=True) as secret, replacing(public, None) as shared:
        secret.write_text(json.dumps(ECAlgorithm.to_jwk(key, as_dict=True) | labels, indent=2))
        shared.write_text(json.dumps({"keys": [ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | labels]}, indent=2))
    return public
