"""Each node's state over time, which no single reading of a graph can tell."""

from collections.abc import Callable
from dataclasses import dataclass

from diagnosis.workflows.graph import Graph, Node, NodeId, State

_STATES_KEPT = 8
_NOTICED_WITHIN = 30.0  # an older claim is about some earlier state of the object


@dataclass(slots=True)
class Timeline:
    states: list[tuple[float | None, State]]
    failure: tuple[float, str] | None = None  # when it first failed and its latest message, until it gets past that


def follow(
    graph: Graph, earlier: dict[NodeId, Timeline], now: float, edited: Callable[[Node], float]
) -> dict[NodeId, Timeline]:
    """Set every node's `since`, and return the timelines to follow the next reading with."""
    timelines = {}
    for node in graph.nodes.values():
        timeline = timelines[node.id] = earlier.get(node.id) or Timeline([])
        if node.state == "unknown":  # the node may well be as it was, so its timeline goes on
            node.since = None
            continue
        node.since = _since(node, timeline, now)
        if not graph.is_run:
            _bridge_retries(node, timeline, edited)
        if not timeline.states or timeline.states[-1][1] != node.state:
            timeline.states = [*timeline.states[1 - _STATES_KEPT :], (node.since, node.state)]
    return timelines


def _since(node: Node, timeline: Timeline, now: float) -> float | None:
    if not timeline.states:
        # An absence has no date, so those that wait on it have to say since when.
        return None if node.state == "missing" and not node.since else min(node.since or now, now)
    since, state = timeline.states[-1]
    has_stalled = (state, node.state) == ("running", "not-ready")  # which dates from its last progress
    if state == node.state or (has_stalled and node.since):
        return min(max(since or 0.0, node.since or 0.0), now) or None
    return min(node.since, now) if node.since and node.since > max(since or 0.0, now - _NOTICED_WITHIN) else now


def _bridge_retries(node: Node, timeline: Timeline, edited: Callable[[Node], float]) -> None:
    """A controller that retries goes from failed to running and back, and that is one failure."""
    if node.state not in ("failed", "running") or (timeline.failure and edited(node) > timeline.failure[0]):
        timeline.failure = None
    if node.state == "failed":
        node.since = timeline.failure[0] if timeline.failure else node.since
        timeline.failure = node.since or 0.0, node.message
    elif timeline.failure:
        node.since, message = timeline.failure
        node.state, node.message, node.retrying = "failed", f"Retrying after: {message}", True
