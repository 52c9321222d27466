"""The fields that keep changing on one object, and which of them is to blame."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from diagnosis.changes import Change, Write
from diagnosis.inventory import Tracked
from diagnosis.paths import Path, generalise
from diagnosis.repeats import Pattern
from diagnosis.rules.loops.fields import Field, Identity
from diagnosis.rules.loops.moves import moves_of
from diagnosis.rules.loops.nature import Nature
from diagnosis.rules.loops.pace import Pace
from diagnosis.sharing import shared

_CAUSES = [
    Nature.REVERSAL,
    Nature.REORDER,
    Nature.RANDOM,
    Nature.COUNTER,
    Nature.RESTAMP,
    Nature.CLOCK,
    Nature.HIDDEN,
    Nature.GENERATION,
    Nature.EMPTY,
]
_VOLATILE = (Nature.RANDOM, Nature.COUNTER, Nature.CLOCK, Nature.HIDDEN)
_MOST_FIELDS = 48
_ESTABLISHED = 30  # more changes than any one edit accounts for
_SAMPLING_PERIOD = 0.5  # nothing reports a measurement to the API server more often on purpose
_NO_ROUTINE: tuple[Pattern | None, *tuple[Field, ...]] = ((),)


class Verdict(NamedTuple):
    rule: str
    cause: Field
    guilty: Sequence[Field]  # the cause, and those of the same nature that move with it
    passengers: Sequence[Field]


class Trail:
    __slots__ = (
        "_edited_at",
        "_routine",
        "fields",
        "is_witness",
        "judged_at",
        "last",
        "tracked",
        "unjudged",
        "verdict",
        "writes",
    )

    def __init__(self, tracked: Tracked) -> None:
        self.tracked = tracked
        self.fields: tuple[Field, ...] = ()  # usually one or two, for which a dict would take four times the room
        self.writes: tuple[Write, ...] = ()  # the latest, for evidence
        self.is_witness = True
        self.verdict: Verdict | None = None
        self.last = self.judged_at = self._edited_at = 0.0
        self.unjudged = 0
        self._routine = _NO_ROUTINE

    def note(self, change: Change, brisk: float, is_measurement: Callable[[Path], bool]) -> list[Field]:
        """Returns the fields that this write changed."""
        time = self.last = change.time
        self.unjudged += 1
        if self.is_witness:
            self.writes = (*self.writes[-2:], change.write)
        noted: list[Field] = []
        for path, nature, old, new, writers in moves_of(change):
            # Restamps count for the list, whichever condition they hit; and empty writes for the object.
            identity = generalise(path) if nature is Nature.RESTAMP else () if nature is Nature.EMPTY else path
            field = self._find((identity, nature))
            if field is None:
                field = Field(path, time, Nature.MEASUREMENT if is_measurement(path) else nature)
                field.identity = shared((identity, nature))
                self._add(field)
            elif field in noted:
                continue
            else:
                field.pace.beat(time, brisk)
            noted.append(field)
            field.note_writers(writers)
            if not field.is_given:
                self._reconsider(field, old, new, change)
        pattern = change.tracked.pattern
        is_whole = pattern and len(noted) == sum(step.path is not None for step in pattern)
        self._routine = (
            (pattern, *noted) if is_whole and all(field.is_settled_clock for field in noted) else _NO_ROUTINE
        )
        return noted

    def _find(self, identity: Identity) -> Field | None:
        for field in self.fields:
            if field.identity == identity:
                return field
        return None

    def _add(self, field: Field) -> None:
        stalest = min(self.fields, key=lambda each: each.pace.last) if len(self.fields) >= _MOST_FIELDS else None
        self.fields = (*(each for each in self.fields if each is not stalest), field)

    def _reconsider(self, field: Field, old: object, new: object, change: Change) -> None:
        was, tracked = field.nature, self.tracked
        field.note_value(old, new, change)
        if field.nature is not was:
            self.judged_at = 0.0
        # Counts go up and down all through a rollout, as one child comes and another goes.
        rolling_out = tracked.health.state == "progressing" and tracked.since.health < change.time
        if rolling_out and int in (type(old), type(new)) and _rule_of(field) == "status-flap":
            field.pace = Pace(change.time)

    def note_repeat(self, change: Change, brisk: float) -> bool:
        """Take a write that moves the same settled clocks as the last one did, which needs no looking into."""
        pattern, *fields = self._routine
        if pattern is not change.tracked.pattern or not change.only_times or len(change.deltas) != len(fields):
            return False
        self.last = change.time
        if self.is_witness:
            self.writes = (*self.writes[-2:], change.write)
        for field in fields:
            field.pace.beat(change.time, brisk)
        return True

    def excuse(self, edited_at: float, own: list[Field] | None, *, keep_restamps: bool) -> None:
        """An edit explains the answers to it. What was edited, `own`, stays suspect; None is an owner's edit."""
        if own is None and edited_at <= self._edited_at:
            return
        self._edited_at = max(self._edited_at, edited_at)

        def stays(field: Field) -> bool:
            edited = own is not None and (field in own or field.path[0] not in ("status", "metadata"))
            return edited or field.pace.count >= _ESTABLISHED or (keep_restamps and field.nature is Nature.RESTAMP)

        self.fields = tuple(filter(stays, self.fields))
        self.judged_at, self._routine = 0.0, _NO_ROUTINE

    def judge(self) -> None:
        self.judged_at, self.unjudged, self.verdict = self.last, 0, None
        moving = [field for field in self.fields if field.pace.count > 1 and field.pace.is_alive(self.last)]
        suspects = [field for field in moving if field.nature in _CAUSES and not self._is_excused(field, moving)]
        if not suspects:
            return
        if len(moving) == 1:  # as in most loops
            self.verdict = Verdict(_rule_of(moving[0]), moving[0], tuple(moving), ())
            return
        # What changes only now and then cannot be what drives the loop.
        quickest = min(field.pace.period for field in suspects)
        drivers = [field for field in suspects if field.pace.period <= 3 * quickest]
        cause = min(drivers, key=_blame_order)
        guilty = sorted(
            (f for f in drivers if (_rule_of(f), f.nature) == (_rule_of(cause), cause.nature)), key=_blame_order
        )
        self.verdict = Verdict(_rule_of(cause), cause, guilty, [field for field in moving if field not in guilty])

    def _is_excused(self, field: Field, moving: list[Field]) -> bool:
        """A write that brings news is needed, whatever else rides along with it."""
        if field.nature is Nature.GENERATION:
            return any(other.nature is not Nature.GENERATION for other in moving)
        if len(self.fields) == 1 or not (field.nature in _VOLATILE or _rule_of(field) == "status-flap"):
            return False
        period = field.pace.period
        beside = {other.nature for other in moving if other.pace.period <= 2.5 * period}
        if Nature.PROGRESS in beside:
            return True
        if field.nature not in (Nature.CLOCK, Nature.COUNTER):
            return False
        one_offs = {other.pace.last for other in self.fields if other.pace.count == 1}
        recent_one_offs = sum(time >= max(field.pace.first, self.last - 10 * period) for time in one_offs)
        return (
            Nature.NEWS in beside
            or (Nature.MEASUREMENT in beside and period > _SAMPLING_PERIOD)
            or 2 * recent_one_offs >= min(field.pace.count, 10)
        )


def _rule_of(field: Field) -> str:
    if field.nature is Nature.REVERSAL:
        return "status-flap" if field.path[0] == "status" and len(field.managers) < 2 else "field-fight"
    names = {Nature.REORDER: "unstable-order", Nature.RESTAMP: "transition-time-rewrite", Nature.EMPTY: "empty-write"}
    return names.get(field.nature, "volatile-field")


def _blame_order(field: Field) -> tuple[int, bool, bool, int, str]:
    """Status follows the rest, and a condition's reason and message follow its status."""
    path = field.path
    return _CAUSES.index(field.nature), path[0] == "status", path[-1] != "status", len(path), repr(path)
