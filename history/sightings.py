"""Stored versions, turned back into the observations that they came from."""

from collections.abc import Collection, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Literal

from django.db import connection
from django.db.models import Sum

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


def sightings(object_ids: Collection[int], start: float, end: float) -> Iterator[tuple[bool, ObjectSeen]]:
    """For each object in turn: its version at `start`, if it existed, as listed then; and its revisions up to `end`.

    The flag is True for the former.
    """
    if not object_ids:
        return
    first = stamp_of(start)
    with connection.cursor() as cursor:
        cursor.execute(_CHAINS.format(ids=", ".join(f"{pk:d}" for pk in object_ids)), [stamp_of(end), first])
        rows = cursor.fetchall()
    for _, group in groupby(rows, itemgetter(0)):
        chain = list(group)
        earlier = sum(row[2] <= first for row in chain)
        versions = zip(chain, rebuild(row[5:] for row in chain), strict=True)
        for position, ((_, partial, stamp, event, is_write, *_), obj) in enumerate(versions, 1):
            if position > earlier:
                yield False, ObjectSeen(time_of(stamp), _EVENTS[event], obj, not is_write, bool(partial))
            elif position == earlier and event != "deleted":
                yield True, ObjectSeen(start, "ADDED", obj, True, bool(partial))


def within_budget(object_ids: Collection[int], start: float, end: float, most: int) -> set[int]:
    """Those that changed in this time, in the order given, for as long as their revisions add up to `most`."""
    counts = WriteCount.objects.filter(object__in=object_ids, minute__gte=start // 60, minute__lte=end // 60)
    revisions = dict(counts.values_list("object").annotate(total=Sum("count")))
    chosen = set()
    for pk in object_ids:
        if 0 < revisions.get(pk, 0) <= most:
            chosen.add(pk)
            most -= revisions[pk]
    return chosen
