"""How many lines of an operator's log are read in a second: by the parser alone, and by `check` with every rule."""

import gzip
import re
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.measuring import CHECK, ROOT, Figures, seconds_to_run
from collectors.logs.config import LogsConfig
from collectors.logs.parser import LogParser
from collectors.redaction import Redactor

# A capture of each real test operator, and how the names of its objects begin.
_LOGS = {"controller-runtime": ("go-json", b"worker-"), "JOSDK": ("josdk-5.1.1-workflow", b"tokenissuer-")}
_TIME = re.compile(rb"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(,\d+)?")
_LINES_A_SECOND, _COPIES = 1000, 50


def logs(folder: Path, scale: float) -> Figures:
    count, log = int(500_000 * scale), folder / "operator.log"
    for name, (capture, stem) in _LOGS.items():
        with log.open("wb") as file:
            file.writelines(_at_storm_pace(_repeated(capture, stem), count))
        yield f"500,000 lines of {name}: parsed", f"{count / _seconds_to_parse(log):,.0f} lines/s"
        yield f"500,000 lines of {name}: through `check`", f"{count / seconds_to_run(*CHECK, log):,.0f} lines/s"


def _repeated(capture: str, stem: bytes) -> Iterator[bytes]:
    """The start-up once, and then the reconciles without end, for one set of objects after another."""
    lines = gzip.decompress((ROOT / f"tests/captured/{capture}.log.gz").read_bytes()).splitlines(keepends=True)
    first, *_, last = (position for position, line in enumerate(lines) if stem in line)
    yield from lines[:first]
    for n in range(1 << 30):
        for line in lines[first : last + 1]:
            yield line.replace(stem, b"%s%d-" % (stem, n % _COPIES)).replace(b'ID":"', b'ID":"%d-' % n)


def _at_storm_pace(lines: Iterator[bytes], count: int) -> Iterator[bytes]:
    start = datetime.fromisoformat("2026-01-31T10:00")
    for n, line in zip(range(count), lines, strict=False):
        if old := _TIME.search(line):
            moment = start + timedelta(seconds=n / _LINES_A_SECOND)
            new = moment.isoformat(old[1].decode(), "milliseconds" if old[2] else "seconds").replace(".", ",")
            line = line.replace(old[0], new.encode(), 1)
        yield line


def _seconds_to_parse(log: Path) -> float:
    parser, started = LogParser(LogsConfig(), Redactor(b"key")), time.perf_counter()
    with log.open() as lines:
        for line in lines:
            parser.feed(line)
    return time.perf_counter() - started
