"""Why a caller is not let in."""

import logging

_LONGEST_FACT = 200


class RefusedError(Exception):
    """A caller is not let in. `cause` is one of a few fixed phrases."""

    def __init__(self, cause: str, **facts: str) -> None:
        self.cause, self.facts = cause, {name: fact[:_LONGEST_FACT] for name, fact in facts.items()}

    def log(self) -> None:
        logging.getLogger("glycue").warning("caller refused", extra={"cause": self.cause, **self.facts})


def unlisted_origin(origin: str) -> RefusedError:
    return RefusedError("from a web page that cors_origins does not list", origin=origin)
