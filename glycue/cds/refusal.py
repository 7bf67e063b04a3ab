"""Why a caller is not let in."""


class RefusedError(Exception):
    """`cause` is one of a few fixed phrases."""

    def __init__(self, cause: str, **facts: str) -> None:
        self.cause, self.facts = cause, facts
