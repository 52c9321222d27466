"""Failing as a state: it begins with an error, outlasts retries, and ends with success or deletion."""

from heapq import nsmallest

import msgspec
from msgspec import Struct

from diagnosis.analysis.base import Analyzer, Signal
from diagnosis.analysis.context import Context
from diagnosis.analysis.failures.reports import ErrorReports
from diagnosis.kube.errors.messages import normalise
from diagnosis.kube.health import Health
from diagnosis.kube.objects import POD, GroupKind, Json, ObjectKey
from diagnosis.store.change import Change
from diagnosis.store.objects import TrackedObject

_RELAPSE_SECONDS = 600.0  # the kubelet, too, counts a container as recovered only after this long
_RESTART_SECONDS = 120.0
_EVENT_SECONDS = 3600.0  # the API server keeps an Event this long
_SAME_ATTEMPT = 5.0
_REASONS_KEPT = 4
_FAILURES_SAVED = 500
_SWEEP_SECONDS = 30.0


class Failure(Struct):
    since: float
    last: float  # when it was last seen to fail, unless it does now
    attempts: int = 0  # how often it went from trying to failing
    failing_since: float | None = None  # None while it tries again
    status: Health | None = None  # the latest that was degraded; None when only Events or logs tell
    reasons: dict[str, float] = {}  # the status's latest reasons, normalised, and when each was first seen
    recovered_at: float | None = None  # it looks well, but so does a container between two crashes


class FailureTracker(Analyzer):
    wants_timestamp_only_changes = False

    def __init__(self, context: Context, reports: ErrorReports) -> None:
        super().__init__(context)
        self.changed = Signal[ObjectKey](context)  # an object that is not ready, or has just become so
        self.unready: dict[ObjectKey, float] = {}  # degraded, progressing or failing, and since when
        self.without_status: dict[ObjectKey, float] = {}  # custom resources that have never had one
        self.status_written_at: dict[GroupKind, float] = {}  # 0 for a kind whose statuses were all there already
        self._reports = reports
        self._failures: dict[ObjectKey, Failure] = {}
        self._sweep_at = 0.0
        reports.failed.subscribe(self._on_error)
        reports.succeeded.subscribe(self._on_success)

    def of(self, key: ObjectKey) -> Failure | None:
        failure = self._failures.get(key)
        return failure if failure and failure.recovered_at is None else None

    def has_just_restarted(self, key: ObjectKey, now: float) -> bool:
        """Whether this is a Pod that has not yet run for long enough to tell that it has stopped crashing."""
        failure = self._failures.get(key) if key.group_kind == POD else None
        return bool(failure and failure.recovered_at and now - failure.recovered_at < _RESTART_SECONDS)

    def on_change(self, change: Change) -> None:
        if change.timestamps_only:
            return
        key, tracked, state = change.key, change.tracked, change.tracked.health.state
        was_unready = key in self.unready
        self._note_status(change)
        if change.event == "deleted" or state in ("suspended", "terminating"):
            self._failures.pop(key, None)
        elif state == "degraded":
            self._fail(key, tracked.since.health if change.event == "created" else change.time, tracked.health)
        elif failure := self._failures.get(key):
            self._follow(change, failure)
        if change.event != "deleted" and (state in ("degraded", "progressing") or self.of(key)):
            self.unready.setdefault(key, min(change.time, tracked.since.health))
        else:
            self.unready.pop(key, None)
        if was_unready or key in self.unready or change.event != "updated" or change.is_edit:
            self.changed.send(key)

    def update(self, now: float) -> None:
        if now < self._sweep_at:
            return
        self._sweep_at = now + _SWEEP_SECONDS
        for key, failure in list(self._failures.items()):
            if failure.recovered_at and now - failure.recovered_at > _RELAPSE_SECONDS:
                del self._failures[key]
            elif not failure.status and key not in self.without_status and now - failure.last > _EVENT_SECONDS:
                self._end(key)

    def save(self) -> Json | None:
        """A failure that never passed through a retry is dated by the object itself."""
        retried = [(key, failure) for key, failure in self._failures.items() if failure.attempts > 1]
        oldest = nsmallest(_FAILURES_SAVED, retried, key=lambda each: each[1].since)
        return {"failures": [[list(key), each.since, each.attempts] for key, each in oldest]} if oldest else None

    def load(self, state: Json) -> None:
        for row, since, attempts in msgspec.convert(state["failures"], list[tuple[ObjectKey, float, int]]):
            if row in self.unready:
                failure = self._failures.setdefault(row, Failure(since, since))
                failure.since, failure.attempts = since, attempts
                self.unready[row] = min(self.unready[row], since)

    def _note_status(self, change: Change) -> None:
        key, kind = change.key, change.tracked.kind
        if change.event == "created" and "." in kind.group and not change.tracked.partial:
            if change.new.get("status"):
                self.status_written_at.setdefault(kind, 0.0)
            else:
                self.without_status[key] = change.time
        elif change.event == "deleted":
            self.without_status.pop(key, None)
        elif any(delta.path[0] == "status" for delta in change.deltas):
            self.without_status.pop(key, None)
            self.status_written_at[kind] = change.time

    def _fail(self, key: ObjectKey, time: float, status: Health | None) -> None:
        failure = self._failures.setdefault(key, Failure(time, time))
        failure.last, failure.recovered_at = max(failure.last, time), None
        if failure.failing_since is None:
            failure.failing_since, failure.attempts = time, failure.attempts + 1
        if status and status != failure.status:
            failure.status, reason = status, normalise(status.reason, key)
            failure.reasons[reason] = failure.reasons.pop(reason, time)
            if len(failure.reasons) > _REASONS_KEPT:
                del failure.reasons[next(iter(failure.reasons))]

    def _follow(self, change: Change, failure: Failure) -> None:
        """For an object that has failed and is not degraded now."""
        state, was_degraded = change.tracked.health.state, failure.status is not None
        has_crashed = bool(failure.status and "exited" in failure.status.reason) and change.tracked.kind == POD
        if state == "healthy" and not has_crashed:
            del self._failures[change.key]
        elif state == "healthy" or (state == "unknown" and was_degraded):  # some operators only remove their error
            failure.recovered_at, failure.failing_since = failure.recovered_at or change.time, None
        elif was_degraded and failure.failing_since is not None:
            failure.last, failure.failing_since = change.time, None
        elif change.time > failure.last + _SAME_ATTEMPT and _moves_on(change):
            if state == "unknown":
                del self._failures[change.key]
            failure.failing_since = None

    def _on_error(self, error: tuple[ObjectKey, float]) -> None:
        key, time = error
        tracked, failure = self.context.objects.get(key), self.of(key)
        if failure and failure.status:  # its status says when it fails
            self.changed.send(key)
        elif tracked and _may_be_failing(tracked):
            self._fail(key, time, None)
            self.unready.setdefault(key, time)
            self.changed.send(key)

    def _on_success(self, success: tuple[ObjectKey, float]) -> None:
        key, _ = success
        if (failure := self.of(key)) and not failure.status:
            self._end(key)

    def _end(self, key: ObjectKey) -> None:
        del self._failures[key]
        if not (tracked := self.context.objects.get(key)) or tracked.health.state != "progressing":
            self.unready.pop(key, None)
        self.changed.send(key)


def _may_be_failing(tracked: TrackedObject) -> bool:
    """Built-in kinds with no health, such as Services, get Warning Events while all is well."""
    return tracked.health.state == "progressing" or (tracked.health.state == "unknown" and "." in tracked.kind.group)


def _moves_on(change: Change) -> bool:
    return change.is_edit or any(delta.path[0] == "status" and not delta.moves_a_time() for delta in change.deltas)
