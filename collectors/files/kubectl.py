"""Reads what `kubectl get` prints. It has no arrival times, so time is taken from the objects."""

import heapq
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import orjson
from msgspec.structs import replace

from collectors.cluster.events import event_seen
from collectors.files.json_documents import Document
from collectors.files.object_times import newest_time
from collectors.files.text import TextFile
from collectors.redaction import Redactor
from diagnosis.common.text import counted
from diagnosis.common.times import format_time
from diagnosis.kube.objects import GroupKind, Json, ObjectKey, dig, text
from diagnosis.observations.base import Observation
from diagnosis.observations.cluster import EventSeen, ObjectSeen, Synced
from diagnosis.observations.recording import OBJECT_EVENTS

_TIMELESS = 1e9  # where objects that hold no time at all are put; it only has to be the same on each run
_CLOCK_SKEW = 60.0  # between the cluster and this machine


class PrintedObject(NamedTuple):
    """One object of the output, redacted. As bytes it takes a fifth of the memory until it is needed."""

    event: Literal["ADDED", "MODIFIED", "DELETED"] | None
    key: ObjectKey
    time: float | None
    body: bytes


@dataclass
class Listing:
    """What existed at one moment, and then the writes that `--watch` printed."""

    objects: list[PrintedObject]
    writes: list[PrintedObject]
    events: list[EventSeen]
    taken_at: float | None = None  # of a snapshot, when the user or the clock says so

    @property
    def time(self) -> float:
        return max(self.newest, self.taken_at or 0)

    @property
    def is_timeless(self) -> bool:
        return self.time == _TIMELESS

    @property
    def newest(self) -> float:
        times = [each.time for each in self.objects if each.time]
        if not self.writes:
            times += [each.time for each in self.events]
        return max(times, default=next((each.time for each in self.writes if each.time), _TIMELESS))

    def observations(self) -> Iterator[Observation]:
        now = self.time
        events = sorted((replace(each, time=max(now, each.time)) for each in self.events), key=attrgetter("time"))
        return heapq.merge(self._object_events(now), events, key=attrgetter("time"))

    def _object_events(self, now: float) -> Iterator[Observation]:
        for each in self.objects:
            yield ObjectSeen(now, "ADDED", orjson.loads(each.body), listed=True)
        scopes = dict.fromkeys((each.key.group_kind, each.key.namespace) for each in (*self.objects, *self.writes))
        yield from (Synced(now, kind, namespace) for kind, namespace in scopes)
        known = {each.key for each in self.objects}
        for each in self.writes:
            now = max(now, each.time or now)
            yield ObjectSeen(now, each.event or ("MODIFIED" if each.key in known else "ADDED"), orjson.loads(each.body))
            known.add(each.key)


def is_kubectl_document(content: Any) -> bool:
    if isinstance(content, list):
        return not content or is_kubectl_document(content[0])
    if not isinstance(content, dict):
        return False
    if "msg" in content or "level" in content:
        return False
    return _is_watch_event(content) or _is_list(content) or _is_status(content) or "metadata" in content


def is_event(obj: Json) -> bool:
    """An Event is about another object. Its own count and times rise by design."""
    return GroupKind.of(obj) in (("", "Event"), ("events.k8s.io", "Event"))


def read_kubectl(file: TextFile, documents: Iterable[Document], redactor: Redactor, now: float | None) -> Listing:
    """`now` is when a snapshot was taken. One that comes through a pipe is taken to be fresh."""
    listing, nameless, has_managers = Listing([], [], []), 0, False
    first_bodies: dict[ObjectKey, bytes] = {}
    for document in documents:
        line, content = document.line, document.content
        for event, obj in _objects(file, line, content):
            if is_event(obj):
                if event != "DELETED":
                    listing.events.append(event_seen(obj, newest_time(obj) or _TIMELESS, redactor))
                continue
            key = ObjectKey.of(redactor.redact(obj))
            if not key.name:
                nameless += 1
                continue
            has_managers |= "managedFields" in obj["metadata"]
            printed = PrintedObject(event, key, newest_time(obj), orjson.dumps(obj, option=orjson.OPT_SORT_KEYS))
            is_changed = first_bodies.get(key, printed.body) != printed.body
            if listing.writes or is_changed or event not in (None, "ADDED"):
                listing.writes.append(printed)
            elif key not in first_bodies:
                first_bodies[key] = printed.body
                listing.objects.append(printed)
    if not (listing.objects or listing.writes or listing.events):
        raise file.error(None, "it holds no object that has a metadata.name" if nameless else "it holds no objects")
    if nameless:
        file.note(f"skipped {counted(nameless, 'object')} with no metadata.name")
    if not listing.writes:
        if now is not None and now < listing.newest - _CLOCK_SKEW:
            raise file.error(None, f"--now is earlier than the newest time in it, {_moment(listing.newest)}")
        listing.taken_at = time.time() if now is None and file.is_pipe else now
    file.note(_time_note(listing, is_given=now is not None))
    if listing.writes and not has_managers:
        file.note(
            "there are no managedFields, so writers are unknown and writes may go undated; add --show-managed-fields"
        )
    return listing


def join_snapshots(listings: list[Listing]) -> list[Listing]:
    """Snapshots of different objects are parts of one. Snapshots of the same objects are a before and an after."""
    snapshots = [listing for listing in listings if not listing.writes]
    versions = {(each.key, each.body): each for snapshot in snapshots for each in snapshot.objects}
    if len(snapshots) < 2 or len({key for key, _ in versions}) < len(versions):
        return listings
    events = [event for snapshot in snapshots for event in snapshot.events]
    taken_at = max(filter(None, (snapshot.taken_at for snapshot in snapshots)), default=None)
    return [
        Listing(list(versions.values()), [], events, taken_at),
        *(listing for listing in listings if listing.writes),
    ]


def _time_note(listing: Listing, *, is_given: bool) -> str:
    if listing.writes:
        return "a watch with no arrival times, so the times in the objects were used; rates are approximate"
    if listing.taken_at:
        basis = "as --now says" if is_given else "the clock, since it came through a pipe"
        return f'a snapshot, which shows no loops; "now" is {_moment(listing.time)}, {basis}'
    if listing.is_timeless:
        return "a snapshot whose objects hold no times, so it shows no loops and nothing that takes time"
    return (
        f'a snapshot, which shows no loops; "now" is the newest time in it, {_moment(listing.time)}. '
        "If it was taken later, pass --now TIME or --now now"
    )


def _moment(seconds: float) -> str:
    return format_time(seconds)[:19] + "Z"


def _objects(file: TextFile, line: int, content: Any, implied: Json | None = None) -> Iterator[tuple[Any, Json]]:
    if isinstance(content, list):
        for entry in content:
            yield from _objects(file, line, entry, implied)
    elif not isinstance(content, dict):
        raise file.error(line, "this document is, or lists, something other than a Kubernetes object")
    elif _is_watch_event(content):
        if content["type"] in OBJECT_EVENTS:
            yield from ((content["type"], obj) for _, obj in _objects(file, line, content["object"]))
    elif _is_status(content):
        raise file.error(line, f"the API server answered with a Status ({content.get('code')}), not with objects")
    elif _is_list(content):
        # The API server leaves the kind out of the items of a built-in list.
        kind = text(content.get("kind")).removesuffix("List")
        implied = {"apiVersion": content.get("apiVersion"), "kind": kind} if kind else None
        yield from _objects(file, line, content["items"] or [], implied)
    else:
        yield None, implied | content if implied else content


def _is_watch_event(content: Json) -> bool:
    return isinstance(content.get("object"), dict) and "type" in content and "metadata" not in content


def _is_list(content: Json) -> bool:
    return "items" in content and not dig(content, "metadata", "name")


def _is_status(content: Json) -> bool:
    return content.get("kind") == "Status" and content.get("apiVersion") == "v1"
