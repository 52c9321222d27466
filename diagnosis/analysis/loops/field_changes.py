"""Reads one write as changes of fields, and classifies those that a single write gives away."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

from diagnosis.analysis.loops.change_types import MISSING, ChangeType, is_empty, is_reordering
from diagnosis.kube.conditions import holds_conditions
from diagnosis.kube.diff import Delta, same
from diagnosis.kube.masking import mask
from diagnosis.kube.paths import ANY_ENTRY, Entry, Path, generalise, value_at
from diagnosis.store.change import Change

_GENERATED_SUFFIX = re.compile(r"-[bcdfghj-np-tv-z2-9]{5}$")
_MOST_CHANGES = 24
_MOST_ALIKE = 3
_SHORTEST_NESTED = 8


class FieldChange(Struct, frozen=True, gc=False):
    path: Path
    change_type: ChangeType | None  # None when only successive values can tell
    old: Any
    new: Any
    writers: tuple[str, ...]


def field_changes(change: Change) -> list[FieldChange]:
    deltas = change.deltas
    if change.tracked.partial and not deltas:
        return [FieldChange(("data",), ChangeType.HIDDEN, None, None, change.managers)]
    if not change.timestamps_only and all(map(says_nothing, deltas)):
        path = deltas[0].path if deltas else ("metadata", "managedFields")
        return [FieldChange(path, ChangeType.EMPTY, None, None, change.managers)]
    found, holders = [], _holders_of_changes(deltas) if len(deltas) > 1 and not change.timestamps_only else ()
    for position, delta in enumerate(deltas):
        path, writers = delta.path, change.writers[position]
        if delta.op == "change" and _is_transition_time(path[-1]):
            if not holders or path[:-1] not in holders:
                found.append(FieldChange(path, ChangeType.RESTAMP, None, None, writers))
        elif change.timestamps_only:
            found.append(FieldChange(path, None, delta.old, delta.new, writers))
        elif delta.op == "reorder" or is_reordering(delta.old, delta.new):
            # An entry that moves because it changed, as a condition does, is no reordering.
            if delta.op != "reorder" or path not in holders:
                found.append(FieldChange(path, ChangeType.REORDER, None, None, writers))
        elif growth := _growth(change, delta):
            found.append(FieldChange(*growth, None, None, writers))
        elif not says_nothing(delta):
            old, new = MISSING if delta.op == "add" else delta.old, MISSING if delta.op == "remove" else delta.new
            found.append(FieldChange(path if delta.op == "change" else _without_suffix(path), None, old, new, writers))
    return found if len(found) < 2 else _sample(_join_replacements(found))


def says_nothing(delta: Delta) -> bool:
    """Null, empty and missing mean the same to a reader. An entry of a list is something, even when empty."""
    return is_empty(delta.old) and is_empty(delta.new) and (delta.op == "change" or type(delta.path[-1]) is str)


@lru_cache(1024)
def _is_transition_time(key: str | Entry) -> bool:
    name = key.lower().replace("_", "") if isinstance(key, str) else ""
    return "transition" in name and name.endswith(("time", "timestamp", "transition", "at", "date"))


def _holders_of_changes(deltas: list[Delta]) -> set[Path]:
    """The paths below which anything changed, other than timestamps."""
    return {
        delta.path[:depth]
        for delta in deltas
        if not (_is_transition_time(delta.path[-1]) or delta.moves_a_time())
        for depth in range(len(delta.path))
    }


def _growth(change: Change, delta: Delta) -> tuple[Path, ChangeType] | None:
    """The field that took in a copy of what it held already."""
    path, old, new = delta.path, delta.old, delta.new
    if delta.op == "change":
        if type(old) is str and type(new) is str and _SHORTEST_NESTED <= len(old) < len(new):
            if new.startswith(old) or new.endswith(old):
                added = new.removeprefix(old) if new.startswith(old) else new.removesuffix(old)
                if len(added) > 1 and added.strip(" ,;\n") in old:
                    return path, ChangeType.APPEND
                # A log gains lines at its end. An error that wraps the last one gains a prefix.
                return (path, ChangeType.NESTING) if new.endswith(old) and mask(added) in mask(old) else None
            if _unescaped(old) in _unescaped(new):
                return path, ChangeType.NESTING
    elif delta.op == "add":
        if type(path[-1]) is Entry:
            entries = [] if len(path) < 2 or holds_conditions(path[-2]) else value_at(change.new, path[:-1])
            if type(entries) is list and entries.count(new) > 1 and sum(same(each, new) for each in entries) > 1:
                return path[:-1], ChangeType.APPEND
        elif path.count(path[-1]) > 2:
            return path[: path.index(path[-1]) + 1], ChangeType.NESTING
    return None


def _without_suffix(path: Path) -> Path:
    """Entries that come and go under generated names are one field. In status, they are just what exists now."""
    entry = path[-1]
    if path[0] == "status" or not isinstance(entry, Entry) or len(entry.keys) != 1:
        return path
    key, name = entry.keys[0]
    return (*path[:-1], Entry(((key, _GENERATED_SUFFIX.sub("-*", name)),)))


def _unescaped(text: str) -> str:
    return text.replace("\\n", "").replace("\\", "").strip()


def _join_replacements(changes: list[FieldChange]) -> list[FieldChange]:
    """An entry or key that gives way to one under another name is one field changing, as with generated names."""
    removed = {each.path[:-1]: each for each in changes if each.new is MISSING and len(each.path) > 1}
    added = {each.path[:-1]: each for each in changes if each.old is MISSING and each.path[:-1] in removed}
    joined = [each for each in changes if each.path[:-1] not in added or MISSING not in (each.old, each.new)]
    for holder, new in added.items():
        old = removed[holder]
        named = [
            value if isinstance(each.path[-1], Entry) else {each.path[-1]: value}
            for each, value in ((old, old.old), (new, new.new))
        ]
        joined.append(FieldChange((*holder, ANY_ENTRY), None, named[0], named[1], new.writers))
    return joined


def _sample(changes: list[FieldChange]) -> list[FieldChange]:
    """A hundred entries that all change the same way say no more than three do."""
    if len(changes) <= _MOST_ALIKE:
        return changes
    alike: dict[Path, list[FieldChange]] = {}
    for each in changes:
        alike.setdefault(generalise(each.path), []).append(each)
    return [each for group in alike.values() for each in group[:_MOST_ALIKE]][:_MOST_CHANGES]
