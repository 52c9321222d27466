"""One walk over two versions of an object gives both what changed, for rules, and a patch, for storage."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.json import encode

from diagnosis.common.interning import shared
from diagnosis.kube.objects import Json
from diagnosis.kube.patch import Patch, Pointer
from diagnosis.kube.paths import Entry, Path, dotted, format_path

ListKeys = Mapping[str, tuple[str, ...]]
"""The keys that a CRD declares for its lists, by dotted field path."""

BOOKKEEPING = frozenset({"resourceVersion", "managedFields", "generation"})
_CUSTOMARY_KEYS = ("type", "name", "uid", "id", "key")
_LONGEST_SHOWN = 600
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:[\d.:+ -]+[A-Z]{0,4}")


class Delta(Struct, frozen=True, gc=False):
    """One field that differs. `reorder` is on the list itself and holds the whole of both."""

    op: Literal["add", "remove", "change", "reorder"]
    path: Path
    old: Any = None
    new: Any = None

    def moves_a_time(self) -> bool:
        old, new = self.old, self.new
        return type(old) is str and type(new) is str and old[4:5] == "-" and len(new) < 48 and _is_time(new)

    def to_json(self) -> Json:
        old, new = map(_order_of, (self.old, self.new)) if self.op == "reorder" else (self.old, self.new)
        return {"op": self.op, "field": format_path(self.path), "old": _shown(old), "new": _shown(new)}


class Diff(NamedTuple):
    deltas: list[Delta]  # without the bookkeeping that moves on every write
    patch: Patch  # exact


def diff(old: Json, new: Json, list_keys: ListKeys | None = None) -> Diff:
    walk = _Walk(list_keys or {})
    walk.mappings(old, new, (), ())
    return Diff(walk.deltas, walk.patch)


def same(old: Any, new: Any) -> bool:
    """Equal as JSON, where unlike in Python `true`, `1` and `1.0` differ."""
    return old == new and (type(old) is str or _canonical(old) == _canonical(new))


def _canonical(value: Any) -> bytes:
    return encode(value, order="sorted")


class _Walk:
    """A `path` of None records no deltas below it, and a `pointer` of None records no patch."""

    __slots__ = ("deltas", "list_keys", "patch")

    def __init__(self, list_keys: ListKeys) -> None:
        self.list_keys = list_keys
        self.deltas: list[Delta] = []
        self.patch: Patch = []

    def values(self, old: Any, new: Any, path: Path | None, pointer: Pointer | None) -> None:
        if type(old) is dict and type(new) is dict:
            self.mappings(old, new, path, pointer)
        elif type(old) is list and type(new) is list:
            self.lists(old, new, path, pointer)
        else:
            if path is not None:
                self.deltas.append(Delta("change", shared(path), old, new))
            if pointer is not None:
                self.patch.append((pointer, new))

    def mappings(self, old: Json, new: Json, path: Path | None, pointer: Pointer | None) -> None:
        in_metadata = path == ("metadata",)
        in_both = 0
        for key, value in new.items():
            known = key in old
            if known:
                in_both += 1
                before = old[key]
                # `same`, inlined; a mere difference in key order is sorted out one level down
                if before == value and (type(value) is str or encode(before) == encode(value)):
                    continue
            below = None if path is None or (in_metadata and key in BOOKKEEPING) else (*path, key)
            if known:
                self.values(before, value, below, None if pointer is None else (*pointer, key))
                continue
            if below is not None:
                self.deltas.append(Delta("add", below, None, value))
            if pointer is not None:
                self.patch.append(((*pointer, key), value))
        if in_both < len(old):
            for key in [key for key in old if key not in new]:
                if path is not None and not (in_metadata and key in BOOKKEEPING):
                    self.deltas.append(Delta("remove", (*path, key), old[key]))
                if pointer is not None:
                    self.patch.append(((*pointer, key),))

    def lists(self, old: list[Any], new: list[Any], path: Path | None, pointer: Pointer | None) -> None:
        keys = () if path is None else self._keys(old, new, path)
        if len(old) == len(new):
            differing = [i for i, value in enumerate(new) if old[i] != value or encode(old[i]) != encode(value)]
            if path is None or _stayed_in_place(old, new, differing, keys):
                repeats = _repeats(new, keys, differing)
                for i in differing:
                    below = None if path is None else (*path, _entry(new, i, keys, repeats.get(i, 0)))
                    self.values(old[i], new[i], below, None if pointer is None else (*pointer, i))
                return
        if pointer is not None:
            self.patch.append((pointer, *_splice(old, new)))
        if path is not None:
            self._pair(old, new, path, keys)

    def _keys(self, old: list[Any], new: list[Any], path: Path) -> tuple[str, ...]:
        entries = old + new
        for entry in entries:
            if type(entry) is not dict:
                return ()
        if self.list_keys and (keys := self.list_keys.get(dotted(path))):
            return keys
        repeating: tuple[str, ...] = ()
        for key in _CUSTOMARY_KEYS:
            for entry in entries:
                if type(entry.get(key)) is not str:
                    break
            else:
                if len(new) < 2 or len({entry[key] for entry in new}) == len(new):
                    return (key,)
                repeating = repeating or (key,)
        return repeating

    def _pair(self, old: list[Any], new: list[Any], path: Path, keys: tuple[str, ...]) -> None:
        """Match entries by key, or by content when they have none, wherever they moved to."""
        before, after = _identify(old, keys), _identify(new, keys)
        if [identity for identity in before if identity in after] != [i for i in after if i in before]:
            self.deltas.append(Delta("reorder", path, old, new))
        for identity, i in after.items():
            if identity not in before:
                self.deltas.append(Delta("add", (*path, _entry(new, i, keys, identity[1])), None, new[i]))
            elif keys and not same(old[before[identity]], new[i]):
                self.values(old[before[identity]], new[i], (*path, _entry(new, i, keys, identity[1])), None)
        for identity, i in before.items():
            if identity not in after:
                self.deltas.append(Delta("remove", (*path, _entry(old, i, keys, identity[1])), old[i]))


def _stayed_in_place(old: list[Any], new: list[Any], differing: list[int], keys: tuple[str, ...]) -> bool:
    if keys:
        return all(old[i].get(key) == new[i].get(key) for i in differing for key in keys)
    return len(differing) < 2 or {_canonical(old[i]) for i in differing}.isdisjoint(
        _canonical(new[i]) for i in differing
    )


def _identify(entries: list[Any], keys: tuple[str, ...]) -> dict[tuple[bytes, int], int]:
    """Each entry's position by its identity, numbered so that duplicates stay apart."""
    seen: dict[bytes, int] = {}
    positions = {}
    for position, entry in enumerate(entries):
        identity = _canonical([entry.get(key) for key in keys] if keys else entry)
        seen[identity] = earlier = seen.get(identity, -1) + 1
        positions[identity, earlier] = position
    return positions


def _repeats(entries: list[Any], keys: tuple[str, ...], positions: list[int]) -> dict[int, int]:
    """By position, up to the last of those given: how many earlier entries have the same keys."""
    if not (keys and positions and positions[-1]):
        return {}
    return {position: repeat for (_, repeat), position in _identify(entries[: positions[-1] + 1], keys).items()}


def _entry(entries: list[Any], position: int, keys: tuple[str, ...], repeat: int) -> Entry:
    if not keys:
        return Entry((), position)
    entry = entries[position]
    return Entry(tuple([(key, str(entry.get(key))) for key in keys]), repeat)


def _splice(old: Sequence[Any], new: Sequence[Any]) -> tuple[int, int, list[Any]]:
    shorter = min(len(old), len(new))
    head = next((i for i in range(shorter) if not same(old[i], new[i])), shorter)
    tail = next((i for i in range(shorter - head) if not same(old[-1 - i], new[-1 - i])), shorter - head)
    return head, len(old) - head - tail, list(new[head : len(new) - tail])


@lru_cache(256)  # a storm stamps many objects with the same second
def _is_time(value: str) -> bool:
    return _DATE_AND_TIME.fullmatch(value) is not None


def distinguishing_key(entries: list[Any]) -> str | None:
    """The first key whose scalar values tell a list's entries apart, so that their order can be shown by it alone."""
    if entries and all(type(entry) is dict for entry in entries):
        for key in (*_CUSTOMARY_KEYS, *entries[0]):
            if len({entry[key] for entry in entries if isinstance(entry.get(key), str | int)}) == len(entries):
                return str(key)
    return None


def _order_of(entries: list[Any]) -> list[Any]:
    """A long list is cut down to what shows which entry stands where."""
    key = distinguishing_key(entries) if len(encode(entries)) > _LONGEST_SHOWN else None
    return [{key: entry[key]} for entry in entries] if key else entries


def _shown(value: Any) -> Any:
    shown = value if isinstance(value, str) else encode(value).decode()
    return value if len(shown) <= _LONGEST_SHOWN else shown[:_LONGEST_SHOWN] + "…"
