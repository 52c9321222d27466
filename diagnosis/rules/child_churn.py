"""child-churn: an owner's children are recreated, or added without end, beyond what its last edit asked for."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from diagnosis.changes import Change
from diagnosis.context import Context
from diagnosis.diff import Delta
from diagnosis.findings import MOST_OBJECTS, Fault
from diagnosis.frameworks import advise, framework_of
from diagnosis.inventory import Tracked
from diagnosis.objects import GroupKind, Json, ObjectKey, dig, text
from diagnosis.prose import objects_phrase, plural, rate, writers_phrase
from diagnosis.rule import Rule
from diagnosis.rules.loops.origin import Origin, origin_of
from diagnosis.rules.loops.pace import LONGEST_PERIOD, Pace
from diagnosis.times import format_time
from diagnosis.vocabulary import word_set, words_of

_SUFFIX = re.compile(r"(?:[-.](?:[^-.]*\d[^-.]*|[^-.aeiou]{5,}))+$|\d+$")
_NOT_A_COUNT = word_set(
    """port timeout interval period ttl ms seconds minutes hours days bytes mb gb mi gi memory cpu storage user group
    uid gid id mode version percent priority weight"""
)
_LARGEST_COUNT = 5000
_RECREATED_FIX = (
    "Update the child in place, and delete it only when an immutable field really differs; compare just the fields "
    "that you set, since the API server fills in defaults. If another controller deletes it, settle which one owns it."
)
_ADDED_FIX = (
    "Give each child a name derived from its owner, so that a second create is refused, and look for an existing "
    "child before creating one; a cache may not show the one that you just made."
)
_SPECIFICS = {
    "controller-runtime": "controllerutil.CreateOrUpdate with a fixed name does this.",
    "josdk": "Give desired() a fixed name, and check that the dependent's matcher and reconcilePrecondition are "
    "stable.",
    "kopf": "Create children in @kopf.on.create under a fixed name, and treat 409 as success.",
}


@dataclass(slots=True)
class _Brood:
    """The children of one kind that one owner has had since its last edit."""

    owner: Tracked
    edited_at: float
    stems: set[str] = field(default_factory=set)
    children: dict[ObjectKey, None] = field(default_factory=dict)
    pace: Pace | None = None  # of creations that repeat an earlier one
    created: int = 0
    deleted: int = 0
    last: float = 0.0
    managers: tuple[str, ...] = ()
    writes: list[Json] = field(default_factory=list)
    origin: Origin | None = None

    @property
    def is_recreating(self) -> bool:
        return 2 * self.deleted >= self.created


class ChildChurn(Rule):
    names = ("child-churn",)
    minds_clocks = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._broods: dict[tuple[Tracked, GroupKind], _Brood] = {}
        self._repeating: set[tuple[Tracked, GroupKind]] = set()
        self._swept_at = 0.0

    def on_change(self, change: Change) -> None:
        if change.event == "updated" or not change.is_write:
            return
        child, inventory = change.tracked, self.context.inventory
        owner = next(iter(inventory.owners(child)), None)
        if owner is None or self.context.quirks.spawns(owner.kind):
            return
        identity, edited_at = (owner, child.kind), inventory.owners_edited_at(child)
        brood = self._broods.get(identity)
        if brood is None or (edited_at > brood.edited_at and not brood.origin):
            brood = self._broods[identity] = _Brood(owner, edited_at)
        stem = text(dig(change.new, "metadata", "generateName")) or _SUFFIX.sub("", change.key.name)
        brood.last = change.time
        if change.event == "deleted":
            brood.deleted += 1
        else:
            brood.created += 1
            brood.managers = change.managers or brood.managers
            if stem in brood.stems:
                self._note_repeat(brood, change)
                self._repeating.add(identity)
        if len(brood.stems) < _LARGEST_COUNT:
            brood.stems.add(stem)
        if brood.pace:
            brood.writes = [*brood.writes[-2:], _as_evidence(change)]

    def assess(self, now: float) -> Iterator[Fault]:
        if now - self._swept_at > 60:
            self._swept_at = now
            self._broods = {key: brood for key, brood in self._broods.items() if now - brood.last < LONGEST_PERIOD}
        churning: defaultdict[tuple[GroupKind, GroupKind], list[_Brood]] = defaultdict(list)
        for identity in list(self._repeating):
            brood, (owner, kind) = self._broods.get(identity), identity
            if not (brood and brood.pace and brood.pace.is_alive(now)):
                self._repeating.discard(identity)
            elif self.context.coverage.watching(kind) and self._is_churning(brood, brood.pace, kind):
                churning[owner.kind, kind].append(brood)
        for (_, kind), broods in churning.items():
            yield self._describe(kind, sorted(broods, key=lambda brood: brood.owner.key))

    def _note_repeat(self, brood: _Brood, change: Change) -> None:
        if brood.pace:
            brood.pace.beat(change.time, self.context.thresholds("child-churn", change.tracked.kind)["period"])
        else:
            brood.pace = Pace(change.time)
        brood.children[change.key] = None
        if len(brood.children) > MOST_OBJECTS:
            del brood.children[next(iter(brood.children))]

    def _is_churning(self, brood: _Brood, pace: Pace, kind: GroupKind) -> bool:
        limits, inventory = self.context.thresholds("child-churn", kind), self.context.inventory
        backlogged = brood.owner.kind in self.context.backlogged and pace.last - pace.first >= limits["after"]
        if pace.count < limits["repeats"] or not (backlogged or pace.brisk_for(limits["period"]) >= limits["after"]):
            return False
        asked = _largest_count(inventory.read(brood.owner).get("spec"))
        if not brood.is_recreating:
            return brood.created - brood.deleted > asked
        # A rollout replaces each child once, perhaps after creating it once.
        living = sum(child.kind == kind for child in inventory.children(brood.owner))
        each_is_new = len(brood.children) >= min(pace.count, MOST_OBJECTS)
        return brood.deleted > max(living + 1, asked if each_is_new else 0)

    def _describe(self, kind: GroupKind, broods: list[_Brood]) -> Fault:
        first, owners = broods[0], [brood.owner.key for brood in broods]
        paces = [brood.pace for brood in broods if brood.pace]
        children = [key for brood in broods for key in brood.children]
        managers = sorted({name for brood in broods for name in brood.managers})
        origin = first.origin or origin_of(self.context, first.owner, managers, paces[0].first, edits=True)
        for brood in broods:
            brood.origin = brood.origin or origin
        per_second = sum(1 / pace.period for pace in paces)
        if not first.is_recreating:
            deed = f"keeps adding {plural(kind.kind)}"
        else:
            deed = f"keeps recreating {children[0] if len(children) == 1 else plural(kind.kind)}"
        framework = framework_of(self.context, first.owner.kind, managers)
        critical = self.context.thresholds("child-churn", kind)["criticalRate"]
        return Fault(
            rule="child-churn",
            kind=kind,
            cause=str(first.owner.kind),
            severity="critical" if per_second >= critical and sum(p.count for p in paces) > 2 * critical else "warning",
            summary=f"{writers_phrase(managers)} {deed} under {objects_phrase(owners)} with no edit that asks for it: "
            f"{rate(per_second, 'creation')} {origin}.",
            fix=advise(_RECREATED_FIX if first.is_recreating else _ADDED_FIX, _SPECIFICS, framework),
            members=children,
            explains=[
                each.key for brood in broods for each in (brood.owner, *self.context.inventory.ancestors(brood.owner))
            ],
            last_seen=max(pace.last for pace in paces),
            managers=managers,
            evidence={
                "diffs": first.writes,
                "rate": round(per_second, 3),
                "period": round(len(paces) / per_second, 3),
                "writes": sum(brood.created + brood.deleted for brood in broods),
                "since": format_time(origin.time),
                "beganWith": origin.to_json(),
                "owners": [brood.owner.reference for brood in broods[:MOST_OBJECTS]],
                "created": sum(brood.created for brood in broods),
                "deleted": sum(brood.deleted for brood in broods),
                "writerInferred": True,
                "framework": framework,
            },
        )


def _as_evidence(change: Change) -> Json:
    path, uid = ("metadata", "uid"), change.tracked.uid
    delta = Delta("add", path, None, uid) if change.event == "created" else Delta("remove", path, uid)
    return change.to_json() | {"event": change.event, "changes": [delta.to_json()]}


def _largest_count(value: Any, key: str = "") -> int:
    """The most children that a spec could be asking for: its largest plausible number, or its longest list."""
    if isinstance(value, dict):
        return max((_largest_count(below, name) for name, below in value.items()), default=0)
    if isinstance(value, list):
        return max(len(value), sum(_largest_count(entry, key) for entry in value))
    return value if type(value) is int and value <= _LARGEST_COUNT and _NOT_A_COUNT.isdisjoint(words_of(key)) else 0
