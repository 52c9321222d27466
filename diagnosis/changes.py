"""A new version of an object, diffed once for every rule and for storage."""

from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from diagnosis.conditions import Condition, read_conditions
from diagnosis.diff import Delta
from diagnosis.inventory import Tracked
from diagnosis.objects import Json, ObjectKey
from diagnosis.patch import Patch
from diagnosis.times import format_time


class Write(Struct, frozen=True):
    """As much of a change as evidence shows, without the objects."""

    time: float
    tracked: Tracked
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


@dataclass(slots=True)
class Change:
    """Read-only, the objects included. `tracked` moves on with later changes; the other fields do not."""

    time: float
    key: ObjectKey
    event: Literal["created", "updated", "deleted"]  # a new uid is a deletion and then a creation
    is_write: bool  # False when a list found it, at some unknown time after it happened
    tracked: Tracked
    new: Json  # for a deletion, the last version
    body: bytes  # `new` as JSON
    old: Json | None  # None unless this is an update within one API version
    deltas: list[Delta]
    patch: Patch | None  # from `old` to `new`
    writers: list[tuple[str, ...]]  # inferred, for each delta
    managers: tuple[str, ...]  # inferred, for the whole write
    is_edit: bool  # what the object asks for changed, rather than its status or metadata
    only_times: bool  # every delta replaces one timestamp with another, so no state can have changed
    resource_version: str
    _conditions: list[Condition] | None = None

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
