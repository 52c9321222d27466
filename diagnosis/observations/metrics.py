"""What an operator's metrics show, already translated from its dialect."""

from diagnosis.objects import GroupKind
from diagnosis.observations.base import Observation


class ControllerSample(Observation, tag="METRICS"):
    """One controller on one target. Counts are increases over the `elapsed` seconds before `time`."""

    target: str
    controller: str
    framework: str
    elapsed: float
    kind: GroupKind | None = None
    results: dict[str, int] = {}
    durations: list[tuple[float, int]] = []  # (upper bound in seconds, count within that bucket alone)
    waits: list[tuple[float, int]] = []
    retries: int | None = None
    queue_depth: float | None = None
    active_workers: float | None = None
    max_workers: float | None = None
    longest_running: float | None = None
    leader: bool | None = None
    restarted: bool = False
