"""Carries one log from the thread that reads it to the loop that parses it, and reports how it is doing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, Protocol, TypeAlias

from collectors.inbox import Inbox
from diagnosis.observations.base import Observation, SourceStatus

State: TypeAlias = Literal["starting", "ok", "failing", "forbidden", "removed"]

_LONGEST_LINE = 8 << 20  # an audit event can hold an object twice
_LINES_TO_JUDGE_BY = 200


class Reader(Protocol):
    recognised: int

    @property
    def advice(self) -> str: ...

    def feed(self, line: str, arrived: float) -> list[Observation]: ...

    def expire(self, now: float) -> list[Observation]: ...

    def flush(self) -> list[Observation]: ...


class Lines:
    """Cuts a stream of bytes at line ends."""

    def __init__(self) -> None:
        self.rest = b""

    def complete(self, chunk: bytes) -> bytes:
        """The lines that this chunk completes."""
        whole, end, rest = chunk.rpartition(b"\n")
        if not end:
            self.rest += chunk[: _LONGEST_LINE - len(self.rest)]
            return b""
        whole, self.rest = self.rest + whole + end, rest
        return whole


class Feed:
    """Its methods only queue work: the reader runs on the loop's thread, as does all that touches its status."""

    def __init__(self, source: Literal["logs", "audit"], name: str, reader: Reader, inbox: Inbox) -> None:
        self._source, self._name, self._reader, self._inbox = source, name, reader, inbox
        self._lines = 0
        self._condition: tuple[State, str, str] = ("starting", "", "")
        self._reported: tuple[State, str, str] | None = None

    @property
    def is_foreign(self) -> bool:
        """Many lines have come, and none that says anything about reconciles."""
        return self._lines >= _LINES_TO_JUDGE_BY and not self._reader.recognised

    def write(self, lines: bytes) -> None:
        if lines:
            self._inbox.put(partial(self._read, lines), len(lines))

    def introduce(self, beginning: bytes) -> None:
        """An operator names its controllers and their kinds when it starts, which may be long before we did."""
        self._inbox.put(partial(self._read_beginning, beginning), len(beginning))

    def report(self, state: State, detail: str = "", advice: str = "") -> None:
        def note(arrived: float) -> Iterator[Observation]:
            self._condition = (state, detail, advice)
            return self._status(arrived)

        self._inbox.put(note)

    def finish(self) -> None:
        self._inbox.put(lambda _: self._reader.flush())

    def expire(self, now: float) -> Iterator[Observation]:
        """For the loop's thread."""
        yield from self._reader.expire(now)
        yield from self._status(now)

    def _read(self, lines: bytes, arrived: float) -> Iterator[Observation]:
        for line in lines.decode("utf-8-sig", "replace").removesuffix("\n").split("\n"):
            self._lines += 1
            yield from self._reader.feed(line, arrived)

    def _read_beginning(self, beginning: bytes, arrived: float) -> list[Observation]:
        for line in beginning.decode(errors="replace").split("\n")[:-1]:
            if "Starting " in line:
                self._reader.feed(line, arrived)
        self._reader.flush()
        return []

    def _status(self, now: float) -> Iterator[Observation]:
        state, detail, advice = self._condition
        if state == "ok" and self.is_foreign:
            detail, advice = _FOREIGN[self._source]
        elif state == "ok" and self._reader.advice:
            detail, advice = "its log level hides reconciles", self._reader.advice
        if (state, detail, advice) != self._reported:
            self._reported = (state, detail, advice)
            yield SourceStatus(now, self._source, self._name, state, detail, advice)


OpenFeed: TypeAlias = Callable[[str], Feed]

_FOREIGN = {
    "logs": ("no line of a known framework", "Describe the operator's own lines in logs.patterns."),
    "audit": ("no line is an audit event", "Run the API server with --audit-log-format=json."),
}
