"""`loopscope check` on recordings and logs, and the time to start."""

import gzip
import re
import statistics
import sys
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks import storm
from benchmarks.measuring import Figures, seconds_to_run
from benchmarks.stand_in import StandIn
from diagnosis.times import format_time
from tests.support.loopscope import Loopscope

_ROOT = Path(__file__).parent.parent
_CHECK = (sys.executable, "-m", "loopscope", "check")
_DECODE = "import orjson, sys\nfor line in open(sys.argv[1], 'rb'): orjson.loads(line)"
_LOGS = {"controller-runtime": "go-json.log.gz", "JOSDK": "josdk-5.1.1-workflow.log.gz"}
_TIME = re.compile(rb"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)")
_OBJECTS, _RATE, _RUNS = 150, 135, 3


def check(folder: Path, scale: float) -> Figures:
    events, recording = int(100_000 * scale), folder / "storm.jsonl"
    templates = [storm.template("Exchange", number) for number in range(_OBJECTS)]
    with recording.open("wb") as file:
        for n in range(events):
            now = 1.8e9 + n / _RATE
            stamp, event = storm.stamp(now).encode(), b"MODIFIED" if n >= _OBJECTS else b"ADDED"
            obj = templates[n % _OBJECTS] % (stamp, n + 1, stamp)
            file.write(b'{"time":"%s","type":"%s","object":%s}\n' % (format_time(now).encode(), event, obj))
    runs = [
        (seconds_to_run(*_CHECK, recording), seconds_to_run(sys.executable, "-c", _DECODE, recording))
        for _ in range(_RUNS)
    ]
    ours, decoding = map(statistics.median, zip(*runs, strict=True))
    yield (
        "`check` on 100,000 events, beside orjson alone",
        f"{ours / decoding:.1f} times ({ours:.2f} s, {decoding:.2f} s)",
    )


def logs(folder: Path, scale: float) -> Figures:
    for name, sample in _LOGS.items():
        lines, log = gzip.decompress((_ROOT / "tests/captured" / sample).read_bytes()), folder / "operator.log"
        repeats = max(1, int(200_000 * scale) // lines.count(b"\n"))
        log.write_bytes(b"".join(_in_succession(lines, repeats)))
        count = repeats * lines.count(b"\n")
        yield f"`check` on 200,000 lines of {name}", f"{count / seconds_to_run(*_CHECK, log):,.0f} lines/s"


def _in_succession(log: bytes, repeats: int) -> Iterator[bytes]:
    """Each repeat begins after the one before. If time went back, the rules would never be assessed again."""
    parts = _TIME.split(log)
    stamps = parts[1::2]
    times = {stamp: datetime.fromisoformat(stamp.decode()) for stamp in stamps}
    length = max(times.values()) - min(times.values()) + timedelta(seconds=1)
    for n in range(repeats):
        later = {stamp: (at + n * length).isoformat(chr(stamp[10])).encode() for stamp, at in times.items()}
        parts[1::2] = [later[stamp] for stamp in stamps]
        yield b"".join(parts)


def start(folder: Path, scale: float) -> Figures:
    small = _ROOT / "tests/cases/duplicate-from-stale-cache/watch.jsonl.gz"
    yield "`check` on a small file", f"{statistics.median(seconds_to_run(*_CHECK, small) for _ in range(_RUNS)):.2f} s"
    with StandIn(folder, kinds=int(400 * scale), objects=int(50_000 * scale)) as cluster:
        started = time.perf_counter()
        with Loopscope(folder, "serve", "--kubeconfig", cluster.kubeconfig) as app:
            app.http.get("/").raise_for_status()
            yield "`serve` to first page, with a new database", f"{time.perf_counter() - started:.1f} s"
