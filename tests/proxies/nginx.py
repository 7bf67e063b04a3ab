"""A real nginx that ends TLS, with the block in going-live.md."""

import os
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.docs.manual import blocks
from tests.servers import free_port, listening

[BLOCK] = [text for kind, text in blocks("going-live") if kind == "nginx"]
# As root, it would otherwise look for a group that not every system has.
USER = "user root;" if os.geteuid() == 0 else ""
FOLDERS = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))


@contextmanager
def nginx(tool, folder, glycue_port):
    """A client that reaches Glycue through it, and checks its certificate."""
    port, block = free_port(), BLOCK.replace(":8000", f":{glycue_port}")
    (pem := folder / "tls.pem").write_bytes(_key_and_certificate())
    (folder / "nginx.conf").write_text(
        f"{USER} daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {FOLDERS}"
        f"server {{ listen 127.0.0.1:{port} ssl; ssl_certificate {pem}; ssl_certificate_key {pem}; {block} }} }}"
    )
    trust = ssl.create_default_context(cafile=pem)
    with (
        listening(port, tool("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr", cwd=folder),
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False, timeout=30) as http,
    ):
        yield http


def _key_and_certificate():
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now, day = datetime.now(UTC), timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()) + certificate.public_bytes(Encoding.PEM)
