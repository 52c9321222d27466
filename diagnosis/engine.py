"""The engine: observations in, changes, records and finding events out. Time arrives with the observations."""

import logging
from functools import cache, partial
from math import inf
from typing import TypeVar

from diagnosis.analysis.base import Analyzer, Listener, Signal
from diagnosis.analysis.context import Context, Output
from diagnosis.analysis.controllers.registry import ControllerRegistry
from diagnosis.analysis.lookups import ObjectLookup
from diagnosis.analysis.operators.attribution import Attribution
from diagnosis.analysis.thresholds import Profile, Thresholds
from diagnosis.analysis.wanted import WantedKinds
from diagnosis.common.wiring import Wiring
from diagnosis.config import DiagnosisConfig
from diagnosis.findings.lifecycle import FindingTracker
from diagnosis.findings.model import Finding, without_superseded
from diagnosis.kube.objects import GroupKind, Json
from diagnosis.kube.quirks import Quirks
from diagnosis.observations.base import Blind, End, Observation, SourceStatus, Tick
from diagnosis.observations.cluster import (
    FirstListingDone,
    ListStarted,
    ObjectSeen,
    ResumePoint,
    Synced,
    Wanted,
    WatchEnded,
    WatchLost,
)
from diagnosis.observations.logs import Logged
from diagnosis.records import Gap, WorkflowState
from diagnosis.rules.base import Rule
from diagnosis.rules.registry import ANALYZERS, HISTORY_ANALYZERS, RULES, THRESHOLDS
from diagnosis.rules.suppression import Suppression
from diagnosis.saved_state import SavedState
from diagnosis.store.change import Change
from diagnosis.store.coverage import Coverage
from diagnosis.store.objects import ObjectStore
from diagnosis.store.tracker import Tracker

logger = logging.getLogger(__name__)

T = TypeVar("T")

_FINEST_STEP = 0.25
_FAILURE_REMEMBERED = 300.0
_REPLAY_STEP = 0.1  # between assessments during a replay, as a share of the time that is left


class Engine:
    def __init__(
        self,
        cluster: str,
        config: DiagnosisConfig | None = None,
        profile: Profile = "default",
        *,
        for_history: bool = False,
        shortcuts: bool = True,
    ) -> None:
        """`for_history` adds the records that only the database needs.

        Without `shortcuts`, every write is diffed and judged in full. The results are the same.
        """
        config = config or DiagnosisConfig.model_construct()
        self.now = 0.0
        self._output: list[Output] = []
        emit, objects = self._output.append, ObjectStore()
        coverage = Coverage(emit)
        self.context = context = Context(
            config=config,
            profile=profile,
            thresholds=Thresholds(THRESHOLDS, config.rules, profile).of,
            quirks=Quirks(config.quirks),
            objects=objects,
            coverage=coverage,
            emit=emit,
            report_failure=self._report_failure,
        )
        self.findings = FindingTracker(cluster, config.ignore, coverage, objects.reference, emit)
        self._tracker = Tracker(objects, coverage, config.health, config.kinds_read_by_cel, shortcuts=shortcuts)
        self._wiring = Wiring(context, self.findings)
        self._rules = [self.get(rule) for rule in RULES]
        self._suppression = self.get(Suppression)
        self.findings.attribute = self.get(Attribution).apply
        self.wanted = self.get(WantedKinds).kinds
        self._lookup = self.get(ObjectLookup)
        for analyzer in (*ANALYZERS, *HISTORY_ANALYZERS) if for_history else ANALYZERS:
            self.get(analyzer)
        analyzers = [each for each in self._wiring.instances.values() if isinstance(each, Analyzer)]
        self._change_signal = cache(self._make_change_signal)
        self._observations, self._updates = Signal[Observation](context), Signal[float](context)
        self._listeners: list[Listener] = [*analyzers, *self._rules]
        for listener in self._listeners:
            self._subscribe(listener)
        self._due = dict.fromkeys((rule.interval for rule in self._rules), 0.0)  # rules of one interval go together
        self._next_assessment = 0.0
        self._failed_at: dict[object, float] = {}

    def get(self, part: type[T]) -> T:
        """The engine's instance of an analyzer or rule."""
        return self._wiring.get(part)

    def observe(self, observation: Observation) -> None:
        if type(observation) is Blind:  # before time moves on, so that no timer runs across it
            self.context.coverage.blind(observation.since, observation.time, observation.reason)
            self.findings.interrupt(observation.since)
            self.now = max(self.now, observation.time)
        if (time := observation.time) >= self._next_assessment:
            self._advance(time)
        if time > self.now:
            self.now = time
        if type(observation) is ObjectSeen:
            self._publish(self._tracker.see(observation))
        elif type(observation) is ResumePoint:
            self._output.append(observation)
        elif isinstance(observation, Logged):
            self._observations.send(observation)
        elif type(observation) is not Tick:
            self._handle(observation)

    def drain(self) -> list[Output]:
        """All that has come out since the last call, in order."""
        output = self._output.copy()
        self._output.clear()
        return output

    def take_wanted(self) -> Wanted:
        """What to ask of the collector. Call it before that starts, and after each batch of observations."""
        return Wanted(dict(self.wanted), *self._lookup.take_requests())

    def save(self) -> Json:
        """What has been learnt that a replay may not bring back."""
        learnt = {"findings": self.findings.save(self.now)}
        for listener in self._listeners:
            try:
                if (state := listener.save()) is not None:
                    learnt[type(listener).__name__] = state
            except Exception as error:
                self._report_failure(listener, error)
        return learnt

    def restore(self, saved: SavedState, now: float) -> None:
        """Resume where an earlier run stopped. What comes out is the gap between the two, and the workflows' states."""
        self.findings.begin_replay(saved.findings, saved.members)
        self.get(ControllerRegistry).reserve_names(saved.controllers)
        for gap in saved.gaps:
            self.context.coverage.remember(gap)
        kept = self._replay(saved)
        self.findings.end_replay(saved.stopped_at)
        self.context.coverage.restarted(saved.stopped_at, saved.watches)
        self.observe(Blind(max(now, saved.stopped_at), saved.stopped_at, "Loopscope was not running"))
        self._output[:] = [*kept, *(each for each in self._output if isinstance(each, Gap | WorkflowState))]

    def _replay(self, saved: SavedState) -> list[Output]:
        """Returns the output that was not stored before, or is not kept across a restart."""
        kept: list[Output] = []
        assess_at, is_loaded = 0.0, False
        self._tracker.begin_replay(saved.since)
        for observation in saved.replay:
            time = min(observation.time, saved.stopped_at)
            if not is_loaded and self.now and time > max(self.now, saved.learnt_at):
                self._load(saved.learnt)
                is_loaded = True
            assess_at = self._assess_sparsely(assess_at or time + 1, time, saved.stopped_at)
            self.now, self._next_assessment = max(self.now, time), inf
            self.observe(observation)
            kept += filter(_outlasts_replay, self.drain())
        self._tracker.end_replay(saved.watches)
        if not is_loaded:
            self._load(saved.learnt)
        self._assess_sparsely(assess_at or inf, saved.stopped_at, saved.stopped_at)
        self.now = saved.stopped_at
        self._assess(self.now, everything=True)
        return [*kept, *filter(_outlasts_replay, self.drain())]

    def _assess_sparsely(self, moment: float, until: float, stopped_at: float) -> float:
        """In steps that shorten toward the end of the replay. Returns when the next one is due."""
        while moment < until:
            self._assess(moment, everything=True)
            moment += max(1.0, (stopped_at - moment) * _REPLAY_STEP)
        return moment

    def _load(self, learnt: Json) -> None:
        self.findings.load(learnt.get("findings", {}))
        for listener in self._listeners:
            if (name := type(listener).__name__) in learnt:
                try:
                    listener.load(learnt[name])
                except Exception as error:  # as after an upgrade that changed its form
                    logger.warning("%s starts afresh: its saved state cannot be read (%r)", name, error)

    def _handle(self, observation: Observation) -> None:
        coverage, tracker = self.context.coverage, self._tracker
        match observation:
            case ListStarted(kind=kind, namespace=namespace):
                tracker.start_list(kind, namespace)
            case Synced(time=time, kind=kind, namespace=namespace):
                self._publish(tracker.finish_list(kind, namespace, time))
                coverage.synced(kind, namespace, time)
            case WatchLost(time=time, kind=kind, namespace=namespace):
                tracker.abandon_list(kind, namespace)
                coverage.lost(kind, namespace, observation.since or time, observation.reason)
            case WatchEnded(time=time, kind=kind, namespace=namespace):
                self._publish(tracker.drop(kind, namespace, time))
                coverage.ended(kind, namespace, time)
                self._output.append(observation)
            case FirstListingDone(time=time):
                tracker.ready_at = min(tracker.ready_at, time)
                coverage.report_open_gaps()
                self._output.append(observation)
            case SourceStatus():
                self._output.append(observation)
        self._observations.send(observation)
        if type(observation) is End:
            coverage.run_ended = True
            self._assess(self.now, everything=True)
            self.findings.refresh(self.now)

    def _subscribe(self, listener: Listener) -> None:
        """Only to what it overrides."""
        if type(listener).on_observation is not Listener.on_observation:
            self._observations.subscribe(listener.on_observation)
        if isinstance(listener, Analyzer) and type(listener).update is not Analyzer.update:
            self._updates.subscribe(listener.update)

    def _make_change_signal(self, updated: GroupKind | None, timestamps_only: bool) -> Signal[Change]:
        """For the updates of a kind, or else for creations and deletions. Few listeners have a use for a storm."""
        signal = Signal[Change](self.context)
        for listener in self._listeners:
            if (
                type(listener).on_change is not Listener.on_change
                and (updated is None or listener.wants_updates_of(updated))
                and (listener.wants_timestamp_only_changes or not timestamps_only)
            ):
                signal.subscribe(listener.on_change)
        return signal

    def _publish(self, changes: list[Change]) -> None:
        for change in changes:
            self._output.append(change)
            updated = change.tracked.kind if change.event == "updated" else None
            self._change_signal(updated, change.timestamps_only and not change.is_edit).send(change)

    def _advance(self, time: float) -> None:
        """Assess on the way to `time`, in steps that lengthen with the silence, so that a quiet day replays at once."""
        silent_since = self.now or time
        moment = max(self._next_assessment, silent_since)
        while moment <= time:
            self._assess(moment)
            moment = max(self._next_assessment, moment + (moment - silent_since) / 50)
            if moment <= time:  # nothing is drained meanwhile, and each step may update every finding
                self._output[:] = without_superseded(self._output)

    def _assess(self, now: float, *, everything: bool = False) -> None:
        intervals = [interval for interval, due in self._due.items() if due <= now or everything]
        for interval in intervals:
            self._due[interval] = now + interval
        self._forget_failures(now)
        if Analyzer.interval in intervals:
            self._updates.send(now)
        for rule in self._rules:
            if rule.interval in intervals:
                try:
                    self._settle(rule, now)
                except Exception as error:
                    self._report_failure(rule, error)
        self._next_assessment = max(min(self._due.values(), default=now + 1), now + _FINEST_STEP)

    def _settle(self, rule: Rule, now: float) -> None:
        faults = list(rule.assess(now))
        if faults or self.findings.has_open(rule.thresholds):
            faults = self._suppression.mark_effects(faults)
            self.findings.settle(
                now, rule.thresholds, faults, partial(self._quiet_period, rule), rule.detection_seconds
            )

    def _quiet_period(self, rule: Rule, finding: Finding) -> float | None:
        # An analyzer that failed may have kept the fault from any rule.
        if any(each is rule or not isinstance(each, Rule) for each in self._failed_at) or not rule.can_see(finding):
            return None
        return self.context.thresholds(finding.rule, GroupKind.parse(finding.kind))["quiet"]

    def _report_failure(self, listener: object, error: Exception) -> None:
        """A bug in one rule or analyzer must not stop the others, nor pass for a quiet cluster."""
        if listener not in self._failed_at:
            name = type(listener).__name__
            logger.error("%s failed", name, exc_info=error)
            what = ", ".join(listener.thresholds) if isinstance(listener, Rule) else name
            detail = f"{what} failed with {type(error).__name__} and may miss faults"
            advice = "This is a bug in Loopscope. Please report it with the traceback from the log."
            self._output.append(SourceStatus(self.now, "engine", name, "failing", detail, advice))
        self._failed_at[listener] = self.now

    def _forget_failures(self, now: float) -> None:
        for listener in [each for each, time in self._failed_at.items() if now - time > _FAILURE_REMEMBERED]:
            del self._failed_at[listener]
            self._output.append(SourceStatus(now, "engine", type(listener).__name__, "removed"))


def _outlasts_replay(output: Output) -> bool:
    return type(output) is WorkflowState or type(output) is SourceStatus
