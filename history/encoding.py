"""How versions and text are stored.

A patch is split in two. Its pointers, which a loop repeats for ever, go in a shared `Shape`; a revision holds only
the values. The first byte of a revision's data tells its format: Zstandard's mark for a whole version as JSON, and
`[` for values.
"""

from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

import zstandard
from msgspec import json

from diagnosis.objects import Json
from diagnosis.patch import Patch, Pointer, apply_patch

Steps = tuple[tuple[Pointer, int], ...]
"""Each step's pointer, and how many values it takes."""


def steps_of(patch: Patch) -> Steps:
    return tuple([(step[0], len(step) - 1) for step in patch])


def pack_values(patch: Patch) -> bytes:
    return json.encode([value for step in patch for value in step[1:]])


def compress(data: bytes) -> bytes:
    return zstandard.compress(data, 3)


def decompress(data: bytes | memoryview) -> bytes:
    return zstandard.decompress(data)


def rebuild(revisions: Iterable[tuple[bool, bytes | memoryview, bytes | memoryview]]) -> Iterator[Json]:
    """The version that each `(whole, data, steps)` stands for. The first has to be whole."""
    version: Json = {}
    for whole, data, steps in revisions:
        if whole:
            version = json.decode(decompress(data))
        else:
            values = iter(json.decode(data))
            version = apply_patch(version, [(pointer, *islice(values, n)) for pointer, n in json.decode(steps)])
        yield version


def stamp_of(time: float) -> int:
    return round(time * 1e6)


def time_of(stamp: int) -> float:
    return stamp / 1e6


def digest(*parts: Any) -> int:
    """An id that any process can work out with no query."""
    return int.from_bytes(blake2b(json.encode(parts), digest_size=8).digest(), signed=True)


def clean(text: str) -> str:
    """Text for a column. PostgreSQL cannot hold NUL, so it becomes its visible symbol; versions keep the real one."""
    return text.replace("\0", "␀")
