"""A storm changes the same few fields again and again, so the last write is an excellent guess at the next.

Checking the guess takes one encoding and a hash. That is a fifth of the cost of a diff, and needs no old version.
"""

from typing import Any

import orjson
from msgspec import Struct

from diagnosis.common.interning import shared
from diagnosis.kube.diff import BOOKKEEPING, Delta, same
from diagnosis.kube.objects import Json
from diagnosis.kube.patch import Patch, Pointer
from diagnosis.kube.paths import Entry, Path

_MOST_STEPS = 12
_SCALARS = frozenset({str, int, float, bool})


class Step(Struct, frozen=True, gc=False):
    pointer: Pointer
    holder: Pointer  # `pointer[:-1]`, cut once rather than at every write
    key: str  # `pointer[-1]`
    path: Path | None  # None for bookkeeping
    writers: tuple[str, ...]


WriteTemplate = tuple[Step, ...]
Difference = tuple[list[Delta], Patch, list[tuple[str, ...]]]
"""The deltas, the patch, and the writers of each delta."""


def template_of(patch: Patch, deltas: list[Delta], writers: list[tuple[str, ...]]) -> WriteTemplate | None:
    """A write makes a template when it only replaced plain values, and no field changed hands."""
    if len(patch) > _MOST_STEPS or any(delta.op != "change" for delta in deltas):
        return None
    steps, described = [], zip(deltas, writers, strict=True)
    for pointer, *arguments in patch:
        if len(arguments) != 1 or type(arguments[0]) not in _SCALARS or type(key := pointer[-1]) is not str:
            return None
        if pointer[0] == "metadata" and len(pointer) > 1 and pointer[1] in BOOKKEEPING:
            if len(pointer) > 2 and pointer[-1] != "time":
                return None
            steps.append(Step(pointer, pointer[:-1], key, None, ()))
        else:
            delta, managers = next(described)
            # In a list with no keys, new values may be the old ones in another order, which only a diff can tell.
            if any(type(step) is Entry and not step.keys for step in delta.path):
                return None
            steps.append(Step(pointer, pointer[:-1], key, delta.path, managers))
    return shared(tuple(steps))


class Fingerprint(Struct, frozen=True, gc=False):
    """An object as a template sees it."""

    values: tuple[Any, ...]  # of the template's fields
    rest: int  # a hash of all else


def read(template: WriteTemplate, obj: Json) -> Fingerprint | None:
    """None when the object lacks one of the fields, or has more than a plain value there."""
    blanked, values = [], []
    try:
        for step in template:
            holder: Any = obj
            for key in step.holder:
                holder = holder[key]
            if type(value := holder[step.key]) not in _SCALARS:
                return None
            holder[step.key] = None
            blanked.append((holder, step.key, value))
            values.append(value)
        return Fingerprint(tuple(values), hash(orjson.dumps(obj)))
    except (LookupError, TypeError):
        return None
    finally:
        for holder, key, value in blanked:
            holder[key] = value


def between(template: WriteTemplate, old: Fingerprint, new: Fingerprint) -> Difference | None:
    """None when more than the template's fields differ."""
    if old.rest != new.rest:
        return None
    deltas, writers = [], []
    patch: Patch = []
    for step, before, after in zip(template, old.values, new.values):  # noqa: B905  (`strict` takes twice as long)
        if before != after or not (type(after) is str or same(before, after)):
            patch.append((step.pointer, after))
            if step.path:
                deltas.append(Delta("change", step.path, before, after))
                writers.append(step.writers)
    return deltas, patch, writers
