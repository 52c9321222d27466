"""The objects that loop for one cause, and how serious that is."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from diagnosis.analysis.context import Context
from diagnosis.analysis.loops.change_types import ChangeType
from diagnosis.analysis.loops.classifier import Verdict
from diagnosis.analysis.loops.costs import is_steady
from diagnosis.analysis.loops.creations import CreationHistory
from diagnosis.analysis.loops.field_history import FieldHistory
from diagnosis.analysis.loops.loop_key import LoopKey
from diagnosis.analysis.loops.object_history import ObjectHistory
from diagnosis.analysis.loops.suite_writes import TEST_REPEATS, is_by_test
from diagnosis.analysis.loops.suspects import Suspect
from diagnosis.findings.model import MOST_OBJECTS, Severity
from diagnosis.kube.paths import ANY_ENTRY, Path, format_path, generalise
from diagnosis.kube.workloads import largest_count
from diagnosis.store.objects import TrackedObject

_LINGER = 300.0  # an object that has stopped looping is still listed for this long
_NAME_LIKE = re.compile(r".*(?:\d|-)")
_SAMPLED = 200


class Member(Struct, gc=False):
    source: ObjectHistory | CreationHistory
    suspect: Suspect
    verdict: Verdict


class Measure(NamedTuple):
    severity: Severity
    active: list[Member]
    rate: float
    since: float


class Loop:
    def __init__(self, key: LoopKey) -> None:
        self.key = key
        self.members: dict[ObjectHistory | CreationHistory, Member] = {}
        self.measure: Measure | None = None  # for as long as it is a fault
        self.changed_at = 0.0  # when a member last repeated, as of that measure
        self.was_reported = False
        self.is_under_way = False
        self.due = self.measured_at = 0.0
        self.measured_size = 0

    def active(self, context: Context, now: float) -> list[Member]:
        """The members that still loop this way. Those that stopped long ago, or loop another way now, are dropped."""
        active = []
        for source, member in list(self.members.items()):
            repetition, current = member.suspect.cause, source.loop_key
            if current is self.key and repetition.is_alive(now, context.coverage):
                active.append(member)
            elif (
                now - repetition.rate.last > _LINGER
                or not self.was_reported
                or (current and current.rule != self.key.rule)
            ):
                del self.members[source]
        return active

    def assess(self, context: Context, active: list[Member], *, backlogged: bool) -> Measure | None:
        limits = context.thresholds(self.key.rule, self.key.kind)
        after, fast_period = limits["after"], limits["period"]
        lasting = [each for each in active if _has_lasted(each, limits, context)]
        if not lasting:
            return None
        rate = sum(1 / each.suspect.cause.period for each in active)
        severity: Severity
        if (
            backlogged
            or any(_is_costly(each, limits, context) for each in lasting)
            or _is_widespread(lasting, active, limits)
        ):
            # A handful of writes in one instant is no rate to speak of.
            sustained = after or any(each.suspect.cause.rate.count > 2 * limits["criticalRate"] for each in lasting)
            severity = "critical" if rate >= limits["criticalRate"] and sustained else "warning"
        elif self.key.effect_of or any(_deserves_advice(each, active, limits) for each in lasting[:3]):
            severity = "info"
        else:
            return None
        rates = [each.suspect.cause.rate for each in lasting]
        # A storm dates from when it got fast, not from a slow start long before.
        starts = sorted(
            each.fast_since if each.fast_for(fast_period) >= after and not each.unwatched else each.first
            for each in rates
        )
        return Measure(severity, active, rate, starts[len(starts) // 10])


def key_of(verdict: Verdict, effect_of: LoopKey | None = None) -> LoopKey:
    repetition = verdict.repetition
    if isinstance(repetition, CreationHistory):
        cause = str(repetition.owner.kind) if repetition.owner else ""
    else:
        cause = "" if verdict.rule == "empty-write" else _shared_path(repetition.path)
    return LoopKey(verdict.rule, repetition.tracked.kind, cause, effect_of)


def _has_lasted(member: Member, limits: Mapping[str, float], context: Context) -> bool:
    repetition = member.suspect.cause
    rate = repetition.rate
    if rate.count < limits["repeats"] or repetition.lasted < limits["after"]:
        return False
    if isinstance(repetition, CreationHistory):
        if repetition.owner is None:  # a test suite makes its own objects again and again
            enough = context.profile != "ci" or (rate.count >= TEST_REPEATS and rate.duration >= 60)
            return enough and repetition.equal_in_a_row >= 2
        return _exceeds_request(repetition, repetition.owner, context)
    if context.profile == "ci" and isinstance(member.source, ObjectHistory):
        return not is_by_test(member.source, repetition, member.verdict, limits)
    return True


def _exceeds_request(creations: CreationHistory, owner: TrackedObject, context: Context) -> bool:
    store = context.objects
    asked = largest_count(owner.snapshot.decoded().get("spec"))
    if not creations.is_recreating:
        return creations.created + 1 - creations.deleted > asked
    # A rollout replaces each child once, perhaps after creating it once.
    living = sum(child.kind == creations.tracked.kind for child in store.children(owner))
    each_is_new = len(creations.keys) >= min(creations.rate.count, MOST_OBJECTS)
    return creations.deleted + 1 > max(living + 1, asked if each_is_new else 0)


def _is_costly(member: Member, limits: Mapping[str, float], context: Context) -> bool:
    verdict, repetition = member.verdict, member.suspect.cause
    if repetition.rate.fast_for(limits["period"]) >= limits["after"]:
        return True
    if context.profile == "ci" and (verdict.proof or repetition.change_type is ChangeType.RESTAMP):
        return True
    keeps_costing = verdict.cost and (verdict.cost.period or is_steady(repetition))
    return repetition.turns >= limits["turns"] and bool(verdict.proof or keeps_costing)


def _is_widespread(lasting: list[Member], active: list[Member], limits: Mapping[str, float]) -> bool:
    """Slow on each object, but a write a second across the kind."""
    rate = sum(1 / each.suspect.cause.period for each in lasting)
    return rate >= limits.get("kindRate", float("inf")) and _is_never_meant(lasting[0], active)


def _deserves_advice(member: Member, active: list[Member], limits: Mapping[str, float]) -> bool:
    repetition = member.suspect.cause
    if repetition.change_type is ChangeType.RESTAMP:
        return repetition.turns >= limits["turns"]
    unexplained = _is_never_meant(member, active) or repetition.change_type in (
        ChangeType.REVERSAL,
        ChangeType.CREATION,
    )
    return unexplained and repetition.turns >= limits["turns"] and is_steady(repetition)


def _is_never_meant(member: Member, active: list[Member]) -> bool:
    change_type = member.suspect.cause.change_type
    if change_type is not ChangeType.RANDOM:
        return bool(member.verdict.proof) or change_type is ChangeType.RESTAMP or member.verdict.rule == "field-fight"
    if member.suspect.cause.path[-1] == ANY_ENTRY:
        return False  # a history that drops its oldest entry
    # A commit looks random too, but it comes from outside and reaches many objects alike.
    causes = [each.suspect.cause for each in active[:_SAMPLED]]
    latest = [cause.values[-1] for cause in causes if isinstance(cause, FieldHistory) and cause.values]
    return 2 * len(set(latest)) > len(latest)


@lru_cache(4096)
def _shared_path(path: Path) -> str:
    """The field without what differs from object to object: entries of lists, and map keys that are names."""
    steps = generalise(path)
    return format_path(
        tuple(
            "*"
            if isinstance(step, str) and position > 1 and steps[0] != "metadata" and _NAME_LIKE.match(step)
            else step
            for position, step in enumerate(steps)
        )
    )
