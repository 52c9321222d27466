"""Stored versions of many objects at once, turned back into the observations that they came from."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from django.db import connection
from django.db.models import Sum

from diagnosis.objects import Json
from diagnosis.observations.cluster import ObjectSeen
from history.encoding import rebuild, stamp_of, time_of
from history.models import WriteCount

_EVENTS: dict[str, Literal["ADDED", "MODIFIED", "DELETED"]] = {
    "created": "ADDED",
    "updated": "MODIFIED",
    "deleted": "DELETED",
}

# CROSS JOIN holds SQLite to this order: for each object, find its last whole version, then read on from there.
_CHAINS = """
    SELECT o.id, o.partial, r.stamp, s.event, s.is_write, r.whole, r.data, s.steps
    FROM history_storedobject o CROSS JOIN history_revision r CROSS JOIN history_shape s
    WHERE o.id IN ({ids}) AND r.object_id = o.id AND s.id = r.shape_id AND r.stamp <= %s AND r.stamp >= COALESCE((
        SELECT stamp FROM history_revision WHERE object_id = o.id AND whole AND stamp <= %s ORDER BY stamp DESC LIMIT 1
    ), 0)
    ORDER BY o.id, r.stamp
"""


class Link(NamedTuple):
    object_id: int
    partial: bool
    stamp: int
    event: str
    is_write: bool
    whole: bool
    data: bytes
    steps: bytes


def chains(object_ids: Collection[int], start: float, end: float) -> Iterator[list[Link]]:
    """For each object, the revisions that it takes to rebuild its versions from `start` to `end`."""
    if not object_ids:
        return
    with connection.cursor() as cursor:
        sql = _CHAINS.format(ids=", ".join(f"{pk:d}" for pk in object_ids))
        cursor.execute(sql, [stamp_of(end), stamp_of(start)])
        links = list(map(Link._make, cursor.fetchall()))
    for _, chain in groupby(links, attrgetter("object_id")):
        yield list(chain)


def versions_of(chain: list[Link]) -> Iterator[Json]:
    return rebuild((link.whole, link.data, link.steps) for link in chain)


def sightings(object_ids: Collection[int], start: float, end: float) -> tuple[list[ObjectSeen], list[ObjectSeen]]:
    """The objects that existed at `start`, as if listed then; and their revisions from there to `end`, in order."""
    listed, later, first = [], [], stamp_of(start)
    for chain in chains(object_ids, start, end):
        earlier = sum(link.stamp <= first for link in chain)
        for position, (link, obj) in enumerate(zip(chain, versions_of(chain), strict=True), 1):
            partial = bool(link.partial)
            if position > earlier:
                later.append(ObjectSeen(time_of(link.stamp), _EVENTS[link.event], obj, not link.is_write, partial))
            elif position == earlier and link.event != "deleted":
                listed.append(ObjectSeen(start, "ADDED", obj, True, partial))
    return listed, sorted(later, key=attrgetter("time"))


def revision_counts(object_ids: Collection[int], start: float, end: float) -> dict[int, int]:
    """Over whole minutes, and without the objects that had none."""
    counts = WriteCount.objects.filter(object__in=object_ids, minute__gte=start // 60, minute__lte=end // 60)
    return dict(counts.values_list("object").annotate(total=Sum("count")))
