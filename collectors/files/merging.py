"""Merges the observations of several files by time."""

import heapq
from collections.abc import Iterable, Iterator
from operator import attrgetter

from diagnosis.kube.objects import GroupKind
from diagnosis.observations.base import End, Observation, Tick
from diagnosis.observations.cluster import Synced, WatchLost

# A log that was started and stopped with a recording ends a moment after it. That is no gap.
_GRACE = 10.0


class _WatchesEnded(Observation):
    """A file's watches have stopped."""

    position: int


def merge(streams: list[Iterator[Observation]]) -> Iterator[Observation]:
    """Drops each file's `End`. While other files go on past a recording's end, its kinds count as not watched."""
    watched: list[dict[tuple[GroupKind, str], float]] = [{} for _ in streams]
    followed = [_follow(stream, position, watched[position]) for position, stream in enumerate(streams)]
    lost: list[WatchLost] = []
    for observation in heapq.merge(*followed, key=attrgetter("time")):
        if type(observation) is _WatchesEnded:
            scopes, watched[observation.position] = watched[observation.position], {}
            for kind, namespace in scopes:
                if not any(since <= observation.time for since in _others(watched, (kind, namespace))):
                    lost.append(WatchLost(observation.time, kind, namespace, "the recording had ended"))
            continue
        if lost:
            yield from lost
            lost.clear()
        yield observation


def _others(watched: list[dict[tuple[GroupKind, str], float]], scope: tuple[GroupKind, str]) -> Iterator[float]:
    return (scopes[scope] for scopes in watched if scope in scopes)


def _follow(
    stream: Iterable[Observation], position: int, watched: dict[tuple[GroupKind, str], float]
) -> Iterator[Observation]:
    ended = None
    for observation in stream:
        if type(observation) is End:
            ended = observation.time
            yield Tick(ended)
            continue
        if type(observation) is Synced:
            watched.setdefault((observation.kind, observation.namespace), observation.time)
        yield observation
    if ended is not None:
        yield _WatchesEnded(max(ended, observation.time) + _GRACE, position)
