"""What passes between the service and the process that scores an upload."""

from msgspec import Struct

from glycue.models.model import Model


class Limits(Struct, frozen=True):
    megabytes: int
    unpacked_megabytes: int
    rows: int
    seconds: int
    memory_megabytes: int


class Job(Struct, frozen=True):
    content_type: str
    body: bytes
    model: Model
    without: frozenset[str]
    limits: Limits


class Download(Struct, frozen=True, tag=True):
    name: str
    content: bytes


class Refusal(Struct, frozen=True, tag=True):
    message: str
    status: int = 422

    @staticmethod
    def too_large(limit: str) -> "Refusal":
        return Refusal(f"The table is over the limit of {limit}. Split it, or use the command glycue score.", 413)


Answer = Download | Refusal
