"""Counts that read every object. In a large cluster they are kept for a moment, as pages ask each second."""

from typing import NamedTuple, get_args

from django.core.cache import cache

from diagnosis.health import State
from history import queries

HEALTHS = get_args(State)
_LARGE, _KEPT_SECONDS = 5000, 15


class Census(NamedTuple):
    counts: list[queries.KindCount]
    namespaces: list[str]

    @property
    def objects(self) -> int:
        return sum(each.objects for each in self.counts)

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(str(each.kind) for each in self.counts))

    @property
    def healths(self) -> list[tuple[str, int]]:
        totals = [(health, sum(each.objects for each in self.counts if each.health == health)) for health in HEALTHS]
        return [(health, total) for health, total in totals if total]


def take_census(cluster: str | None) -> Census:
    key = f"census-{hash(cluster)}"
    census: Census | None = cache.get(key)
    if census is None:
        census = Census(queries.census(cluster), queries.namespaces(cluster))
        if census.objects >= _LARGE:
            cache.set(key, census, _KEPT_SECONDS)
    return census
