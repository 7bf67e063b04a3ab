"""Which tokens have been used. Only a hash of each one's issuer and id is kept."""

from hashlib import sha256

from sqlalchemy import Connection, delete
from sqlalchemy.dialects import postgresql, sqlite

from glycue.store.schema import tokens

_INSERT = {
    dialect.dialect.name: dialect.insert(tokens).on_conflict_do_nothing().returning(tokens.c.expires)
    for dialect in (sqlite, postgresql)
}


def is_first_use(connection: Connection, issuer: str, token_id: str, expires: int) -> bool:
    row = {"sha256": sha256(ascii((issuer, token_id)).encode()).hexdigest(), "expires": expires}
    return connection.execute(_INSERT[connection.dialect.name], row).first() is not None


def forget_expired(connection: Connection, before: int) -> None:
    connection.execute(delete(tokens).where(tokens.c.expires < before))
