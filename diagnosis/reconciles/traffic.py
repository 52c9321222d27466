"""What the watch sees happen to a controller's objects: the reasons for its reconciles, and their effects."""

from collections import OrderedDict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from diagnosis.changes import Change
from diagnosis.inventory import Inventory
from diagnosis.objects import GroupKind, ObjectKey, integer

_BEFORE_FIRST_USE = 512
_OBJECTS_KEPT = 20_000
_WRITES_KEPT = 64
_SECONDS_KEPT = 90.0  # audit events may come in batches half a minute apart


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
    audited: bool = False


_Noted = tuple[ObjectKey, float, str, tuple[str, ...], str, bool]


class RecentWrites:
    """Each object's last writes. Until someone asks, a few are held unsorted, which costs the watch least."""

    def __init__(self) -> None:
        self._unread: deque[_Noted] | None = deque(maxlen=_BEFORE_FIRST_USE)
        self._by_key: OrderedDict[ObjectKey, deque[Write]] = OrderedDict()
        self._forgotten_until = 0.0

    def note(self, change: Change) -> None:
        noted = change.key, change.time, change.resource_version, change.managers, change.event, change.is_edit
        if self._unread is None:
            self._file(noted)
        else:
            self._unread.append(noted)

    def of(self, key: ObjectKey) -> Sequence[Write]:
        if (unread := self._unread) is not None:
            self._unread = None
            if len(unread) == unread.maxlen:
                self._forgotten_until = unread[0][1]
            for noted in unread:
                self._file(noted)
        return self._by_key.get(key, ())

    def complete_since(self, key: ObjectKey) -> float:
        """No write to this object after that time has been forgotten."""
        writes = self.of(key)
        return max(self._forgotten_until, writes[0].time if len(writes) == _WRITES_KEPT else 0.0)

    def _file(self, noted: _Noted) -> None:
        key, time, version, managers, event, is_edit = noted
        writes = self._by_key.pop(key, None)
        if writes is None or event == "created":
            writes = deque(maxlen=_WRITES_KEPT)
        writes.append(Write(time, integer(version), managers, is_edit))
        self._by_key[key], horizon = writes, time - _SECONDS_KEPT
        while writes[0].time < horizon:
            self._forget(writes.popleft())
        while len(self._by_key) > _OBJECTS_KEPT or next(iter(self._by_key.values()))[-1].time < horizon:
            self._forget(self._by_key.popitem(last=False)[1][-1])

    def _forget(self, write: Write) -> None:
        self._forgotten_until = max(self._forgotten_until, write.time)
