"""Reasons, notes and errors as data: a kind and its fields. Words are for people, and no code reads them."""

from collections.abc import Mapping
from enum import Enum
from typing import Any, NamedTuple

from msgspec import Struct


class Kind(Enum):
    """The base of each list of messages. A member's value is its wording, and calling it gives the message."""

    def __call__(self, **fields: Any) -> Message:
        return Message(self, fields)


class RecordText(NamedTuple):
    """Free text from a record, where anyone's name might be. Only a message's own wording shows it."""

    text: str
    stand_in: str

    def __str__(self) -> str:
        return self.stand_in


class Message(Struct, frozen=True):
    """One reason, note or error. `str` puts it into words."""

    kind: Kind
    fields: Mapping[str, Any]

    def __hash__(self) -> int:
        return hash((self.kind, *self.fields.values()))

    def __str__(self) -> str:
        return self._worded({name: x.text if isinstance(x, RecordText) else x for name, x in self.fields.items()})

    def without_record_text(self) -> str:
        """The words, with a stand-in for each quotation from the record."""
        return self._worded(
            {name: x.without_record_text() if isinstance(x, Message) else x for name, x in self.fields.items()}
        )

    def _worded(self, fields: Mapping[str, Any]) -> str:
        wording: str = self.kind._value_
        return wording.format_map(fields)
