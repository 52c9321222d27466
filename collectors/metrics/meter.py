"""Turns one target's readings into what each controller did in between, across restarts and counter resets."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite

from collectors.metrics.dialect import COUNTERS
from collectors.metrics.exposition import Reading, split_series
from collectors.metrics.translation import LEADER, START_TIME, Layout, Meaning, Translator
from diagnosis.observations.metrics import MOST_OBJECTS_NAMED, ControllerSample, Origin

_START_JITTER = 1.0  # a process works out its start from the boot time, which is in whole seconds
_PROCESSES_KEPT = 8  # replicas may answer in turn behind one address
_IDLE_SECONDS = 30.0  # a controller that does nothing is reported no more often than this
_VANISHED_KEPT = 10_000


@dataclass(slots=True)
class _Process:
    started: float | None
    read_at: float
    is_new: bool  # we saw it start, so all that it has counted is ours to count
    counters: Reading = field(default_factory=dict)
    owed_errors: Counter[str] = field(default_factory=Counter)
    reported: dict[str, tuple[float, bool]] = field(default_factory=dict)  # when, and whether it was idle then


class Meter:
    def __init__(self, target: str, origin: Origin, translator: Translator, since: float) -> None:
        """What a process had counted before `since` is not ours: its first reading is only a baseline."""
        self._target = target
        self._origin = origin
        self._translator = translator
        self._since = since
        self._meanings: dict[str, tuple[Meaning, ...]] = {}
        self._counters: list[str] = []
        self._start_series: list[str] = []
        self._leases: dict[str, str] = {}
        self._processes: list[_Process] = []  # the one that answered last comes last
        self._closed_at: float | None = None
        self.layouts: list[Layout] = []
        self.leader: bool | None = None

    @property
    def is_operator(self) -> bool:
        return bool(self.layouts or self._leases)

    @property
    def started(self) -> float | None:
        return self._processes[-1].started if self._processes else None

    def note_closed_port(self, time: float) -> None:
        self._closed_at = time

    def read(self, reading: Reading, time: float) -> list[ControllerSample]:
        if reading.keys() != self._meanings.keys():
            self._lay_out(reading)
        if not reading:
            return []
        process, is_baseline = self._process(reading, time)
        increases = {}
        for series in self._counters:
            value, before = reading[series], process.counters.get(series, 0.0)
            if value >= 0:
                increases[series] = 0 if is_baseline else int(value) - (int(before) if value >= before else 0)
                process.counters[series] = value
        # A series that is missing from one answer must not count from zero when it is back.
        if len(process.counters) > len(self._counters) + _VANISHED_KEPT:
            process.counters = {series: reading[series] for series in increases}
        self.leader = any(reading[series] for series in self._leases) if self._leases else None
        elapsed, process.read_at = max(0.0, time - process.read_at), time
        # Until it has counted something, a controller may be known only by part of a metric's name.
        at_work = [
            layout
            for layout in self.layouts
            if "reconciles" in layout.series or any(reading[series] for series, _ in layout.series["active_workers"])
        ]
        samples = (self._sample(layout, reading, increases, process, elapsed) for layout in at_work)
        return [sample for sample in samples if _is_news(sample, process)]

    def _lay_out(self, reading: Reading) -> None:
        known = self._meanings
        self._meanings = {each: known[each] if each in known else self._translator.meanings(each) for each in reading}
        self.layouts = self._translator.layouts(self._meanings.items())
        counters = (series for each in self.layouts for role in COUNTERS for series, _ in each.series.get(role, ()))
        self._counters = list(dict.fromkeys(counters))
        self._start_series = [series for series in reading if series.partition("{")[0] == START_TIME]
        self._leases = {each: split_series(each)[1].get("name", "") for each in reading if each.startswith(LEADER)}

    def _process(self, reading: Reading, time: float) -> tuple[_Process, bool]:
        """The process that gave this reading, and whether the reading is only a baseline."""
        started = reading[self._start_series[0]] if self._start_series else None
        last = self._processes[-1] if self._processes else None
        closed_at, self._closed_at = self._closed_at, None
        for process in reversed(self._processes):
            if self._is_same(process, started, reading) and (started is not None or process is last):
                self._processes.remove(process)
                self._processes.append(process)
                return process, False
        if started is None:
            is_new = last is not None or closed_at is not None
        else:
            is_new = started >= self._since - _START_JITTER or (last is not None and started >= (last.started or 0))
        since = max(last.read_at if last else self._since, closed_at or 0.0)
        if started is not None:
            since = min(max(started, last.read_at if last else self._since), time)
        self._processes = [
            *self._processes[1 - _PROCESSES_KEPT :],
            _Process(started, since if is_new else time, is_new),
        ]
        return self._processes[-1], not is_new

    def _is_same(self, process: _Process, started: float | None, reading: Reading) -> bool:
        if started is not None and process.started is not None and abs(started - process.started) > _START_JITTER:
            return False
        counts = [
            (reading[series], process.counters.get(series))
            for layout in self.layouts
            for series, _ in layout.series.get("reconciles", ())
        ]
        fell = [before is not None and 0 <= now < before for now, before in counts]
        if started is not None and started == process.started:  # one series may be removed and made again
            return not any(fell) or any(0 < (before or 0) <= now for now, before in counts)
        # Some counters appear only with their first count, so a new process has none of the old ones.
        all_gone = started is None and process.counters and process.counters.keys().isdisjoint(reading)
        return not any(fell) and not all_gone

    def _sample(
        self, layout: Layout, reading: Reading, increases: dict[str, int], process: _Process, elapsed: float
    ) -> ControllerSample:
        def counts(role: str) -> Counter[str | float]:
            total: Counter[str | float] = Counter()
            for series, detail in layout.series.get(role, ()):
                total[detail] += increases.get(series, 0)
            return total

        def gauges(role: str) -> list[float]:
            return [max(0.0, reading[series]) for series, _ in layout.series.get(role, ())]

        dialect = layout.dialect
        depth, active, workers, objects = (
            sum(values) if (values := gauges(role)) else None
            for role in ("queue_depth", "active_workers", "max_workers", "object_count")
        )
        results = Counter({str(result): count for result, count in counts("reconciles").items()})
        if unsorted := results.pop("", 0):
            results["success" if dialect.errors else "unknown"] += unsorted
        # Some count a reconcile when it starts and its error when it ends, which may be an answer later.
        owed = process.owed_errors[layout.name] + counts("errors").total()
        failed = min(owed, results["success"])
        process.owed_errors[layout.name] = min(owed - failed, 1 + int(workers or active or 0))
        results.update(success=-failed, error=failed)
        return ControllerSample(
            time=process.read_at,
            target=self._target,
            controller=layout.name,
            framework=dialect.framework or "",
            elapsed=elapsed,
            kind=layout.kind,
            origin=self._origin,
            results=dict(+results),
            shows_polling=dialect.shows_polling,
            durations=_buckets(counts("duration").items()),
            waits=_buckets(counts("wait").items()),
            objects={str(name): n for name, n in counts("per_object").most_common(MOST_OBJECTS_NAMED) if n},
            retries=counts("retries").total() if dialect.retries else None,
            queue_depth=max(0.0, depth - active) if depth and active and dialect.queue_includes_active else depth,
            active_workers=active,
            max_workers=workers,
            longest_running=max(gauges("longest_running"), default=None),
            object_count=objects,
            leader=self.leader,
            lease=next(iter(self._leases.values()), ""),
            restarted=process.is_new and layout.name not in process.reported,
        )


def _is_news(sample: ControllerSample, process: _Process) -> bool:
    """Most controllers are idle most of the time."""
    idle = not (
        sample.results
        or sample.retries
        or sample.durations
        or sample.waits
        or sample.queue_depth
        or sample.active_workers
        or sample.longest_running
    )
    reported_at, was_idle = process.reported.get(sample.controller, (0.0, False))
    if idle and was_idle and sample.time - reported_at < _IDLE_SECONDS:
        return False
    process.reported[sample.controller] = sample.time, idle
    return True


def _buckets(cumulative: Iterable[tuple[str | float, int]]) -> list[tuple[float, int]]:
    """What lies beyond the highest bound is put at that bound, as Prometheus does for a quantile."""
    buckets: defaultdict[float, int] = defaultdict(int)
    below, highest = 0, None
    for bound, count in sorted((float(bound), count) for bound, count in cumulative):
        highest = bound if isfinite(bound) else highest
        if count > below and highest is not None:
            buckets[highest] += count - below
            below = count
    return list(buckets.items())
