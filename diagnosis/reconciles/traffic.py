"""What the watch sees happen to a controller's objects: the reasons for its reconciles, and their effects."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from diagnosis.changes import Change
from diagnosis.inventory import Inventory
from diagnosis.objects import GroupKind, ObjectKey, dig, integer

_BEFORE_FIRST_USE = 512
_OBJECTS_KEPT = 20_000
_WRITES_KEPT = 64


class Totals(NamedTuple):
    edits: int = 0
    own_writes: int = 0  # to status and metadata
    child_writes: int = 0  # to what a child asks for
    child_reports: int = 0  # to a child's status and metadata

    def since(self, earlier: "Totals") -> "Totals":
        return Totals(*(now - then for now, then in zip(self, earlier, strict=True)))


@dataclass(slots=True)
class _Running:
    counts: list[int] = field(default_factory=lambda: [0, 0, 0, 0])  # in the order of `Totals`
    children: dict[GroupKind, float] = field(default_factory=dict)


class Traffic:
    """Running totals for each kind, from when it is first asked about."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._kinds: dict[GroupKind, _Running] = {}

    def note(self, change: Change) -> None:
        if not self._kinds:
            return
        tracked, only_reports = change.tracked, not change.is_edit and change.event == "updated"
        if running := self._kinds.get(tracked.kind):
            running.counts[only_reports] += 1
        owner = self._inventory.by_uid(tracked.owner_uids[0]) if tracked.owner_uids else None
        if owner and (running := self._kinds.get(owner.kind)):
            running.counts[2 + only_reports] += 1
            running.children[tracked.kind] = change.time

    def totals(self, kind: GroupKind | None) -> Totals:
        return Totals(*self._kinds.setdefault(kind, _Running()).counts) if kind else Totals()

    def children_written(self, kind: GroupKind, since: float) -> set[GroupKind]:
        return {child for child, time in self._kinds.get(kind, _Running()).children.items() if time >= since}


@dataclass(slots=True)
class Write:
    time: float
    version: int | None
    managers: tuple[str, ...]
    is_edit: bool
    is_empty: bool
    audited: bool = False


class RecentWrites:
    """Each object's last writes. Until someone asks, only a few changes are held, so that the watch pays nothing."""

    def __init__(self) -> None:
        self._unread: deque[Change] | None = deque(maxlen=_BEFORE_FIRST_USE)
        self._by_key: OrderedDict[ObjectKey, deque[Write]] = OrderedDict()
        self._forgotten_until = 0.0

    def note(self, change: Change) -> None:
        if self._unread is not None:
            self._unread.append(change)
            return
        if change.event == "created":
            self._by_key.pop(change.key, None)
        writes = self._by_key.setdefault(change.key, deque(maxlen=_WRITES_KEPT))
        version = integer(dig(change.new, "metadata", "resourceVersion"))
        is_empty = change.event == "updated" and not change.deltas
        writes.append(Write(change.time, version, change.managers, change.is_edit, is_empty))
        self._by_key.move_to_end(change.key)
        if len(self._by_key) > _OBJECTS_KEPT:
            self._forgotten_until = self._by_key.popitem(last=False)[1][-1].time

    def of(self, key: ObjectKey) -> deque[Write]:
        if (unread := self._unread) is not None:
            self._unread = None
            if len(unread) == unread.maxlen:
                self._forgotten_until = unread[0].time
            for change in unread:
                self.note(change)
        return self._by_key.get(key) or deque()

    def complete_since(self, key: ObjectKey) -> float:
        """No write to this object after that time has been forgotten."""
        writes = self.of(key)
        return max(self._forgotten_until, writes[0].time if len(writes) == _WRITES_KEPT else 0.0)
