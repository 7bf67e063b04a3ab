"""Tokens and sessions, which expire, and of whose names only a hash is kept.

A token may be used once: it is a caller's JWT, or the app's order for a patient. A session is a launch of the SMART
app, sealed with a key that only its browser keeps.
"""

import time
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, delete, select

from glycue.store.engines import DIALECTS
from glycue.store.schema import sessions, tokens

_INSERT = {
    name: dialect.insert(tokens).on_conflict_do_nothing().returning(tokens.c.expires)
    for name, dialect in DIALECTS.items()
}


def hashed(name: str | tuple[str, str]) -> str:
    return sha256(ascii(name).encode()).hexdigest()


def is_first_use(connection: Connection, issuer: str, token_id: str, expires: int) -> bool:
    row = {"sha256": hashed((issuer, token_id)), "expires": expires}
    return connection.execute(_INSERT[connection.dialect.name], row).first() is not None


def used_until(connection: Connection, issuer: str, token_id: str) -> int:
    return connection.scalar(select(tokens.c.expires).where(tokens.c.sha256 == hashed((issuer, token_id)))) or 0


def forget(connection: Connection, issuer: str, token_id: str) -> None:
    connection.execute(delete(tokens).where(tokens.c.sha256 == hashed((issuer, token_id))))


def forget_expired(connection: Connection, before: int) -> None:
    connection.execute(delete(tokens).where(tokens.c.expires < before))


def _is_live(name: str) -> ColumnElement[bool]:
    return (sessions.c.sha256 == hashed(name)) & (sessions.c.expires > int(time.time()))


def add_session(connection: Connection, name: str, sealed: bytes, expires: int) -> None:
    connection.execute(delete(sessions).where(sessions.c.expires <= int(time.time())))
    connection.execute(sessions.insert(), {"sha256": hashed(name), "sealed": sealed, "expires": expires})


def find_session(connection: Connection, name: str) -> bytes | None:
    return connection.scalars(select(sessions.c.sealed).where(_is_live(name))).first()


def change_session(connection: Connection, name: str, sealed: bytes) -> None:
    connection.execute(sessions.update().where(_is_live(name)).values(sealed=sealed))


def remove_session(connection: Connection, name: str) -> bool:
    """Ends a session. It returns True for only one of any who try."""
    return bool(connection.execute(delete(sessions).where(_is_live(name))).rowcount)
