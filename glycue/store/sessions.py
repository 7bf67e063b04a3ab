"""Launches of the SMART app. Each is sealed with a key that only its browser keeps."""

import time
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, delete, select

from glycue.store.schema import sessions

_row = sessions.c


def _hashed(name: str) -> str:
    return sha256(ascii(name).encode()).hexdigest()


def _is_live(name: str) -> ColumnElement[bool]:
    return (_row.sha256 == _hashed(name)) & (_row.expires > int(time.time()))


def add(connection: Connection, name: str, sealed: bytes, expires: int) -> None:
    connection.execute(delete(sessions).where(_row.expires <= int(time.time())))
    connection.execute(sessions.insert(), {"sha256": _hashed(name), "sealed": sealed, "expires": expires})


def find(connection: Connection, name: str) -> bytes | None:
    return connection.scalars(select(_row.sealed).where(_is_live(name))).first()


def change(connection: Connection, name: str, sealed: bytes) -> None:
    connection.execute(sessions.update().where(_is_live(name)).values(sealed=sealed))


def remove(connection: Connection, name: str) -> bool:
    """True for only one of any who try."""
    return bool(connection.execute(delete(sessions).where(_is_live(name))).rowcount)
