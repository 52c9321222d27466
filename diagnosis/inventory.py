"""The latest version of every live object."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson

from diagnosis.health import Health
from diagnosis.objects import GroupKind, Json, ObjectKey
from diagnosis.repeats import Pattern

# Decoded objects are about five times larger than their JSON, so only those in use are kept decoded.
_DECODED_BYTES = 2 << 20


class Since(NamedTuple):
    """What an object's latest version cannot tell, and so has to be stored for a restart."""

    first_seen: float
    health: float  # when the health state last changed
    edited: float  # when what it asks for last changed
    preexisting: bool  # it was there at the very first listing


@dataclass(slots=True, eq=False)
class Tracked:
    """One incarnation of an object."""

    key: ObjectKey
    kind: GroupKind
    uid: str
    api_version: str
    resource_version: str
    body: bytes
    partial: bool
    health: Health
    since: Since
    owner_uids: tuple[str, ...]  # its controller first
    pattern: Pattern | None = None  # of its last write
    values: list[Any] | None = None  # in the pattern's fields

    @property
    def reference(self) -> Json:
        return self.key.reference(self.api_version)


class Inventory:
    def __init__(self) -> None:
        self._by_kind: defaultdict[GroupKind, dict[ObjectKey, Tracked]] = defaultdict(dict)
        self._by_key: dict[ObjectKey, Tracked] = {}
        self._by_uid: dict[str, Tracked] = {}
        self._by_owner: dict[str, dict[ObjectKey, Tracked]] = {}
        self._decoded: OrderedDict[Tracked, tuple[Json, int]] = OrderedDict()
        self._decoded_bytes = 0

    def __iter__(self) -> Iterator[Tracked]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, key: ObjectKey) -> Tracked | None:
        return self._by_key.get(key)

    def by_uid(self, uid: str) -> Tracked | None:
        return self._by_uid.get(uid)

    def kinds(self) -> list[GroupKind]:
        return [kind for kind, members in self._by_kind.items() if members]

    def of_kind(self, kind: GroupKind) -> Mapping[ObjectKey, Tracked]:
        return self._by_kind.get(kind, {})

    def children(self, owner: Tracked) -> list[Tracked]:
        return list(self._by_owner.get(owner.uid, {}).values())

    def owners(self, tracked: Tracked) -> list[Tracked]:
        """Those that are watched, the controller first."""
        return [owner for uid in tracked.owner_uids if (owner := self._by_uid.get(uid))]

    def ancestors(self, tracked: Tracked) -> list[Tracked]:
        """Its controller, that one's controller, and so on."""
        line = [tracked]
        while (owners := self.owners(line[-1])) and owners[0] not in line:
            line.append(owners[0])
        return line[1:]

    def owners_edited_at(self, tracked: Tracked) -> float:
        return max((owner.since.edited for owner in self.ancestors(tracked)), default=0.0)

    def read(self, tracked: Tracked) -> Json:
        """The object itself, which the caller must not alter."""
        if cached := self._decoded.get(tracked):
            return cached[0]
        obj: Json = orjson.loads(tracked.body)
        self.keep_decoded(tracked, obj)
        return obj

    def keep_decoded(self, tracked: Tracked, obj: Json) -> None:
        self.drop_decoded(tracked)
        self._decoded[tracked] = obj, len(tracked.body)
        self._decoded_bytes += len(tracked.body)
        while self._decoded_bytes > _DECODED_BYTES:
            self._decoded_bytes -= self._decoded.popitem(last=False)[1][1]

    def drop_decoded(self, tracked: Tracked) -> Json | None:
        """Returns the object, if it was kept decoded."""
        obj, size = self._decoded.pop(tracked, (None, 0))
        self._decoded_bytes -= size
        return obj

    def add(self, tracked: Tracked) -> None:
        self._by_key[tracked.key] = self._by_kind[tracked.kind][tracked.key] = tracked
        if tracked.uid:
            self._by_uid[tracked.uid] = tracked
        for uid in tracked.owner_uids:
            self._by_owner.setdefault(uid, {})[tracked.key] = tracked

    def remove(self, tracked: Tracked) -> None:
        del self._by_key[tracked.key], self._by_kind[tracked.kind][tracked.key]
        self._by_uid.pop(tracked.uid, None)
        self.drop_decoded(tracked)
        for uid in tracked.owner_uids:
            del self._by_owner[uid][tracked.key]
            if not self._by_owner[uid]:
                del self._by_owner[uid]
