"""Reads a recording, and supplies the sync marks that one written by another program lacks."""

from collections.abc import Iterable, Iterator
from typing import Any

from collectors.cluster.events import event_seen
from collectors.files.json_documents import Document
from collectors.files.kubectl import is_event
from collectors.files.text import TextFile
from collectors.redaction import Redactor
from diagnosis.common.times import parse_time
from diagnosis.kube.objects import CRD, GroupKind, Json, dig, text
from diagnosis.observations.base import Blind, Observation
from diagnosis.observations.cluster import ListStarted, ObjectSeen, Synced, WatchEnded, WatchLost
from diagnosis.observations.recording import LINE_TYPES, Header, from_fields

_CLOCK_SLACK = 2.0  # creationTimestamp is cut to the second, and comes from another machine's clock


def is_recording_line(content: Any) -> bool:
    if not isinstance(content, dict) or "time" not in content or "msg" in content or "level" in content:
        return False
    return isinstance(content.get("object"), dict) or text(content.get("type")) in LINE_TYPES


def read_recording(file: TextFile, documents: Iterable[Document], redactor: Redactor) -> Iterator[Observation]:
    marks, last_time = _SyncMarkers(), None
    for document in documents:
        try:
            observation = from_fields(document.content)
        except ValueError as error:
            if dig(document.content, "type") in ("BOOKMARK", "ERROR"):  # what else a raw watch sends
                continue
            raise file.error(document.line, str(error)) from None
        if last_time is None:
            marks.began = observation.time
        if type(observation) is ObjectSeen:
            obj = observation.object
            name = metadata.get("name") if type(metadata := obj.get("metadata")) is dict else None
            if not name or type(name) is not str or type(obj.get("kind")) is not str:
                raise file.error(document.line, "the object needs a kind and a metadata.name")
            if obj["kind"] == "Event" and is_event(obj):
                if observation.event == "DELETED":
                    continue
                observation = event_seen(obj, observation.time, redactor)
            else:
                redactor.redact(obj, document.masked_hash)
                if supplied := marks.before_object(observation):
                    yield from supplied
        else:
            yield from marks.before(observation)
            if type(observation) is Header and last_time is not None and observation.time > last_time:
                yield Blind(observation.time, last_time, "between two recordings")
            redactor.redact_observation(observation)
        last_time = observation.time
        yield observation
    yield from marks.due()


class _SyncMarkers:
    """A kind that the file does not mark itself counts as watched everywhere, from its CRD or its first object."""

    def __init__(self) -> None:
        self.began = 0.0
        self._has_header = False
        self._marked: set[GroupKind] = set()
        self._spellings: set[tuple[str, str]] = set()
        self._waiting: dict[GroupKind, None] = {}  # for the end of the listing that they are part of
        self._listed_at = 0.0

    def before(self, observation: Observation) -> list[Synced]:
        if isinstance(observation, ListStarted | Synced | WatchLost | WatchEnded):
            self._marked.add(observation.kind)
            self._waiting.pop(observation.kind, None)
        self._has_header |= type(observation) is Header
        return self.due()

    def before_object(self, seen: ObjectSeen) -> list[Synced] | None:
        obj = seen.object
        if seen.event == "ADDED" and not self._has_header and self._predates(obj):
            seen.listed = True  # a watch begins by sending what already exists
        if (spelling := (text(obj.get("apiVersion")), kind := obj["kind"])) not in self._spellings:
            self._spellings.add(spelling)
            self._expect(GroupKind.of(obj), seen.time)
        if kind == CRD.kind and not self._has_header:
            self._expect(GroupKind(text(dig(obj, "spec", "group")), text(dig(obj, "spec", "names", "kind"))), seen.time)
        if seen.listed:
            self._listed_at = seen.time
            return None
        return self.due() if self._waiting else None

    def due(self) -> list[Synced]:
        marks = [Synced(self._listed_at, kind) for kind in self._waiting]
        self._waiting.clear()
        return marks

    def _expect(self, kind: GroupKind, time: float) -> None:
        if kind not in self._marked:
            self._marked.add(kind)
            self._waiting[kind], self._listed_at = None, time

    def _predates(self, obj: Json) -> bool:
        created = parse_time(dig(obj, "metadata", "creationTimestamp"))
        return created is not None and created < self.began - _CLOCK_SLACK
