"""`error-loop`: an error that keeps coming back, until a success."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from diagnosis.changes import Change
from diagnosis.findings import Fault, Finding, Severity
from diagnosis.objects import LEASE, GroupKind, Json, ObjectKey
from diagnosis.observations.base import Observation
from diagnosis.observations.logs import Audited
from diagnosis.prose import clip, clock, counted
from diagnosis.reconciles.audit import audited_key
from diagnosis.reconciles.controllers import Controller
from diagnosis.reconciles.fixes import fix_for_error
from diagnosis.reconciles.join import Join, ReconcileRule, masked_error, noun_of
from diagnosis.reconciles.kinds import Kinds
from diagnosis.reconciles.periods import Pass, Period
from diagnosis.times import format_time

_RULE = "error-loop"
_RETRY_SLACK = 90.0  # kopf waits a minute, and controller-runtime twice its last wait
_HOT_SECONDS = 30.0  # a back-off is fast at first, so a rate counts only over this long
_ERRORS_PER_OBJECT = 8
_OBJECTS_KEPT = 20_000


@dataclass(slots=True)
class _Streak:
    first: float
    last: float
    example: str
    count: int = 0
    gap: float = 0.0  # between the last two
    exhausted: bool = False

    def add(self, time: float, count: int = 1) -> None:
        self.gap, self.last, self.count = max(0.0, time - self.last), max(time, self.last), self.count + count

    def overdue(self, now: float) -> bool:
        """The next retry should have failed by now. Where successes are not logged, that is how one shows."""
        return not self.exhausted and now - self.last > 2.5 * self.gap + _RETRY_SLACK


class _Cause(NamedTuple):
    actor: str  # a controller, or the manager of a rejected write
    node: str
    error: str


class ErrorLoop(ReconcileRule):
    names = (_RULE,)

    def __init__(self, join: Join) -> None:
        super().__init__(join)
        self._kinds = Kinds(join.context)
        self._logged: dict[tuple[str, ObjectKey], dict[_Cause, _Streak]] = {}
        self._rejected: dict[tuple[str, ObjectKey], dict[_Cause, _Streak]] = {}
        self._counted: dict[Controller, _Streak] = {}
        self._logs_successes: set[str] = set()
        self._heard_of: set[str | None] = set()
        self._audit_heard = False

    def on_pass(self, done: Pass) -> None:
        logged, name = done.logged, done.controller.name
        self._heard_of.add(name)
        if logged.outcome != "error":
            if not logged.inferred:
                self._logs_successes.add(name)
            self._logged.pop((name, done.key), None)
            if done.key.name:
                self._logged.pop((name, done.key._replace(namespace="", name="")), None)
            return
        failures = {
            _Cause(name, node, masked_error(error, done.key)): error for node, error in logged.failed_nodes.items()
        }
        for cause, example in (failures or {_Cause(name, "", done.error): logged.error or done.error}).items():
            _extend(self._logged, done.key, cause, logged.time, example).exhausted = logged.exhausted
        if failures:  # the nodes that are not named went through
            streaks = self._logged[name, done.key]
            for cause in [each for each in streaks if each.node and each.node not in logged.failed_nodes]:
                del streaks[cause]

    def on_period(self, period: Period) -> None:
        if period.source != "metrics":
            return
        controller, errors = period.controller, period.results["error"]
        self._heard_of.add(controller.name)
        if period.results.total() > 2 * errors:
            self._counted.pop(controller, None)
        elif errors:
            self._counted.setdefault(controller, _Streak(period.end, period.end, "")).add(period.end, errors)

    def on_observation(self, observation: Observation) -> None:
        if type(observation) is not Audited:
            return
        self._audit_heard, request = True, observation
        key, actor = audited_key(request, self._kinds), request.manager or request.user
        if request.code < 400:
            self._rejected.pop((actor, key), None)
        elif key.name and key.group_kind != LEASE and not _is_routine(request):
            error = f"{request.code} {request.message}".strip()
            _extend(self._rejected, key, _Cause(actor, "", masked_error(error, key)), request.time, error)

    def on_deletion(self, change: Change) -> None:
        for controller in self.join.controllers if self._logged else ():
            self._logged.pop((controller.name, change.key), None)
        for controller, streak in list(self._counted.items()):
            if controller.kind == change.tracked.kind and streak.overdue(change.time):  # perhaps the one that failed
                del self._counted[controller]

    def assess(self, now: float) -> Iterator[Fault]:
        explained: set[Controller] = set()
        for cause, streaks in self._grouped(self._logged, now).items():
            if controller := self.join.controllers.get(cause[0].actor):
                explained.add(controller)
                if fault := self._from_logs(controller, cause[0], streaks, now):
                    yield fault
        for controller, streak in list(self._counted.items()):
            if not controller.samples or controller in explained:
                del self._counted[controller]
            elif self._has_not_recovered(controller, streak):
                explained.add(controller)
                yield self._from_metrics(controller, streak)
        for (rejection, kind), streaks in self._grouped(self._rejected, now).items():
            # A write that is rejected fails its reconcile too, and that is the same fault.
            if not any(rejection.actor in (each.name, *each.managers) or each.kind == kind for each in explained):
                lasting = {key: streak for key, streak in streaks.items() if self._persists(streak, kind, now)}
                if lasting:
                    yield self._from_audit(rejection, kind, lasting)

    def can_see(self, finding: Finding) -> bool:
        if finding.evidence.get("source") == "audit":
            return self._audit_heard
        coverage, inventory = self.context.coverage, self.context.inventory
        keys = map(ObjectKey.from_reference, finding.objects)
        gone = [coverage.watching(key.group_kind, key.namespace) and not inventory.get(key) for key in keys]
        return (bool(gone) and all(gone)) or (finding.controller in self._heard_of and self.join.hears(finding))

    def _grouped(
        self, failing: dict[tuple[str, ObjectKey], dict[_Cause, _Streak]], now: float
    ) -> dict[tuple[_Cause, GroupKind], dict[ObjectKey, _Streak]]:
        groups: defaultdict[tuple[_Cause, GroupKind], dict[ObjectKey, _Streak]] = defaultdict(dict)
        for (actor, key), streaks in list(failing.items()):
            until_success = failing is self._logged and actor in self._logs_successes and bool(key.name)
            latest = max(streak.last for streak in streaks.values())
            for cause, streak in list(streaks.items()):
                if (streak.overdue(now) and not until_success) or streak.overdue(latest):
                    del streaks[cause]
                else:
                    groups[cause, key.group_kind][key] = streak
            if not streaks:
                del failing[actor, key]
        return groups

    def _has_not_recovered(self, controller: Controller, streak: _Streak) -> bool:
        """Metrics cannot tell that it is the same error, so they need twice as much. They do show every success."""
        limits = self._limits(controller.kind)
        return streak.count >= 2 * limits["repeats"] and controller.sampled_until - streak.first >= 2 * limits["after"]

    def _persists(self, streak: _Streak, kind: GroupKind | None, now: float) -> bool:
        limits = self._limits(kind)
        if streak.count >= limits["repeats"] and streak.last - streak.first >= limits["after"]:
            return True
        cut_short = self.context.ending and now - streak.last <= max(2 * streak.gap, 1)
        return streak.exhausted or (cut_short and streak.count >= 2 * limits["repeats"])

    def _from_logs(
        self, controller: Controller, cause: _Cause, streaks: dict[ObjectKey, _Streak], now: float
    ) -> Fault | None:
        lasting = {key: streak for key, streak in streaks.items() if self._persists(streak, controller.kind, now)}
        if not lasting and not cause.node:
            return None
        shown = lasting or streaks
        evidence = _evidence("logs", shown)
        who = f"Node {cause.node} of {controller.label[0].lower()}{controller.label[1:]}" if cause.node else ""
        ending = " and retries are exhausted" if evidence["exhausted"] else ""
        return Fault(
            rule=_RULE,
            kind=controller.kind,
            cause="\0".join(cause),
            severity=self._severity(controller.kind, shown) if lasting else "info",
            summary=f"{who or controller.label} has failed {_story(shown)}{ending}: {clip(evidence['error'], 240)}",
            fix=fix_for_error(evidence["error"], controller.framework),
            members=[key for key in shown if key.name],
            last_seen=max(streak.last for streak in shown.values()),
            managers=list(controller.managers),
            controller=controller.name,
            nodes=[cause.node] if cause.node else [],
            evidence=evidence,
        )

    def _from_metrics(self, controller: Controller, streak: _Streak) -> Fault:
        streaks = {ObjectKey("", "", "", ""): streak}
        return Fault(
            rule=_RULE,
            kind=controller.kind,
            cause=controller.name,
            severity=self._severity(controller.kind, streaks),
            summary=f"{controller.label} has failed {_story(streaks)}, which is most or all of its reconciles.",
            fix="Metrics do not say what the error is. Read the operator's log, or let Loopscope read it (logs).",
            last_seen=streak.last,
            managers=list(controller.managers),
            controller=controller.name,
            evidence=_evidence("metrics", streaks),
        )

    def _from_audit(self, cause: _Cause, kind: GroupKind, streaks: dict[ObjectKey, _Streak]) -> Fault:
        evidence = _evidence("audit", streaks)
        return Fault(
            rule=_RULE,
            kind=kind,
            cause="\0".join(cause),
            severity=self._severity(kind, streaks),
            summary=f"A write by {cause.actor} has been rejected {_story(streaks)}: {clip(evidence['error'], 240)}",
            fix=fix_for_error(evidence["error"], self.context.frameworks.get(kind, "")),
            members=list(streaks),
            last_seen=max(streak.last for streak in streaks.values()),
            managers=[cause.actor],
            evidence=evidence,
        )

    def _severity(self, kind: GroupKind | None, streaks: dict[ObjectKey, _Streak]) -> Severity:
        per_second = sum(
            min(each.count / (each.last - each.first), 1 / each.gap if each.example and each.gap else each.count)
            for each in streaks.values()
            if each.last - each.first >= _HOT_SECONDS and each.gap < _HOT_SECONDS / 3
        )
        return "critical" if per_second >= self._limits(kind)["criticalRate"] else "warning"

    def _limits(self, kind: GroupKind | None) -> Mapping[str, float]:
        return self.context.thresholds(_RULE, kind)


def _is_routine(request: Audited) -> bool:
    """Throttling, and deleting what is gone. A refused eviction is a 429 too."""
    return request.code == 429 or (request.code == 404 and request.verb == "delete")


def _extend(
    failing: dict[tuple[str, ObjectKey], dict[_Cause, _Streak]], key: ObjectKey, cause: _Cause, time: float, error: str
) -> _Streak:
    if len(failing) >= _OBJECTS_KEPT and (cause.actor, key) not in failing:
        del failing[next(iter(failing))]
    streaks = failing.setdefault((cause.actor, key), {})
    if cause not in streaks and len(streaks) >= _ERRORS_PER_OBJECT:
        del streaks[min(streaks, key=lambda each: streaks[each].last)]
    streak = streaks.setdefault(cause, _Streak(time, time, error))
    streak.add(time)
    streak.example = error
    return streak


def _story(streaks: dict[ObjectKey, _Streak]) -> str:
    """`14 times on Widget shop/a since 10:42:07 UTC`."""
    key, count = next(iter(streaks)), sum(streak.count for streak in streaks.values())
    noun = noun_of(key.group_kind if key.kind else None)
    subject = f" on {counted(len(streaks), noun)}" if len(streaks) > 1 else f" on {str(key).strip()}" * bool(key.name)
    first = clock(min(streak.first for streak in streaks.values()))
    return f"{counted(count, 'time')}{subject} since {first}" if count > 1 else f"once{subject}, at {first}"


def _evidence(source: str, streaks: dict[ObjectKey, _Streak]) -> Json:
    return {
        "source": source,
        "since": format_time(min(streak.first for streak in streaks.values())),
        "count": sum(streak.count for streak in streaks.values()),
        "error": max(streaks.values(), key=lambda streak: streak.last).example[:2000],
        "exhausted": any(streak.exhausted for streak in streaks.values()),
    }
