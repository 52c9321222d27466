"""Tells a test's teardown of its API server from an outage."""

from collections.abc import Iterable, Iterator

from diagnosis.objects import GroupKind
from diagnosis.observations.base import Observation, Tick
from diagnosis.observations.cluster import ObjectSeen, Synced, WatchEnded, WatchLost
from diagnosis.observations.logs import Logged, Reconciled

_MOST_HELD = 100_000
_NOTICED_WITHIN = 5.0  # seconds in which all watches find out that their server is gone


class Teardown:
    """Holds back what follows a lost watch, until it is known whether the server comes back.

    Nothing is judged out of sight, so a gap at the very end would hide every fault that was there at the teardown.
    """

    def __init__(self) -> None:
        self.watching: set[tuple[GroupKind, str]] = set()
        self._lost: set[tuple[GroupKind, str]] = set()
        self._held: list[Observation] = []

    def sift(self, observations: Iterable[Observation]) -> Iterator[Observation]:
        for observation in observations:
            if isinstance(observation, Synced | WatchLost | WatchEnded):
                self._follow(observation)
            if self._held and type(observation) is Tick and type(self._held[-1]) is Tick:
                self._held.pop()
            self._held.append(observation)
            if not self._lost or len(self._held) > _MOST_HELD:
                yield from self.release()

    def release(self) -> list[Observation]:
        held, self._held = self._held, []
        self._lost.clear()
        return held

    def time(self, now: float) -> float | None:
        """When the server went away for good, if it did."""
        if not self._held:
            return None
        lost_at = self._held[0].time
        return lost_at if len(self._lost) > len(self.watching) or now - lost_at < _NOTICED_WITHIN else None

    def salvage(self, time: float) -> Iterator[Observation]:
        """What was still on its way: test runners often print logs only at the end. Later errors are the teardown's."""
        for observation in self.release():
            is_collateral = type(observation) is Reconciled and observation.error and observation.time >= time
            is_evidence = isinstance(observation, Logged | ObjectSeen)
            if is_evidence and not is_collateral:
                observation.time = min(observation.time, time)
                yield observation

    def _follow(self, mark: Synced | WatchLost | WatchEnded) -> None:
        scope = mark.kind, mark.namespace
        if type(mark) is WatchLost:
            if scope in self.watching:
                self._lost.add(scope)
        else:
            self._lost.discard(scope)
        if type(mark) is Synced:
            self.watching.add(scope)
        else:
            self.watching.discard(scope)
