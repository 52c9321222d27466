"""What all observations share."""

from typing import Literal

from msgspec import Struct


class Observation(Struct, tag_field="type", rename="camel", omit_defaults=True, gc=False):
    """A subclass's tag and field names are its form in a recording, so they are never renamed."""

    time: float


class Tick(Observation, tag="TICK"):
    """Time passed, and we were watching."""


class End(Observation, tag="END"):
    """The run is over: whatever can be judged is judged now."""

    clock_unknown: bool = False  # a saved snapshot was taken at `time` or later, so every age is a lower bound


class Blind(Observation, tag="BLIND"):
    """Nothing at all was watched from `since` until now: we were stopped, or the clock jumped."""

    since: float
    reason: str


class SourceStatus(Observation, tag="SOURCE"):
    """How one watch, scrape target or log is doing. Sent on each change, and now and then to refresh `lag`."""

    source: Literal["cluster", "watch", "metrics", "logs", "audit", "engine"]
    name: str
    state: Literal["starting", "ok", "failing", "forbidden", "removed"]
    detail: str = ""
    advice: str = ""  # how to fix it
    lag: float | None = None
    unreadable: bool = False  # a log most of whose lines were not understood
