"""A new version of an object, diffed once for every rule and for storage."""

from typing import Literal

from msgspec import Struct

from diagnosis.common.times import format_time
from diagnosis.kube.conditions import Condition, read_conditions
from diagnosis.kube.diff import Delta
from diagnosis.kube.objects import Json, ObjectKey
from diagnosis.kube.patch import Patch
from diagnosis.store.objects import TrackedObject
from diagnosis.store.snapshots import Snapshot


class Write(Struct, frozen=True):
    """As much of a change as evidence shows, without the objects."""

    time: float
    tracked: TrackedObject
    resource_version: str
    managers: tuple[str, ...]
    deltas: list[Delta]

    def to_json(self) -> Json:
        return {
            "time": format_time(self.time),
            "object": self.tracked.reference,
            "resourceVersion": self.resource_version,
            "managers": list(self.managers),
            "changes": [delta.to_json() for delta in self.deltas[:20]],
        }


class Change(Struct, eq=False, gc=False):
    """Read-only, the objects included. `tracked` moves on with later changes; the other fields do not.

    `new` and `old` may be given as snapshots. Most of a storm is diagnosed and stored without a look at either.
    """

    time: float
    event: Literal["created", "updated", "deleted"]  # a new uid is a deletion and then a creation
    is_write: bool  # False when a list found it, at some unknown time after it happened
    tracked: TrackedObject
    key: ObjectKey
    resource_version: str
    snapshot: Snapshot  # of `new`
    _new: Json | Snapshot
    _old: Json | Snapshot | None = None
    deltas: list[Delta] = []
    patch: Patch | None = None  # from `old` to `new`
    writers: list[tuple[str, ...]] = []  # inferred, for each delta
    managers: tuple[str, ...] = ()  # inferred, for the whole write
    is_edit: bool = False  # what the object asks for changed, rather than its status or metadata
    timestamps_only: bool = False  # and none that health or a workflow depends on
    _conditions: list[Condition] | None = None

    @property
    def new(self) -> Json:
        """For a deletion, the last version."""
        if isinstance(self._new, Snapshot):
            self._new = self._new.decoded()
        return self._new

    @property
    def old(self) -> Json | None:
        """None unless this is an update within one API version."""
        if isinstance(self._old, Snapshot):
            self._old = self._old.decoded()
        return self._old

    @property
    def is_decoded(self) -> bool:
        return not isinstance(self._new, Snapshot)

    @property
    def held_bytes(self) -> int:
        """Roughly how much memory it holds on to. Decoded, its two versions are each five times their JSON."""
        return self.snapshot.size * (10 if self.is_decoded or type(self._old) is dict else 1)

    @property
    def body(self) -> bytes:
        """`new` as JSON."""
        return self.snapshot.encoded()

    @property
    def conditions(self) -> list[Condition]:
        if self._conditions is None:
            self._conditions = read_conditions(self.new)
        return self._conditions

    @property
    def write(self) -> Write:
        return Write(self.time, self.tracked, self.resource_version, self.managers, self.deltas)

    def to_json(self) -> Json:
        return self.write.to_json()
