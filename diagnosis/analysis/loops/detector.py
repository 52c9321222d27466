"""Classifies what has repeated lately, and groups the objects that loop by their cause."""

from itertools import islice

from diagnosis.analysis.base import Analyzer
from diagnosis.analysis.context import Context
from diagnosis.analysis.controllers.tracker import ControllerTracker
from diagnosis.analysis.loops.classifier import LoopClassifier, Verdict, is_heartbeat
from diagnosis.analysis.loops.creations import CreationHistory
from diagnosis.analysis.loops.loop import Loop, Member, key_of
from diagnosis.analysis.loops.loop_key import LoopKey
from diagnosis.analysis.loops.object_history import ObjectHistory
from diagnosis.analysis.loops.suspects import Suspect, suspects_of
from diagnosis.analysis.loops.write_history import WriteHistory
from diagnosis.kube.objects import GroupKind

_REVIEWS_PER_SECOND = 2000
_SLOW_SEARCHES_PER_SECOND = 100
_YOUNG = 12  # a repetition is reviewed at each of its first repeats, and then ever more seldom
_LONGEST_REVIEW_SECONDS = 300.0
_MOST_SUSPECTS = 3
_REMEASURE_SECONDS = 4.0
_MEMBERS_PER_SECOND = 1000  # that are visited, of one loop
_ALL_MEMBERS_PER_SECOND = 3000  # and of all loops together, in equal shares
_CRITICAL_MEMBERS_PER_SECOND, _LONGEST_CRITICAL_WAIT = 10, 15.0
_EXAMPLES = 10  # objects of one loop whose latest writes are kept as evidence

Source = ObjectHistory | CreationHistory


class LoopDetector(Analyzer):
    def __init__(
        self, context: Context, history: WriteHistory, classifier: LoopClassifier, controllers: ControllerTracker
    ) -> None:
        super().__init__(context)
        self.loops: dict[LoopKey, Loop] = {}
        self.looping_kinds: set[GroupKind] = set()  # with a faulty loop, or a fast one that is too young to report
        self._history, self._classifier, self._controllers = history, classifier, controllers
        history.forgotten.subscribe(self._forget)

    def update(self, now: float) -> None:
        changed, most_searches = self._history.changed, self._classifier.slow_searches + _SLOW_SEARCHES_PER_SECOND
        for source in list(islice(changed, None if self.context.ending else _REVIEWS_PER_SECOND)):
            del changed[source]
            if self._classifier.slow_searches < most_searches or self.context.ending or self._may_be_fast(source):
                self._review(source)
            else:
                changed[source] = None  # at the back, so that no fast loop waits for it
        for loop in list(self.loops.values()):
            if not self.context.coverage.watching(loop.key.kind):
                loop.measure, loop.is_under_way = None, False
            elif self._is_due(loop, now) or self.context.ending:
                self._measure(loop, now)
        self.looping_kinds = {loop.key.kind for loop in self.loops.values() if loop.is_under_way}

    def _forget(self, source: Source) -> None:
        source.loop_key = None

    def _may_be_fast(self, source: Source) -> bool:
        return isinstance(source, CreationHistory) or any(map(self._classifier.is_fast, source.fields))

    def _review(self, source: Source) -> None:
        if isinstance(source, CreationHistory):
            suspects, rates = [Suspect(source)], [source.rate]
        else:
            suspects = suspects_of(source, source.fast_period)
            rates = [field.rate for field in source.fields]
        if oldest := max(rates, key=lambda rate: rate.count, default=None):
            wait = 0.0 if oldest.count <= _YOUNG else min(oldest.duration / 4, _LONGEST_REVIEW_SECONDS)
            source.review_at = oldest.last + wait
        source.loop_key, remaining = None, suspects
        for _ in range(_MOST_SUSPECTS):
            if not remaining:
                break
            suspect, *remaining = remaining
            verdict = self._classifier.classify(suspect.cause)
            if not verdict.explanation or (is_heartbeat(suspect.cause) and self._is_backlogged(source)):
                self._join(Member(source, suspect, verdict))
                return
            if rest := suspect.written_by_others():
                remaining.insert(0, rest)
        if isinstance(source, ObjectHistory) and suspects and all(is_heartbeat(each.cause) for each in suspects):
            source.writes = ()  # heartbeats are many and harmless

    def _join(self, member: Member) -> None:
        source, key = member.source, self._key_of(member.verdict)
        loop = self.loops.get(key) or self.loops.setdefault(key, Loop(key))
        source.loop_key = loop.key
        if isinstance(source, ObjectHistory):
            source.looping_field = member.suspect.cause
        if source not in loop.members and isinstance(source, ObjectHistory):
            source.keeps_evidence = len(loop.members) < _EXAMPLES
            source.writes = source.writes if source.keeps_evidence else ()
        loop.members[source] = member

    def _key_of(self, verdict: Verdict) -> LoopKey:
        if verdict.peer and verdict.peer.tracked.key < verdict.repetition.tracked.key:
            return key_of(Verdict(verdict.peer, verdict.rule))  # both halves of a feedback loop are one finding
        return key_of(
            verdict, self._key_of(self._classifier.classify(verdict.cause, depth=99)) if verdict.cause else None
        )

    def _is_backlogged(self, source: Source) -> bool:
        owner = source.owner if isinstance(source, CreationHistory) else None
        return (owner or source.tracked).kind in self._controllers.backlogged_kinds

    def _is_due(self, loop: Loop, now: float) -> bool:
        """A critical loop cannot get worse, so its figures can wait while it goes on with the same members."""
        if now < loop.due:
            return False
        measure = loop.measure
        if measure is None or measure.severity != "critical" or len(loop.members) != loop.measured_size:
            return True
        wait = min(loop.measured_size / _CRITICAL_MEMBERS_PER_SECOND, _LONGEST_CRITICAL_WAIT)
        may_have_stopped = now - measure.active[0].suspect.cause.rate.last > _REMEASURE_SECONDS
        return may_have_stopped or now >= loop.measured_at + wait

    def _measure(self, loop: Loop, now: float) -> None:
        active = loop.active(self.context, now)
        if not loop.members:
            del self.loops[loop.key]
        for member in active[:_EXAMPLES]:  # in place of any that have stopped
            if isinstance(member.source, ObjectHistory):
                member.source.keeps_evidence = True
        repetitions = [member.suspect.cause for member in active]
        backlogged = bool(active) and self._is_backlogged(active[0].source)
        loop.measure = loop.assess(self.context, active, backlogged=backlogged)
        is_fast = any(each.rate.count >= 3 and self._classifier.is_fast(each) for each in repetitions[:_EXAMPLES])
        loop.is_under_way = is_fast or bool(loop.measure and loop.measure.severity != "info")
        loop.changed_at = max((each.rate.last for each in repetitions), default=0.0)
        loop.measured_at, loop.measured_size = now, len(loop.members)
        loop.was_reported = loop.was_reported or bool(loop.measure)
        # Measuring visits every member, so it can wait once the loop is reported, or when it has very many.
        share = min(_MEMBERS_PER_SECOND, _ALL_MEMBERS_PER_SECOND / (len(self.loops) or 1))
        loop.due = now + max(_REMEASURE_SECONDS if loop.measure else 0.0, len(active) / share)
