"""Opens a file as lines of text, however it was compressed or saved."""

import copy
import gzip
import io
import json
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

from collectors.files.read_ahead import ReadAhead

T = TypeVar("T")

MAX_LINE_LENGTH = 64 << 20
MAX_DOCUMENT_SIZE = 256 << 20
MAX_DEPTH = 200
LARGE_DOCUMENT = 1 << 20  # past this, a document is measured before any more of it is parsed

_HEAD = 64 << 10
_BATCH_ITEMS, _BATCH_CHARACTERS = 64, 32 << 10  # decoded, a batch still fits in a CPU's cache
_BUFFER = 256 << 10


class BadFile(Exception):
    """One line that names the file, the place and the cause. It never quotes the file, which may hold secrets."""


class TextFile:
    """`head` is the start of the text, to tell its format by. `lines` goes through all of it, once."""

    def __init__(self, path: Path) -> None:
        is_stdin = str(path) == "-"
        self.name = "standard input" if is_stdin else str(path)
        self.notes: list[str] = []  # what the reader of a report should know about this file
        self.cut_off = False  # the compressed stream ended early
        self._characters = 0  # read so far
        self.first_line = 1  # of a part, within the file
        try:
            self._raw = io.FileIO(sys.stdin.fileno() if is_stdin else path, closefd=not is_stdin)
            status = os.fstat(self._raw.fileno())
            self.is_pipe = not self._raw.seekable()
            self.size, self.written_at = 0 if self.is_pipe else status.st_size, status.st_mtime
            self._text = _as_text(io.BufferedReader(self._raw, _BUFFER))
        except (OSError, EOFError, zlib.error) as error:
            raise self.error(None, _unreadable(error)) from None
        self.ahead = ReadAhead(self._text, MAX_LINE_LENGTH)
        self._read_head(self._read_lines())

    def part(self, lines: list[str], first_line: int) -> "TextFile":
        """Some of the file's lines as a file of their own, with the same name and notes."""
        part = copy.copy(self)
        part.first_line = first_line
        part._read_head(iter(lines))
        return part

    def _read_head(self, lines: Iterator[str]) -> None:
        self._rest = lines
        self._head: list[str] = []
        length = 0
        for line in self._rest:
            self._head.append(line)
            if (length := length + len(line)) >= _HEAD:
                break
        self.head = "".join(self._head)

    @property
    def position(self) -> int:
        """How many of `size` bytes have been read."""
        return self._raw.tell() if self.size else 0

    def lines(self) -> Iterator[str]:
        return chain(self._head, self._rest)

    def in_batches(self, items: Iterable[T]) -> Iterator[T]:
        """Makes several before it yields any: a tenth quicker, as each stage's code stays in the CPU's cache."""
        batch: list[T] = []
        try:
            full_at = self._characters + _BATCH_CHARACTERS
            for item in items:
                batch.append(item)
                if self._characters >= full_at or len(batch) == _BATCH_ITEMS:
                    yield from batch
                    batch, full_at = [], self._characters + _BATCH_CHARACTERS
        except BadFile:
            yield from batch
            raise
        yield from batch

    def close(self) -> None:
        self._raw.close()

    def error(self, line: int | None, cause: str) -> BadFile:
        return BadFile(f"{self.name}:{line + self.first_line - 1}: {cause}" if line else f"{self.name}: {cause}")

    def note(self, message: str) -> None:
        if (note := f"{self.name}: {message}") not in self.notes:
            self.notes.append(note)

    def note_cut(self, line: int) -> None:
        if not self.cut_off:
            self.note(f"cut off at line {line + self.first_line - 1}; it was read up to there")
        self.cut_off = True

    def _read_lines(self) -> Iterator[str]:
        text, number = self.ahead, 1
        try:
            while line := text.readline(MAX_LINE_LENGTH):
                if len(line) == MAX_LINE_LENGTH:
                    raise self.error(number, f"the line is longer than the limit of {MAX_LINE_LENGTH >> 20} MiB")
                self._characters += len(line)
                yield line
                number += 1
        except (EOFError, UnicodeError) as error:
            if isinstance(error, UnicodeError) and self._text.buffer.read(1):
                raise self.error(number, f"not valid {self._text.encoding.upper()} text") from None
            self.note_cut(number)
        except (OSError, zlib.error) as error:
            raise self.error(number, _unreadable(error)) from None


def _as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    binary = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(b"\x1f\x8b") else stream
    # Stray bytes are kept as surrogates, so that a log can pass over them and a parser can say where they are.
    return io.TextIOWrapper(binary, json.detect_encoding(binary.peek(4)[:4]), errors="surrogateescape")


def _unreadable(error: Exception) -> str:
    return getattr(error, "strerror", None) or "the gzip data is damaged"
