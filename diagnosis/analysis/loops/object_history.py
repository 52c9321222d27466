"""The fields that keep changing on one object, and when it was edited or got new input."""

from array import array
from typing import NamedTuple

from diagnosis.analysis.context import Context
from diagnosis.analysis.loops.change_types import MISSING, ChangeType, without_times
from diagnosis.analysis.loops.field_changes import FieldChange, field_changes
from diagnosis.analysis.loops.field_history import FieldHistory, Identity
from diagnosis.analysis.loops.loop_key import LoopKey
from diagnosis.analysis.loops.repeat_rate import TIMES_KEPT, RepeatRate, add_time
from diagnosis.analysis.loops.repetition import Repetition
from diagnosis.analysis.loops.versions import RecentVersions
from diagnosis.common.interning import shared
from diagnosis.common.times import parse_time
from diagnosis.kube.objects import ObjectKey
from diagnosis.kube.paths import ANY_ENTRY, generalise
from diagnosis.kube.relations import appliers_of, is_applier_mark
from diagnosis.store.change import Change, Write
from diagnosis.store.objects import TrackedObject

_MOST_FIELDS = 48
_ESTABLISHED = 30  # more changes than any one edit accounts for
_REPORTED_SECTIONS = ("status", "metadata")


class Edit(NamedTuple):
    time: float
    key: ObjectKey
    managers: tuple[str, ...]


class Attribution(NamedTuple):
    """What tells apart two writers that have one manager name."""

    user: str = ""  # from the audit log, with the manager that it names
    manager: str = ""
    applier: ObjectKey | None = None  # that marked the object as its own in this write


class ObjectHistory:
    __slots__ = (
        "attributions", "fast_period", "fields", "input_times", "is_healthy", "keeps_evidence", "last", "last_edit",
        "loop_key", "looping_field", "outage_times", "review_at", "tracked", "writes",
    )  # fmt: skip

    def __init__(self, tracked: TrackedObject, fast_period: float) -> None:
        self.tracked, self.fast_period = tracked, fast_period
        self.fields: tuple[FieldHistory, ...] = ()  # usually one or two: a dict would take four times the room
        self.writes: tuple[Write, ...] = ()  # the latest, for evidence
        self.keeps_evidence = True
        self.last = self.review_at = 0.0
        self.last_edit: Edit | None = None
        self.loop_key: LoopKey | None = None  # of the loop that its last review put it in
        self.looping_field: Repetition | None = None  # that this loop is about
        self.is_healthy = False  # as opposed to degraded, whichever it was last
        # Made at first use, as most objects never need them.
        self.input_times: array[float] | None = None  # of writes that brought a value never seen before
        self.outage_times: array[float] | None = None
        self.attributions: dict[float, Attribution] | None = None  # by the time of the write

    def add(self, change: Change, owner_edit: Edit | None, context: Context, versions: RecentVersions) -> bool:
        """Returns whether the write brought new input."""
        time = self.last = change.time
        own_edit, has_input, changed = self.last_edit, False, []
        for each in field_changes(change):
            field, is_new = self._field_for(change, each, context)
            if field in changed:
                continue
            changed.append(field)
            if not is_new:
                if (own_edit or owner_edit) and (edit := _edit_behind(field, own_edit, owner_edit, context)):
                    field.restart(time, edit.key)
                    self.review_at = 0.0
                else:
                    field.record(time, self.fast_period, context.coverage)
            field.add_writers(each.writers)
            if not field.is_given:
                self._add_value(field, each, change, versions)
                has_input = has_input or _is_input(field, each)
        if self.keeps_evidence and (self.loop_key is None or self.looping_field in changed):
            self.writes = (*self.writes[-2:], change.write)
        if change.is_edit:
            self.last_edit = Edit(time, change.key, change.managers)
        if not change.timestamps_only:
            self._follow_health(time)
            self._follow_applier(change)
        if has_input:
            self.input_times = _with_time(self.input_times, time)
        return has_input

    def attribute(self, time: float, **known: str | ObjectKey) -> None:
        attributions = self.attributions = self.attributions or {}
        attributions[time] = attributions.get(time, Attribution())._replace(**known)  # type: ignore[arg-type]
        if len(attributions) > 2 * TIMES_KEPT:
            kept = {time, *(each for field in self.fields if not field.is_status for each in field.times)}
            kept.update(sorted(attributions)[-TIMES_KEPT:])
            self.attributions = {each: attributions[each] for each in kept & attributions.keys()}

    def _field_for(self, change: Change, each: FieldChange, context: Context) -> tuple[FieldHistory, bool]:
        # Restamps count for the list, whichever condition they hit; and empty writes for the object.
        path, change_type = each.path, each.change_type
        identity: Identity = (
            generalise(path) if change_type is ChangeType.RESTAMP else () if change_type is ChangeType.EMPTY else path,
            change_type,
        )
        for field in self.fields:
            if field.identity == identity:
                return field, False
        if context.quirks.is_measurement(change.tracked.kind, path):
            change_type = ChangeType.MEASUREMENT
        field = FieldHistory(change, path, shared(identity), change_type)
        stalest = min(self.fields, key=lambda old: old.rate.last) if len(self.fields) >= _MOST_FIELDS else None
        self.fields = (*(old for old in self.fields if old is not stalest), field)
        return field, True

    def _add_value(self, field: FieldHistory, each: FieldChange, change: Change, versions: RecentVersions) -> None:
        was, tracked = field.change_type, self.tracked
        field.add_value(
            each.old, each.new, change, None if change.timestamps_only else versions.source_of(each.new, change)
        )
        if field.change_type is not was:
            self.review_at = 0.0
        # Counts go up and down all through a rollout, as one child comes and another goes.
        if field.change_type is ChangeType.REVERSAL and int in (type(each.old), type(each.new)) and field.is_status:
            rolling_out = tracked.health.state == "progressing" and tracked.since.health < change.time
            if rolling_out and len(field.managers) < 2:
                field.rate = RepeatRate(change.time)

    def _follow_health(self, time: float) -> None:
        state = self.tracked.health.state
        if state == "degraded" and self.is_healthy:
            self.outage_times = _with_time(self.outage_times, time)
        self.is_healthy = state == "healthy" or (self.is_healthy and state != "degraded")

    def _follow_applier(self, change: Change) -> None:
        for delta in change.deltas:
            if delta.path[0] == "metadata" and len(delta.path) == 3 and is_applier_mark(str(delta.path[2])):
                if mark := next(appliers_of(change.new, change.key), None):
                    self.attribute(change.time, applier=mark.target.key)
                return


def _edit_behind(field: FieldHistory, own: Edit | None, owners: Edit | None, context: Context) -> Edit | None:
    """The edit since the field's last change that this change answers."""
    rate = field.rate
    if rate.count >= _ESTABLISHED or (field.change_type is ChangeType.RESTAMP and context.profile == "ci"):
        return None
    is_reported = field.path[0] in _REPORTED_SECTIONS
    # An edit in the same write as the field's last change is part of that turn, as is one by the field's own writer.
    if (
        own
        and is_reported
        and own.time >= rate.last
        and not (own.time == rate.last and own.managers == field.writers[-1])
    ):
        return own
    if (
        owners
        and owners.time >= rate.last
        and (is_reported or not owners.managers or owners.managers != field.writers[-1])
    ):
        return owners
    return None


def _is_input(field: FieldHistory, each: FieldChange) -> bool:
    if field.change_type is ChangeType.NEW_VALUE:
        if field.path[-1] == ANY_ENTRY and field.is_status:  # a log of past states, each with its own time
            *earlier, latest = (without_times(str(value)) for value in field.values)
            return latest not in earlier
        return each.new is not MISSING and field.values[-1] not in field.values[:-1] and not parse_time(each.new)
    return field.change_type is ChangeType.MEASUREMENT or field.is_release


def _with_time(times: "array[float] | None", time: float) -> "array[float]":
    times = times or array("d")
    add_time(times, time)
    return times
