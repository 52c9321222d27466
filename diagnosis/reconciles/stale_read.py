"""`stale-read`: a reconcile that starts on a version older than its controller's own last write."""

from collections import deque
from collections.abc import Iterator

from diagnosis.findings import Fault
from diagnosis.ledger import Joined
from diagnosis.objects import ObjectKey, integer
from diagnosis.prose import clock, counted
from diagnosis.reconciles.controllers import Controller
from diagnosis.reconciles.fixes import fix_for
from diagnosis.reconciles.join import Join, ReconcileRule
from diagnosis.reconciles.periods import Pass
from diagnosis.reconciles.sightings import Seen, Sightings

_RULE = "stale-read"
_WAIT_SECONDS = 2.0  # for the watch to show the write, and the damage
_SKEW_SECONDS = 1.0  # between the operator's clock and ours


def missed_version(done: Pass, join: Join) -> str | None:
    """What the pass before this one wrote, if this one started from an older version. Empty when no source names it."""
    previous, read = done.previous, integer(done.logged.resource_version)
    if previous is None or read is None:
        return None
    if (written := integer(previous.written_version)) is not None:
        return previous.written_version if read < written else None
    wrote_and_reread = previous.wrote and previous.resource_version == done.logged.resource_version
    if not join.context.coverage.watching(done.key.group_kind, done.key.namespace):
        return "" if wrote_and_reread and done.quick_repeats else None
    # Unless the log says who wrote, only a write that the watch saw before this pass began cannot be its own.
    earliest, latest = (previous.started or previous.time) - _SKEW_SECONDS, previous.time + _SKEW_SECONDS
    latest = latest if wrote_and_reread else min(latest, done.began)
    ours = {done.controller.name, *done.controller.managers}
    for write in join.writes.of(done.key):
        is_ours = wrote_and_reread or ours.intersection(write.managers)
        if is_ours and not write.is_edit and earliest <= write.time <= latest and (write.version or 0) > read:
            return str(write.version)
    return None


class StaleRead(ReconcileRule):
    names = (_RULE,)

    def __init__(self, join: Join) -> None:
        super().__init__(join)
        self._suspects: deque[tuple[Pass, str]] = deque()
        self._alone = Sightings[Controller]()
        self._behind_duplicates = Sightings[Controller]()

    def on_pass(self, done: Pass) -> None:
        if done.logged.resource_version and (written := missed_version(done, self.join)) is not None:
            self._suspects.append((done, written))

    def assess(self, now: float) -> Iterator[Fault]:
        duplicates = list(self.context.ledger.standing("duplicate-condition"))
        while self._suspects and (self.context.ending or now - self._suspects[0][0].logged.time >= _WAIT_SECONDS):
            done, written = self._suspects.popleft()
            # Not every stale pass of a controller leaves a duplicate, but they all have the one cause.
            explains = any(each.finding.kind == str(done.key.group_kind) for each in duplicates)
            (self._behind_duplicates if explains else self._alone).add(
                done.controller, done.key, done.began, read=done.logged.resource_version, written=written
            )
        for controller, seen in self._behind_duplicates.remembered():
            for duplicate in duplicates:
                if not seen.objects.keys().isdisjoint(duplicate.members):
                    self.context.ledger.join(now, duplicate, _explanation(controller, seen, set(duplicate.members)))
        for controller, seen in self._alone.fresh(now):
            if seen.count >= self.context.thresholds(_RULE, controller.kind)["repeats"]:
                yield _fault(controller, seen)


def _explanation(controller: Controller, seen: Seen, members: set[ObjectKey]) -> Joined:
    names = {str(key) for key in members}
    example = next((each for each in seen.examples if each["object"] in names), seen.examples[-1])
    clause = (
        f"A stale read explains it: a reconcile started on version {example['read']}"
        f" after the one before had written {example['written'] or 'a newer one'}."
    )
    evidence = seen.evidence("logs") | {"fix": fix_for(_RULE, controller.framework)}
    return Joined(controller.name, {"staleRead": evidence}, clause=clause)


def _fault(controller: Controller, seen: Seen) -> Fault:
    example = seen.examples[-1]
    return Fault(
        rule=_RULE,
        kind=controller.kind,
        cause=controller.name,
        severity="warning",
        summary=f"{controller.label} started {counted(seen.count, 'reconcile')}{seen.subject} from a copy older than"
        f" its own last write: at {clock(seen.last)} it read version {example['read']}"
        f" after writing {example['written'] or 'a newer one'}.",
        fix=fix_for(_RULE, controller.framework),
        members=seen.members,
        last_seen=seen.last,
        managers=list(controller.managers),
        controller=controller.name,
        evidence=seen.evidence("logs"),
    )
