"""`repeated-work`: a step done twice in one reconcile, or one change reconciled twice."""

from collections import deque
from collections.abc import Iterator

from diagnosis.findings import Fault
from diagnosis.prose import clip, counted
from diagnosis.reconciles.controllers import Controller
from diagnosis.reconciles.fixes import fix_for
from diagnosis.reconciles.join import Join, ReconcileRule
from diagnosis.reconciles.periods import Pass
from diagnosis.reconciles.sightings import Seen, Sightings
from diagnosis.reconciles.stale_read import missed_version
from diagnosis.reconciles.wording import masked

_RULE = "repeated-work"
_WAIT_SECONDS = 3.0  # to see whether the pair is the start of a storm
_SKEW_SECONDS = 1.0
_PAIRS_KEPT = 10_000


class RepeatedWork(ReconcileRule):
    names = (_RULE,)

    def __init__(self, join: Join) -> None:
        super().__init__(join)
        self._steps = Sightings[tuple[Controller, str]]()
        self._twice = Sightings[Controller]()
        self._pairs: deque[Pass] = deque(maxlen=_PAIRS_KEPT)

    def on_pass(self, done: Pass) -> None:
        for step, times in done.logged.repeated_steps.items():
            self._steps.add((done.controller, masked(step, done.key)), done.key, done.began, times=times)
        if done.quick_repeats == 1 and self._may_repeat_a_change(done):
            self._pairs.append(done)

    def assess(self, now: float) -> Iterator[Fault]:
        while self._pairs and (self.context.ending or now - self._pairs[0].logged.time >= _WAIT_SECONDS):
            done = self._pairs.popleft()
            latest = self.join.last_pass(done.controller, done.key)
            if not (latest and latest.quick_repeats > 1) and not self._had_a_reason(done):
                self._twice.add(done.controller, done.key, done.began, version=done.logged.resource_version)
        for (controller, step), seen in self._steps.fresh(now):
            story = f'logs "{clip(step)}" {seen.examples[-1]["times"]} times within one reconcile'
            yield _fault(controller, step, story, counted(seen.count, "reconcile"), seen, "repeated-step")
        for controller, seen in self._twice.fresh(now):
            story = "reconciles one change twice in a row"
            yield _fault(controller, "", story, counted(seen.count, "change"), seen, "repeated-reconcile")

    def _may_repeat_a_change(self, done: Pass) -> bool:
        """Equal versions alone are normal: a child's event or a timer runs a pass on the version that was there."""
        logged, previous = done.logged, done.previous
        if previous is None or not done.key.name or previous.empty_write or logged.outcome == "error":
            return False
        if previous.outcome not in ("success", "unknown") or logged.resource_version != previous.resource_version:
            return False
        if logged.resource_version:
            return logged.trigger == previous.trigger == "object" and missed_version(done, self.join) is None
        # With no version: JOSDK does not run again on its own write, and a user's pattern is taken at its word.
        return previous.wrote or not logged.framework

    def _had_a_reason(self, done: Pass) -> bool:
        """Whether the watch saw more than the one change, to the object or a child."""
        assert done.previous
        since = (done.previous.started or done.previous.time) - _SKEW_SECONDS
        tracked = self.context.inventory.get(done.key)
        keys = [done.key, *(child.key for child in self.context.inventory.children(tracked))] if tracked else []
        until = done.began + _SKEW_SECONDS
        return sum(since <= write.time <= until for key in keys for write in self.join.writes.of(key)) > 1


def _fault(controller: Controller, step: str, story: str, how_often: str, seen: Seen, fix: str) -> Fault:
    return Fault(
        rule=_RULE,
        kind=controller.kind,
        cause=f"{controller.name}\0{step}",
        severity="info",
        summary=f"{controller.label} {story} ({how_often}{seen.subject}).",
        fix=fix_for(fix, controller.framework),
        members=seen.members,
        last_seen=seen.last,
        managers=list(controller.managers),
        controller=controller.name,
        evidence=seen.evidence("logs") | ({"step": step} if step else {}),
    )
