"""Turns the lines of one operator's log into observations."""

from __future__ import annotations

import re
import time
from typing import TYPE_CHECKING

from collectors.logs.clock import LogClock
from collectors.logs.dialects.controller_runtime import ControllerRuntime
from collectors.logs.dialects.josdk import Josdk
from collectors.logs.dialects.kopf import Kopf
from collectors.logs.dialects.plain import Plain
from collectors.logs.entry import Entry
from collectors.logs.inference import Inference
from collectors.logs.layouts import finish_entry, read_entry
from collectors.logs.passes import Passes
from collectors.redaction import Redactor
from diagnosis.observations.base import Observation

if TYPE_CHECKING:
    from collectors.logs.config import LogsConfig

_DIALECTS = (ControllerRuntime, Josdk, Kopf, Plain)
# What `kubectl logs --prefix --timestamps` and container runtimes put before a line.
_CONTAINER_PREFIX = re.compile(
    r"(?:\[pod/[^\]\s]+\] )?"
    r"(?:(\d{4}-\d\d-\d\dT[\d:]{8}(?:\.\d{9}|(?=\S* std(?:out|err) [FP] )[.\d]*)(?:Z|[+-][\d:]{5}))"
    r"(?: std(?:out|err) ([FP]))?(?: |$))?"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME = re.compile(r"\s+(?:at |\.\.\. \d+ |File \")")
# kopf's plain format, and java.util.logging, whose header is on the line before.
_BARE_MESSAGE = re.compile(r"(?=\[[^\]\s]+\] (?:Handler|Timer|Daemon) ')|INFO: ")
_LONGEST_LINE = 1 << 20
_LONGEST_TRACE_LINE = 32 << 10
_MOST_TRACE_LINES = 300
_TRACE_PATIENCE = 0.5


class LogParser:
    def __init__(self, config: LogsConfig | None, redactor: Redactor, written_at: float | None = None) -> None:
        """`written_at`, by default now, supplies the year or the date to lines that have none."""
        self.recognised = 0
        self._clock = LogClock(config.timezone if config else "UTC", written_at or time.time())
        self._passes = Passes(redactor)
        self._inference = Inference(self._passes, config.patterns if config else [])
        self._dialects = [dialect(self._passes, self._inference) for dialect in _DIALECTS]
        self._pending: Entry | None = None  # waits for the lines of its stack trace
        self._fragment = ""

    @property
    def advice(self) -> str:
        """The setting that would show reconciles, when the log's level hides them."""
        return " ".join(filter(None, (dialect.advice for dialect in self._dialects)))

    def feed(self, line: str, arrived: float | None = None) -> list[Observation]:
        """Observations are stamped with `arrived` when the log is live, and else with the log's own times."""
        line = line[:_LONGEST_LINE].rstrip("\r\n")
        container_time = None
        if line[:1] != "{" and (prefix := _CONTAINER_PREFIX.match(line)) and prefix.end():
            line, self._fragment = self._fragment + line[prefix.end() :], ""
            if prefix[2] == "P":
                self._fragment = line[:_LONGEST_LINE]
                return []
            container_time = prefix[1]
        if "\x1b" in line:
            line = _COLOUR.sub("", line)
        entry = read_entry(line, self._clock) or self._without_header(line)
        if entry is None:
            return []
        if container_time:
            entry.time = self._clock.read(container_time)
        entry.at = arrived or entry.time or self._clock.latest
        if self._pending:
            self._interpret_pending()
        if entry.trace == []:
            self._pending = entry
        else:
            self._interpret(entry)
        return self._take() if self._passes.output else []

    def expire(self, now: float) -> list[Observation]:
        """What a live log has left unfinished for long enough. Call it now and then while no line comes."""
        if self._pending and now - self._pending.at > _TRACE_PATIENCE:
            self._interpret_pending()
        if not self._pending:
            self._passes.finish_silent(now)
        return self._take()

    def flush(self) -> list[Observation]:
        """All that is left at the end of the log."""
        self._interpret_pending()
        self._passes.finish_all()
        return self._take()

    def _without_header(self, line: str) -> Entry | None:
        if bare := _BARE_MESSAGE.match(line):
            return Entry(line[bare.end() :], trace=[])
        trace = self._pending.trace if self._pending else None
        if trace is not None and _FRAME.match(line):
            return None
        entry = Entry(line)
        if trace is None or self._inference.meaning(entry):
            return entry
        if len(trace) < _MOST_TRACE_LINES:
            trace.append(line[:_LONGEST_TRACE_LINE])
        return None

    def _interpret_pending(self) -> None:
        if entry := self._pending:
            self._pending = None
            finish_entry(entry)
            self._interpret(entry)

    def _interpret(self, entry: Entry) -> None:
        self._passes.finish_silent(entry.at)
        for dialect in self._dialects:
            if dialect.read(entry):
                self.recognised += 1
                return

    def _take(self) -> list[Observation]:
        taken, self._passes.output = self._passes.output, []
        return taken
