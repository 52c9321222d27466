"""The frame of the rules about a state that an object stays in for too long."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from diagnosis.changes import Change
from diagnosis.context import Context
from diagnosis.findings import Fault
from diagnosis.inventory import Tracked
from diagnosis.objects import GroupKind, Json, ObjectKey
from diagnosis.rule import Rule
from diagnosis.times import format_time


class Spell(NamedTuple):
    since: float
    cause: str = ""
    until: float = float("inf")  # when it stops being of interest


class Account(NamedTuple):
    summary: str
    fix: str
    fields: list[str]
    managers: list[str]
    evidence: Json


class LingeringState(Rule, ABC):
    interval = 5.0
    minds_clocks = False
    yields_to_other_findings = False

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._spells: dict[Tracked, Spell] = {}

    @abstractmethod
    def spell_of(self, change: Change, before: Spell | None) -> Spell | None:
        """The state that the object is in after this change, if it is one that must not last."""

    @abstractmethod
    def account_of(self, longest: Tracked, keys: list[ObjectKey], lasted: float) -> Account:
        """Describe the objects of one cause by the one that has lasted longest."""

    def began_at(self, tracked: Tracked, spell: Spell) -> float:
        """Stored since-times are put back after a restart's replay, so they are read late."""
        return spell.since

    def is_symptom(self, tracked: Tracked, overdue: dict[Tracked, float]) -> bool:
        return False

    def on_change(self, change: Change) -> None:
        before = self._spells.pop(change.tracked, None)
        if change.event != "deleted" and (spell := self.spell_of(change, before)):
            self._spells[change.tracked] = spell

    def assess(self, now: float) -> Iterator[Fault]:
        rule, context = self.names[0], self.context
        overdue = {}
        for tracked, spell in self._spells.items():
            since, after = self.began_at(tracked, spell), context.thresholds(rule, tracked.kind)["after"]
            if since + after <= now < spell.until and context.held_for(tracked.key, since, now) >= after:
                overdue[tracked] = since
        explained = self._explained() if overdue and self.yields_to_other_findings else set()
        by_cause: defaultdict[tuple[GroupKind, str], list[Tracked]] = defaultdict(list)
        for tracked in overdue:
            if tracked.key not in explained and not self.is_symptom(tracked, overdue):
                by_cause[tracked.kind, self._spells[tracked].cause].append(tracked)
        for (kind, cause), members in by_cause.items():
            longest, keys = min(members, key=overdue.__getitem__), [tracked.key for tracked in members]
            account = self.account_of(longest, keys, now - overdue[longest])
            yield Fault(
                rule=rule,
                kind=kind,
                cause=cause,
                severity="warning",
                summary=account.summary,
                fix=account.fix,
                members=keys,
                preexisting=all(each.since.preexisting and overdue[each] <= each.since.first_seen for each in members),
                fields=account.fields,
                managers=account.managers,
                evidence=account.evidence | {"since": format_time(overdue[longest])},
            )

    def _explained(self) -> set[ObjectKey]:
        return {
            key
            for standing in self.context.ledger.standing()
            if standing.finding.rule not in (*self.names, "not-ready", "duplicate-condition")
            and standing.finding.severity != "info"
            for key in (*standing.members, *standing.explains)
        }
