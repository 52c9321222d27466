"""Keeps every graph current, reading again only those that a change touched."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

from msgspec.json import encode

from diagnosis.changes import Change
from diagnosis.context import Context
from diagnosis.findings import Fault
from diagnosis.inventory import Tracked
from diagnosis.objects import GroupKind, Json, ObjectKey
from diagnosis.observations.base import Observation
from diagnosis.observations.cluster import Synced, WatchEnded, WatchLost
from diagnosis.records import WorkflowState
from diagnosis.rule import Rule
from diagnosis.workflows.analysis import Blockage, find_blockages, settle_waiting
from diagnosis.workflows.dialect import Dialect
from diagnosis.workflows.graph import EarlyRun, Graph, Node, NodeId
from diagnosis.workflows.shapes import graph_json
from diagnosis.workflows.timeline import Timeline, follow
from diagnosis.workflows.view import View

_NODES_A_SECOND = 250  # a larger graph is read less often than once a second
_EARLY_RUNS_SHOWN = 20
_SERIES_KEPT = 10_000


class Place(NamedTuple):
    """A graph's identity."""

    dialect: Dialect
    subject: ObjectKey

    @property
    def id(self) -> str:
        return sha256("\0".join((self.dialect.name, *self.subject)).encode()).hexdigest()[:16]

    def path_of(self, node: Node) -> str:
        """The node's id as it is in every run of a series: Argo begins it with the name of the run."""
        return str(node.id).removeprefix(self.subject.name) if self.dialect.prefixes_ids else str(node.id)


@dataclass(slots=True)
class Reading:
    """What is kept of a graph. Its nodes are not, unless they are blocked."""

    looked_at: tuple[ObjectKey, ...] = ()
    timelines: dict[NodeId, Timeline] = field(default_factory=dict)
    blockages: Sequence[Blockage] = ()
    early_runs: Sequence[EarlyRun] = ()
    series: str = ""
    finished: float | None = None
    declaration: str = ""
    digest: int | None = None  # of what was last sent
    rests_until: float = 0.0
    expires: float = math.inf


class Breach(NamedTuple):
    place: Place
    series: str
    run: EarlyRun
    declaration: str = ""
    is_hunch: bool = False


class Atlas(Rule):
    """Runs before the workflow rules, which take what it found since the last assessment."""

    minds_clocks = False

    def __init__(self, context: Context, dialects: Sequence[Dialect]) -> None:
        super().__init__(context)
        self.dialects = dialects
        self.readings: dict[Place, Reading] = {}
        self.reblocked: set[Place] = set()  # graphs whose blockages have to be looked at again
        self.breaches: list[Breach] = []
        self.last_success: dict[str, float] = {}  # when the latest good run began, for the most recent series
        self._touched: dict[ObjectKey, Tracked] = {}
        self._changed_at: dict[ObjectKey, float] = {}
        self._dirty: dict[Place, None] = {}
        self._readers: dict[ObjectKey, set[Place]] = {}
        self._keys_read: defaultdict[GroupKind, set[ObjectKey]] = defaultdict(set)
        self._unlisted: defaultdict[GroupKind, set[Place]] = defaultdict(set)
        self._expiries: list[tuple[float, str, ObjectKey]] = []

    def on_change(self, change: Change) -> None:
        if not change.only_times:
            self._touched[change.key] = change.tracked
            if change.key in self._changed_at:
                self._changed_at[change.key] = change.time

    def on_observation(self, observation: Observation) -> None:
        if isinstance(observation, (Synced, WatchLost, WatchEnded)):
            self._mark(self._unlisted.pop(observation.kind, ()))
            for key in self._keys_read.get(observation.kind, ()):
                self._mark(self._readers[key])

    def touch(self, place: Place) -> None:
        self._dirty[place] = None

    def view(self, now: float) -> View:
        """For a look that is not followed up."""
        return View(self.context, now, {})

    def is_node(self, key: ObjectKey) -> bool:
        return key in self._readers

    def report(self, breach: Breach) -> None:
        """Take a breach of order that no single reading shows."""
        self.breaches.append(breach)
        reading = self.readings.setdefault(breach.place, Reading())
        reading.early_runs = [*reading.early_runs[1 - _EARLY_RUNS_SHOWN :], breach.run]
        self.touch(breach.place)

    def assess(self, now: float) -> Iterable[Fault]:
        self._expire(now)
        self._route_changes()
        dirty, self._dirty = self._dirty, {}
        try:
            while dirty:
                place, _ = dirty.popitem()
                reading = self.readings.get(place)
                if reading and now < reading.rests_until and not self.context.ending:
                    self.touch(place)
                else:
                    self._read(place, reading or Reading(), now)
        finally:  # a graph that cannot be read must not take the others with it
            self._dirty |= dirty
        return ()

    def _mark(self, places: Iterable[Place]) -> None:
        self._dirty.update(dict.fromkeys(places))

    def _expire(self, now: float) -> None:
        while self._expiries and self._expiries[0][0] <= now:
            moment, name, subject = heapq.heappop(self._expiries)
            place = Place(next(dialect for dialect in self.dialects if dialect.name == name), subject)
            if (reading := self.readings.get(place)) and reading.expires == moment:
                reading.expires = math.inf
                self.touch(place)

    def _route_changes(self) -> None:
        touched, self._touched = self._touched, {}
        for key, tracked in touched.items():
            for each in (key, *(owner.key for owner in self.context.inventory.owners(tracked))):
                if each in self._readers:
                    self._mark(self._readers[each])
            for dialect in self.dialects:
                if subject := dialect.subject(tracked):
                    self.touch(Place(dialect, subject))

    def _read(self, place: Place, reading: Reading, now: float) -> None:
        view = View(self.context, now, self._changed_at)
        windows = place.dialect.watched_through(place.subject)
        if place.dialect.needs_watch and reading.digest is None and not any(map(view.watching, windows)):
            for key in windows:  # the first list is still under way
                self._unlisted[key.group_kind].add(place)
            return
        graph = place.dialect.read(place.subject, view)
        looked_at = reading.looked_at
        self._index(place, reading, view.looked_at if graph else set())
        for key in (*looked_at, *view.looked_at):
            if key not in self._readers:
                self._changed_at.pop(key, None)
        if reading.blockages:
            self.reblocked.add(place)
        if graph is None:
            self._drop(place, looked_at, now)
            return
        self.readings[place] = reading
        reading.rests_until = now + len(graph.nodes) // _NODES_A_SECOND
        if view.expires < reading.expires:
            reading.expires = view.expires
            heapq.heappush(self._expiries, (view.expires, place.dialect.name, place.subject))
        self._analyse(place, reading, graph, view)

    def _analyse(self, place: Place, reading: Reading, graph: Graph, view: View) -> None:
        if place.dialect.needs_watch:
            _hide_unwatched(graph, place.subject, view)
        holds = settle_waiting(graph)
        reading.timelines = follow(graph, reading.timelines, view.now, self._edited)
        blockages = find_blockages(graph, holds)
        out_of_sight = [each for each in reading.blockages if _is_hidden(each, graph, view)]
        reading.blockages = (*blockages, *out_of_sight)
        reading.series, reading.finished, reading.declaration = graph.series, graph.finished, graph.declaration
        if reading.blockages:
            self.reblocked.add(place)
        if graph.succeeded and graph.started:
            self.last_success[graph.series] = max(graph.started, self.last_success.pop(graph.series, 0.0))
            if len(self.last_success) > _SERIES_KEPT:
                del self.last_success[next(iter(self.last_success))]
        if graph.early_runs:
            known = {(run.node.id, run.parent.id) for run in reading.early_runs}
            fresh = [run for run in graph.early_runs if (run.node.id, run.parent.id) not in known]
            self.breaches += [Breach(place, graph.series, run) for run in fresh]
            reading.early_runs = [*reading.early_runs, *fresh]
        shaped = {"id": place.id} | graph_json(
            self.context,
            place.dialect.name,
            place.subject,
            graph,
            holds,
            blockages,
            reading.timelines,
            reading.early_runs,
        )
        digest = hash(encode(shaped))
        if digest != reading.digest:
            reading.digest = digest
            self._send(place, view.now, shaped)

    def _drop(self, place: Place, looked_at: Iterable[ObjectKey], now: float) -> None:
        if self.readings.pop(place, None):
            self._send(place, now, None)
            for key in looked_at:  # what was part of this graph may now head its own
                if tracked := self.context.inventory.get(key):
                    self._touched[key] = tracked

    def _send(self, place: Place, now: float, shaped: Json | None) -> None:
        dialect, subject = place
        state = WorkflowState(
            time=now,
            id=place.id,
            dialect=dialect.name,
            name=subject.name or subject.namespace,
            namespace=subject.namespace,
            state=shaped["state"] if shaped else "unknown",
            graph=shaped,
        )
        self.context.emit(state)

    def _index(self, place: Place, reading: Reading, looked_at: set[ObjectKey]) -> None:
        for key in set(reading.looked_at) - looked_at:
            self._readers[key].discard(place)
            if not self._readers[key]:
                del self._readers[key]
                self._keys_read[key.group_kind].discard(key)
        for key in looked_at.difference(reading.looked_at):
            self._readers.setdefault(key, set()).add(place)
            self._keys_read[key.group_kind].add(key)
        reading.looked_at = tuple(looked_at)

    def _edited(self, node: Node) -> float:
        tracked = self.context.inventory.get(node.key) if node.key else None
        return tracked.since.edited if tracked and tracked.since.edited > tracked.since.first_seen else 0.0


def _hide_unwatched(graph: Graph, subject: ObjectKey, view: View) -> None:
    for node in graph.nodes.values():
        if node.state != "unknown" and not view.watching(node.key or subject):
            node.state, node.message, node.gated = "unknown", "Its watch is interrupted", False


def _is_hidden(blockage: Blockage, graph: Graph, view: View) -> bool:
    """Such a blockage is kept, as the end of a test run often takes the API server with it."""
    root = graph.nodes.get(blockage.root.id)
    return root is not None and root.state == "unknown" and not (root.key and view.watching(root.key))
