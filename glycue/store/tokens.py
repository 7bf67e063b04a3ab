"""What may be used only once: a caller's token, or the app's order for a patient. Only a hash of each is kept."""

from hashlib import sha256

from sqlalchemy import Connection, delete, select
from sqlalchemy.dialects import postgresql, sqlite

from glycue.store.schema import tokens

_INSERT = {
    dialect.dialect.name: dialect.insert(tokens).on_conflict_do_nothing().returning(tokens.c.expires)
    for dialect in (sqlite, postgresql)
}


def _hashed(issuer: str, token_id: str) -> str:
    return sha256(ascii((issuer, token_id)).encode()).hexdigest()


def is_first_use(connection: Connection, issuer: str, token_id: str, expires: int) -> bool:
    row = {"sha256": _hashed(issuer, token_id), "expires": expires}
    return connection.execute(_INSERT[connection.dialect.name], row).first() is not None


def used_until(connection: Connection, issuer: str, token_id: str) -> int:
    return connection.scalar(select(tokens.c.expires).where(tokens.c.sha256 == _hashed(issuer, token_id))) or 0


def forget(connection: Connection, issuer: str, token_id: str) -> None:
    connection.execute(delete(tokens).where(tokens.c.sha256 == _hashed(issuer, token_id)))


def forget_expired(connection: Connection, before: int) -> None:
    connection.execute(delete(tokens).where(tokens.c.expires < before))
