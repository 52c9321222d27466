"""A storm changes the same few fields again and again, so the last write is an excellent guess at the next.

Checking the guess takes one comparison of bytes, which costs a quarter of a diff and its attribution.
"""

from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

from msgspec.json import encode

from diagnosis.diff import BOOKKEEPING, Delta
from diagnosis.objects import Json
from diagnosis.patch import Patch, Pointer
from diagnosis.paths import Path
from diagnosis.sharing import shared

_MOST_STEPS = 12
_SCALARS = frozenset({str, int, float, bool})


class Step(NamedTuple):
    pointer: Pointer
    path: Path | None  # None for bookkeeping
    writers: tuple[str, ...]


Pattern = tuple[Step, ...]
Difference = tuple[list[Delta], Patch, list[tuple[str, ...]]]
"""The deltas, the patch, and the writers of each delta."""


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
    return shared(tuple(steps))


def repeat(
    pattern: Pattern,
    old: Json | list[Any],
    old_body: bytes,
    new: Json,
    encode: Callable[[Json], bytes | bytearray] = encode,
) -> Difference | None:
    """The difference, if putting the old values back into `new` gives exactly the old version.

    In place of that version, `old` may list its values in the pattern's fields. They then move on to those of `new`.
    """
    deltas, writers, moved = [], [], []
    patch: Patch = []
    try:
        values = old if isinstance(old, list) else _values_in(pattern, old)
        for position, (pointer, path, managers) in enumerate(pattern):
            after: Any = new
            for key in pointer:
                holder, after = after, after[key]
            if (before := values[position]) != after:
                if type(after) not in _SCALARS:
                    return None
                holder[key] = before
                moved.append((holder, key, after, position))
                patch.append((pointer, after))
                if path:
                    deltas.append(Delta("change", path, before, after))
                    writers.append(managers)
        if encode(new) != old_body:
            return None
    except (LookupError, TypeError):
        return None
    finally:
        for holder, key, after, _ in moved:
            holder[key] = after
    for _, _, after, position in moved:
        values[position] = after
    return deltas, patch, writers


def _values_in(pattern: Pattern, obj: Any) -> list[Any]:
    return [reduce(getitem, step.pointer, obj) for step in pattern]
