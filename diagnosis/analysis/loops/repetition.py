"""Something that happens again and again: a change to one field, or the creation of one kind of child."""

from array import array
from functools import lru_cache
from itertools import pairwise

from diagnosis.analysis.loops.change_types import ChangeType
from diagnosis.analysis.loops.repeat_rate import LONGEST_PERIOD, TIMES_KEPT, RepeatRate, add_time
from diagnosis.common.interning import shared
from diagnosis.kube.objects import ObjectKey
from diagnosis.kube.paths import Path
from diagnosis.store.coverage import Coverage
from diagnosis.store.objects import TrackedObject

_SAME_BURST_SECONDS = 2.0
_SLOW_SECONDS = _SHORTEST_SILENCE = 10.0
_RELENTLESS_PERIOD, _RELENTLESS_SECONDS = 0.9, 120.0
_SHORTEST_PAUSE = 60.0


class Repetition:
    __slots__ = ("change_type", "echo_of", "follows_edits_of", "path", "rate", "times", "tracked", "writers")

    def __init__(self, tracked: TrackedObject, path: Path, change_type: ChangeType, time: float) -> None:
        self.tracked, self.path, self.change_type = tracked, path, change_type
        self.rate = RepeatRate(time)  # since the last edit that explains it
        self.times = array("d", [time])  # the latest, whatever explains them
        self.writers: tuple[tuple[str, ...], ...] = ()  # the managers behind each of those
        self.follows_edits_of: ObjectKey | None = None
        self.echo_of: ObjectKey | None = None  # the object whose resourceVersion it writes each time

    def record(self, time: float, fast_period: float, coverage: Coverage) -> None:
        silence = time - self.rate.last
        watched = self._watched_until(time, coverage) if silence > fast_period else silence
        if watched > _SHORTEST_PAUSE and self._ends_run(watched):
            self.rate = RepeatRate(time)
        else:
            if watched < silence - _SAME_BURST_SECONDS:
                self.rate.skip(silence - watched)
            self.rate.record(time, fast_period)
        add_time(self.times, time)

    def restart(self, time: float, edited: ObjectKey) -> None:
        """Record a repeat that answers an edit. Counting begins again."""
        self.rate, self.follows_edits_of = RepeatRate(time), edited
        add_time(self.times, time)

    def add_writers(self, writers: tuple[str, ...]) -> None:
        if self.writers.count(writers) < TIMES_KEPT:
            self.writers = shared((*self.writers[1 - TIMES_KEPT :], writers))

    def is_alive(self, now: float, coverage: Coverage) -> bool:
        if now - self.rate.last <= _SHORTEST_SILENCE:
            return True
        longest = self.longest_silence
        return now - self.rate.last <= longest or self._watched_until(now, coverage) <= longest

    @property
    def managers(self) -> list[str]:
        """Those that took part more than once, which leaves out whoever set the first value."""
        return list(_regular_writers(self.writers))

    @property
    def is_status(self) -> bool:
        return self.path[:1] == ("status",)

    @property
    def period(self) -> float:
        """The recent mean time between repeats. Slow ones come in pairs and bursts, so whole turns are averaged."""
        gaps = min(self.rate.count, len(self.times)) - 1
        gaps -= gaps % self.changes_per_turn if gaps > 1 else 0
        mean = (self.times[-1] - self.times[-1 - gaps]) / gaps if gaps else 0.0
        return mean if mean > _SLOW_SECONDS and not self.rate.unwatched else self.rate.period

    @property
    def longest_silence(self) -> float:
        """After this long with no repeat, it has stopped."""
        return min(max(3 * self.period, _SHORTEST_SILENCE), 1.5 * LONGEST_PERIOD)

    @property
    def is_relentless(self) -> bool:
        """More than once a second for minutes, which nothing is meant to be written without an end in sight."""
        return self.period < _RELENTLESS_PERIOD and self.rate.fast_for(_SLOW_SECONDS) >= _RELENTLESS_SECONDS

    @property
    def lasted(self) -> float:
        """For how long it has kept up. In a short run the longest silence is left out, as it may part two runs."""
        if self.rate.count > TIMES_KEPT:
            return self.rate.duration
        longest = max((b - a for a, b in pairwise(self.times[-self.rate.count :])), default=0.0)
        return self.rate.duration - max(0.0, longest - self.rate.unwatched)

    @property
    def changes_per_turn(self) -> int:
        return 2 if self.change_type is ChangeType.REVERSAL else 1

    @property
    def turns(self) -> int:
        return -(-self.rate.count // self.changes_per_turn)

    @property
    def turn_period(self) -> float:
        return self.period * self.changes_per_turn

    @property
    def turn_lengths(self) -> list[float]:
        """The latest few, oldest first. Children that are made together count once."""
        starts = list(self.times[::-1][:: self.changes_per_turn][::-1])
        return [length for a, b in pairwise(starts) if (length := b - a) > _SAME_BURST_SECONDS][-5:]

    def _ends_run(self, silence: float) -> bool:
        longest = max((b - a for a, b in pairwise(self.times)), default=0.0)
        return silence > LONGEST_PERIOD or (self.turns > 1 and silence > 4 * longest)

    def _watched_until(self, time: float, coverage: Coverage) -> float:
        return coverage.watched_seconds(self.tracked.kind, self.tracked.key.namespace, self.rate.last, time)


@lru_cache(1024)
def _regular_writers(writers: tuple[tuple[str, ...], ...]) -> tuple[str, ...]:
    names = [name for each in writers for name in each]
    return tuple(sorted({name for name in names if names.count(name) > 1} or set(names)))
