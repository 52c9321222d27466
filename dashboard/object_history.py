"""The tabs of an object's page: its changes, its versions, its YAML at any time, and its activity."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from django.http import HttpRequest

from dashboard import diffs
from dashboard.live_page import parameter
from dashboard.time_range import Window, time_parameter
from diagnosis.kube.diff import Delta
from diagnosis.kube.objects import dig, mapping
from diagnosis.kube.paths import format_path
from history import queries
from history.queries import ChangeGroup, Version

_MOST_FIELDS, _MOST_LINES = 200, 2000
_FIELDS_SHOWN_OPEN = 4
_CHANGE_ROWS, _ALL_CHANGE_ROWS = 15, 200
_RECENT_VERSIONS = 40
_MOST_TRANSITIONS = 6  # a group with more distinct ones is a changing value, and stays one row
_SET_ON_CREATION = (("metadata", "uid"), ("metadata", "creationTimestamp"))


@dataclass(frozen=True)
class Difference:
    fields: list[diffs.FieldDiff]
    left_out: int

    @property
    def shown(self) -> list[diffs.FieldDiff]:
        return self.fields[:_FIELDS_SHOWN_OPEN]

    @property
    def folded(self) -> list[diffs.FieldDiff]:
        return self.fields[_FIELDS_SHOWN_OPEN:]


class ChangeRow(NamedTuple):
    group: ChangeGroup
    difference: Difference | None
    reversal: Difference | None  # of a group that goes back and forth too often to be split


@dataclass(frozen=True)
class HistoryTabs:
    """Each tab's method returns the context of its template, `object/NAME.html`."""

    request: HttpRequest
    object_id: int
    window: Window
    causes: list[str]  # the fields that findings name

    LABELS: ClassVar = {
        "changes": "Changes",
        "versions": "Versions",
        "yaml": "YAML",
        "activity": "Reconciles and Events",
    }

    def context(self) -> dict[str, Any]:
        tab = name if (name := self.request.GET.get("tab")) in self.LABELS else "changes"
        read: Callable[[], dict[str, Any]] = getattr(self, tab)
        return {"tab": tab, "tabs": self.LABELS} | read()

    def changes(self) -> dict[str, Any]:
        most = _ALL_CHANGE_ROWS if parameter(self.request, "rows") == "all" else _CHANGE_ROWS
        groups = queries.grouped_changes(self.object_id, self.window.span, limit=most + 1)
        recent = queries.revisions(self.object_id, self.window.span, limit=_RECENT_VERSIONS).items
        rows = [row for group in groups[:most] for row in self._rows_of(group, recent)]
        rows.sort(key=lambda row: -row.group.last_at)
        return {"changes": rows, "has_older": len(groups) > most, "shows_all": most == _ALL_CHANGE_ROWS}

    def versions(self) -> dict[str, Any]:
        request, object_id = self.request, self.object_id
        page = queries.revisions(object_id, self.window.span, cursor=parameter(request, "cursor"), limit=15)
        new, against = queries.version_at(object_id, time_parameter(request, "at")), time_parameter(request, "against")
        old = queries.version_at(object_id, against or new.time - 1e-6) if new else None
        context: dict[str, Any] = {"page": page, "new": new, "old": old}
        if not (new and old) or (new.event == "deleted" and not against):
            return context
        if old.object.get("apiVersion") != new.object.get("apiVersion"):
            return context | {"is_converted": True}
        is_recreated = dig(old.object, "metadata", "uid") != dig(new.object, "metadata", "uid")
        deltas = [delta for delta in new.deltas_from(old) if delta.path not in _SET_ON_CREATION]
        return context | {"difference": self._difference(deltas), "is_recreated": is_recreated}

    def yaml(self) -> dict[str, Any]:
        at = time_parameter(self.request, "at")
        if not (version := queries.version_at(self.object_id, at)):
            return {"at": at}
        if is_gone(version, at):
            return {"at": at, "deletion": version}
        metadata = {
            key: value for key, value in mapping(version.object.get("metadata")).items() if key != "managedFields"
        }
        lines = diffs.to_yaml(version.object | {"metadata": metadata}).split("\n")
        return {"at": at, "version": version, "lines": lines[:_MOST_LINES], "more": max(0, len(lines) - _MOST_LINES)}

    def activity(self) -> dict[str, Any]:
        what, cursor = parameter(self.request, "what"), parameter(self.request, "cursor")
        page = queries.activities(self.object_id, self.window.span, what=what, cursor=cursor, limit=25)
        return {"page": page, "activity_types": ["reconcile", "event", "audit"]}

    def _rows_of(self, group: ChangeGroup, recent: list[Version]) -> Iterator[ChangeRow]:
        """A group holds changes to the same fields, so True to False and False to True have to be told apart here."""
        transitions: defaultdict[str, list[Version]] = defaultdict(list)
        for version in filter(group.includes, recent):
            transitions[_transition(version.deltas)].append(version)
        if sum(map(len, transitions.values())) == group.revisions and len(transitions) <= _MOST_TRANSITIONS:
            for versions in transitions.values():
                latest, first = versions[0], versions[-1]
                part = group._replace(revisions=len(versions), first_at=first.time, last_at=latest.time, latest=latest)
                yield ChangeRow(part, self._difference(latest.deltas), None)
        elif group.latest:
            undone = [Delta(d.op, d.path, d.new, d.old) for d in group.latest.deltas]
            reversal = transitions.get(opposite) if (opposite := _transition(undone)) else None
            yield ChangeRow(
                group, self._difference(group.latest.deltas), self._difference(reversal[0].deltas) if reversal else None
            )
        else:
            yield ChangeRow(group, None, None)

    def _difference(self, deltas: list[Delta]) -> Difference:
        changes = [(delta.op, format_path(delta.path), delta.old, delta.new) for delta in deltas]
        changes.sort(key=lambda change: not diffs.is_cause(change[1], self.causes))
        return Difference(diffs.field_diffs(changes[:_MOST_FIELDS], self.causes), max(0, len(changes) - _MOST_FIELDS))


def is_gone(version: Version, at: float | None) -> bool:
    """Whether the object did not exist at that time. A link to the deletion itself shows its last version."""
    return version.event == "deleted" and at is not None and at > version.time + 0.001


def _transition(deltas: list[Delta]) -> str:
    """Equal for changes between the same values. Timestamps are left out, since they differ every time."""
    return "".join(repr((delta.path, delta.old, delta.new)) for delta in deltas if not delta.moves_a_time())
