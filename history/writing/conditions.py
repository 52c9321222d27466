"""The history of each condition: a row for each status and reason that it has had."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from diagnosis.common.times import parse_time
from diagnosis.kube.conditions import TRANSITION_KEYS, Condition, holds_conditions, read_conditions
from diagnosis.kube.diff import Delta
from diagnosis.kube.objects import ObjectKey
from diagnosis.kube.paths import Entry, Path, format_path
from diagnosis.store.change import Change
from history.models import ConditionSpan
from history.writing.bulk import ADD, KEEP, KEY, UNLESS_NULL, Table
from history.writing.object_rows import LONGEST_MESSAGE, ObjectRow

ConditionKey = tuple[int, str, str, int]  # object, path, type, repeat

_UPDATABLE = {"end": UNLESS_NULL, "message": UNLESS_NULL, "last_claimed_at": UNLESS_NULL, "restamps": ADD}
_UPDATED = Table(ConditionSpan, object=KEY, path=KEY, type=KEY, repeat=KEY, **_UPDATABLE)
_BEGUN = Table(
    ConditionSpan,
    **dict.fromkeys(["object", "path", "type", "repeat", "status", "reason", "start", "observed", "claimed_at"], KEEP),
    **_UPDATABLE,
)


class _SpanUpdate(Struct, gc=False):
    """What can still change in a span once it has begun."""

    end: float | None = None
    message: str | None = None
    last_claimed_at: float | None = None
    restamps: int = 0


def write_conditions(changes: Sequence[Change], rows_by_key: Mapping[ObjectKey, ObjectRow]) -> None:
    spans = _Spans()
    for change in changes:
        spans.follow(rows_by_key[change.key].id, change)
    spans.flush()


class _Spans:
    """A condition's previous state is read from the change's old version, so nothing is remembered between batches."""

    def __init__(self) -> None:
        self._updated: dict[ConditionKey, _SpanUpdate] = {}  # spans that are in the database
        self._begun: list[tuple[tuple[Any, ...], _SpanUpdate]] = []
        self._current: dict[ConditionKey, _SpanUpdate] = {}

    def follow(self, object_id: int, change: Change) -> None:
        if change.patch is not None and self._update_from_diff(object_id, change.deltas):
            return
        if change.old is not None:
            self._compare(object_id, change, read_conditions(change.old), change.conditions)
        elif change.event == "deleted":
            self._compare(object_id, change, change.conditions, [])
        else:
            if change.event == "updated":  # in another API version, which may have other conditions
                self.flush()
                ConditionSpan.objects.filter(object=object_id, end=None).update(end=change.time)
            self._compare(object_id, change, [], change.conditions)

    def flush(self) -> None:
        updated = [condition_key + astuple(update) for condition_key, update in self._updated.items()]
        _UPDATED.update(updated, only=f'{ConditionSpan._meta.db_table}."end" IS NULL')
        _BEGUN.insert([start + astuple(update) for start, update in self._begun])
        self._updated, self._begun, self._current = {}, [], {}

    def _update_from_diff(self, object_id: int, deltas: list[Delta]) -> bool:
        """Apply new transition times and messages from the diff alone. False when both versions have to be compared."""
        updates = []
        for delta in deltas:
            key = delta.path[-1]
            is_update = delta.moves_a_time() if key in TRANSITION_KEYS else key == "message" and type(delta.new) is str
            if is_update and (condition_key := _top_level_key(delta.path)):
                updates.append((condition_key, key, delta.new))
            elif _may_touch_conditions(delta) and (is_update or not delta.moves_a_time()):
                return False
        for condition_key, key, value in updates:
            update = self._update_of((object_id, *condition_key))
            if key == "message":
                update.message = value[:LONGEST_MESSAGE]
            else:
                update.restamps += 1
                update.last_claimed_at = parse_time(value)
        return True

    def _compare(self, object_id: int, change: Change, old: list[Condition], new: list[Condition]) -> None:
        before, after = dict(_by_key(object_id, old)), dict(_by_key(object_id, new))
        for condition_key, was in before.items():
            now = after.get(condition_key)
            if not now or (now.status, now.reason) != (was.status, was.reason):
                self._update_of(condition_key).end = change.time
                continue
            del after[condition_key]
            if now.message != was.message:
                self._update_of(condition_key).message = now.message[:LONGEST_MESSAGE]
            if now.claimed_at != was.claimed_at and not now.entry.keys().isdisjoint(TRANSITION_KEYS):
                update = self._update_of(condition_key)
                update.restamps += 1
                update.last_claimed_at = now.claimed_at
        for condition_key, now in after.items():
            update = self._current[condition_key] = _SpanUpdate(None, now.message[:LONGEST_MESSAGE], now.claimed_at)
            start = now.status, now.reason[:LONGEST_MESSAGE], change.time, change.is_write, now.claimed_at
            self._begun.append((condition_key + start, update))

    def _update_of(self, condition_key: ConditionKey) -> _SpanUpdate:
        if (update := self._current.get(condition_key)) is None:
            update = self._current[condition_key] = self._updated[condition_key] = _SpanUpdate()
        return update


def _by_key(object_id: int, conditions: list[Condition]) -> Iterator[tuple[ConditionKey, Condition]]:
    for each in conditions:
        yield (object_id, format_path(each.path)[:500], each.type[:500], each.repeat), each


@lru_cache(1024)
def _top_level_key(path: Path) -> tuple[str, str, int] | None:
    """The key for a field such as `status.conditions[type=Ready].lastTransitionTime`."""
    match path:
        case ("status", holder, Entry((("type", name),), repeat), _) if holds_conditions(holder):
            return format_path(path[:2])[:500], name[:500], repeat
    return None


def _may_touch_conditions(delta: Delta) -> bool:
    return delta.path[0] == "status" and (
        any(map(holds_conditions, delta.path)) or type(delta.old) in (dict, list) or type(delta.new) in (dict, list)
    )
