"""Feeds observations to the engine, commits its output in batches, and notifies browsers and the alert dispatcher."""

import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from threading import Event
from typing import Literal, Protocol

from msgspec.structs import replace

from dashboard.live import invalidate
from diagnosis.analysis.context import Output
from diagnosis.analysis.thresholds import Profile
from diagnosis.common.text import duration
from diagnosis.config import DiagnosisConfig
from diagnosis.engine import Engine
from diagnosis.findings.model import FindingEvent
from diagnosis.kube.objects import LEASE
from diagnosis.observations.base import Observation
from diagnosis.observations.cluster import FirstListingDone, ObjectSeen, ResumePoint, Wanted
from diagnosis.records import Gap
from diagnosis.store.change import Change
from history.leases import HeldLease
from history.models import Cluster
from history.restore import load_state
from history.writing.writer import Writer

logger = logging.getLogger(__name__)

Origin = Literal["watch", "import", "demo"]

_BATCH_SECONDS = 0.7  # as often as browsers are told: a commit costs as much as a hundred events
_TICK_SECONDS = 0.35
_BATCH_OUTPUTS = 5000
_BATCH_BYTES = 10 << 20
_IDLE_SECONDS = 3.0  # between commits that only say that we are still watching
_FLUSH_SECONDS = 2.0
_CHECKPOINT_SECONDS = 10.0


class Stopped(Exception):
    """A stop was asked for before the pipeline had begun."""


class Source(Protocol):
    def start(self) -> None: ...
    def stop(self) -> None: ...
    def take(self, timeout: float) -> Iterable[Observation]: ...
    def want(self, wanted: Wanted) -> None: ...


class Pipeline:
    """Use it from one thread. After any exception, make another: that one starts from what was committed."""

    def __init__(
        self,
        cluster: str,
        config: DiagnosisConfig | None = None,
        origin: Origin = "watch",
        lease: HeldLease | None = None,
        on_transitions: Callable[[], None] = lambda: None,
        profile: Profile = "default",
    ) -> None:
        self.cluster, _ = Cluster.objects.get_or_create(name=cluster, defaults={"origin": origin})
        self.engine = Engine(cluster, config, profile, for_history=True)
        self._writer = Writer(self.cluster, lease)
        self._on_transitions = on_transitions
        self._pending: list[Output] = []
        self._pending_bytes = 0
        self._began = self._committed_at = self._checkpoint_at = 0.0
        self._downtime: Gap | None = None

    def restore(self, now: float, stop: Event | None = None) -> None:
        """Resume from where the last run on this cluster stopped, if there was one."""

        def still_working() -> None:
            if stop and stop.is_set():
                raise Stopped
            if time.monotonic() - self._committed_at >= _IDLE_SECONDS:
                self._writer.commit([], 0, 0)
                self._committed_at = time.monotonic()

        ahead = (self.cluster.observed_until or now) - now
        if ahead > 1:
            logger.warning(
                "The clock is %s behind the time at which %s was last stored", duration(ahead), self.cluster.name
            )
        self._writer.begin_run(now)
        if saved := load_state(self.cluster, still_working):
            self.engine.restore(saved, now)
            self._began = saved.stopped_at
            for output in self.engine.drain():
                if isinstance(output, Gap) and self.cluster.origin == "watch":
                    # What is written until the kinds have been listed again goes unseen as well.
                    reason = f"the clock was put back by at least {duration(ahead)}" if ahead > 1 else output.reason
                    output = self._downtime = replace(output, end=None, reason=reason)
                self._pending.append(output)

    def feed(self, observations: Iterable[Observation]) -> None:
        observe = self.engine.observe
        for observation in observations:
            observe(observation)
            self._began = self._began or observation.time
            if type(observation) is not ObjectSeen:
                self._writer.add_signal(observation, self.engine.now)
                if self._downtime and type(observation) is FirstListingDone:
                    self._pending.append(replace(self._downtime, end=max(observation.time, self._downtime.start)))
                    self._downtime = None
        outputs = self.engine.drain()
        self._pending += outputs
        self._pending_bytes += sum([each.held_bytes for each in outputs if type(each) is Change])

    def commit(self) -> None:
        now, learnt = self.engine.now, None
        is_due = now - self._checkpoint_at >= _CHECKPOINT_SECONDS or any(map(_is_transition, self._pending))
        if now and is_due and self.cluster.origin == "watch":
            learnt, self._checkpoint_at = self.engine.save(), now
        topics = self._writer.commit(self._pending, self._began, now, learnt)
        self._pending, self._pending_bytes, self._committed_at = [], 0, time.monotonic()
        invalidate(topics)
        if "alerts" in topics:
            self._on_transitions()

    @property
    def is_full(self) -> bool:
        return len(self._pending) >= _BATCH_OUTPUTS or self._pending_bytes >= _BATCH_BYTES

    def run(self, source: Source, stop: Event) -> None:
        """Until `stop` is set. A commit never divides one `take`, so a resume point goes with what it covers."""
        source.want(self.engine.take_wanted())
        source.start()
        try:
            while not stop.is_set():
                self.feed(source.take(max(0.0, min(self._until_due(), _TICK_SECONDS))))
                source.want(self.engine.take_wanted())
                if self.is_full or self._until_due() <= 0:
                    self.commit()
        finally:
            source.stop()
        self._flush(source)

    def _until_due(self) -> float:
        wait = _IDLE_SECONDS if all(map(_is_routine, self._pending)) else _BATCH_SECONDS
        return self._committed_at + wait - time.monotonic()

    def _flush(self, source: Source) -> None:
        """What there is no time for lies after the stored resume points, and within the gap that the next run adds."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        while len(backlog := list(source.take(0))) > 1 and time.monotonic() < deadline:  # more than a tick
            self.feed(backlog)
            self.commit()
        self.finish()

    def finish(self) -> None:
        """Store the findings' latest figures and a checkpoint, and mark the cluster as no longer collected."""
        self.engine.findings.refresh(self.engine.now)
        self.feed([])
        self._checkpoint_at = 0.0
        self.commit()
        self._writer.end_run()
        invalidate({"sources"})


def _is_transition(output: Output) -> bool:
    return type(output) is FindingEvent and output.type != "updated"


def _is_routine(output: Output) -> bool:
    """An idle cluster produces these all the time, and they can wait for a later commit."""
    return type(output) is ResumePoint or (type(output) is Change and output.tracked.kind == LEASE)


def store(
    observations: Iterable[Observation],
    cluster: str,
    config: DiagnosisConfig | None = None,
    origin: Origin = "watch",
    profile: Profile = "default",
) -> None:
    """Diagnose and store a finite stream, which carries on from whatever the cluster already holds."""
    pipeline, stream = Pipeline(cluster, config, origin, profile=profile), iter(observations)
    with suppress(StopIteration):
        first = next(stream)
        pipeline.restore(first.time)
        pipeline.feed([first])
    for observation in stream:
        pipeline.feed([observation])
        if pipeline.is_full:
            pipeline.commit()
    pipeline.commit()
