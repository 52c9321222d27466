"""The little of a list or a watch event that a reader has to understand. The rest stays bytes."""

from typing import TypeVar

from msgspec import DecodeError, Raw, Struct, field
from msgspec.json import decode

from collectors.cluster.errors import ApiError

T = TypeVar("T")

UNREADABLE = 502  # what we make of an answer that is not what Kubernetes sends


class Position(Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = field(default="", name="continue")


class Page(Struct):
    metadata: Position
    items: list[Raw] | None = None


class _Payload(Struct):
    metadata: Position = field(default_factory=Position)


class _Line(Struct):
    type: str
    object: _Payload


def read(body: bytes, shape: type[T]) -> T:
    try:
        return decode(body, type=shape)
    except (DecodeError, RecursionError) as error:
        raise ApiError(UNREADABLE, f"the answer cannot be read: {error}") from None


def read_tail(lines: bytes) -> tuple[str, str, ApiError | None]:
    """The type of the last event, the version that the lines reach, and the error that ends them, if one does."""
    earlier, _, last = lines.rstrip().rpartition(b"\n")
    try:
        line = decode(last, type=_Line)
    except (DecodeError, RecursionError):  # decoding reports it
        return "", "", None
    if line.type != "ERROR":
        return line.type, line.object.metadata.resource_version, None
    status = read(last, _Failure).object
    too_new = "Too large resource version" in status.message  # a timeout by its code, but only a new list mends it
    error = ApiError(410 if too_new else status.code, status.message[:500], status.details.retry_after_seconds)
    return line.type, read_tail(earlier)[1] if earlier else "", error


class _Details(Struct, rename="camel"):
    retry_after_seconds: float = 0.0


class _Status(Struct):
    code: int = 500
    message: str = ""
    details: _Details = field(default_factory=_Details)


class _Failure(Struct):
    object: _Status
