"""A storm changes the same few fields again and again, so the last write is an excellent guess at the next.

Checking the guess takes one comparison of bytes, which costs a quarter of a diff and its attribution.
"""

from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.json import encode

from diagnosis.diff import BOOKKEEPING, Delta
from diagnosis.objects import Json
from diagnosis.patch import Patch, Pointer
from diagnosis.paths import Path

_MOST_STEPS = 12
_SCALARS = frozenset({str, int, float, bool})


class Step(NamedTuple):
    pointer: Pointer
    path: Path | None  # None for bookkeeping
    writers: tuple[str, ...]


Pattern = tuple[Step, ...]


def pattern_of(patch: Patch, deltas: list[Delta], writers: list[tuple[str, ...]]) -> Pattern | None:
    """A write makes a pattern when it only replaced plain values, and no field changed hands."""
    if len(patch) > _MOST_STEPS or any(delta.op != "change" for delta in deltas):
        return None
    steps, described = [], zip(deltas, writers, strict=True)
    for pointer, *arguments in patch:
        if len(arguments) != 1 or type(arguments[0]) not in _SCALARS or type(pointer[-1]) is not str:
            return None
        if pointer[0] == "metadata" and len(pointer) > 1 and pointer[1] in BOOKKEEPING:
            if len(pointer) > 2 and pointer[-1] != "time":
                return None
            steps.append(Step(pointer, None, ()))
        else:
            delta, managers = next(described)
            steps.append(Step(pointer, delta.path, managers))
    return _shared(tuple(steps))


@lru_cache(4096)
def _shared(pattern: Pattern) -> Pattern:
    return pattern


def repeat(
    pattern: Pattern, old: Json, old_body: bytes, new: Json
) -> tuple[list[Delta], Patch, list[tuple[str, ...]]] | None:
    """The deltas, patch and writers, if putting the old values back into `new` gives exactly the old version."""
    deltas, writers = [], []
    patch: Patch = []
    put_back = []
    try:
        for pointer, path, managers in pattern:
            before: Any = old
            after: Any = new
            for key in pointer:
                holder, before, after = after, before[key], after[key]
            if before != after:
                if type(after) not in _SCALARS:
                    return None
                holder[key] = before
                put_back.append((holder, key, after))
                patch.append((pointer, after))
                if path:
                    deltas.append(Delta("change", path, before, after))
                    writers.append(managers)
        return (deltas, patch, writers) if encode(new) == old_body else None
    except (LookupError, TypeError):
        return None
    finally:
        for holder, key, after in put_back:
            holder[key] = after
