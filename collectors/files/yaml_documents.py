"""Reads YAML documents as the JSON that they stand for.

They are built from the parser's events. A loader would turn timestamps into dates and `12:30` into a number, and
would meet deep nesting and multiplying aliases only after they had done their harm.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
import yaml

from collectors.files.json_documents import TOO_DEEP, TOO_LARGE, Document
from collectors.files.text import LARGE_DOCUMENT, MAX_DEPTH, MAX_DOCUMENT_SIZE, TextFile

MAX_ALIASED_SIZE = 4 << 20  # bytes of JSON that the aliases of one file may stand for

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_BETWEEN_DOCUMENTS = re.compile(r"\n\ufeff?---\s")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,3})?")


@dataclass(slots=True)
class _Collection:
    """A mapping or sequence whose end is still to come."""

    content: Any
    anchor: str | None
    key: str | None = None  # that waits for its value
    height: int = 1


class _Stream:
    def __init__(self, file: TextFile) -> None:
        self._lines = file.lines()
        self.line = 0

    def read(self, _size: int = -1, /) -> bytes:
        self.line += 1
        return next(self._lines, "").removeprefix("\ufeff").encode(errors="surrogateescape")


def read_yaml(file: TextFile) -> Iterator[Document]:
    stream, builder = _Stream(file), _Builder(file)
    event: Any = None
    try:
        for event in yaml.parse(stream, yaml.CSafeLoader):
            if type(event) is yaml.DocumentEndEvent:
                if builder.document is not None:
                    yield Document(builder.start.line + 1, builder.document)
            else:
                builder.take(event)
    except ValueError as error:
        raise file.error(event.start_mark.line + 1, str(error)) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else stream.line
        hint = ", such as a tab in the indentation" if "cannot start any token" in str(error.problem) else ""
        cause = TOO_DEEP if "depth" in str(error.problem) else f"not valid YAML: {error.problem}{hint}"
        raise file.error(line, cause) from None
    except yaml.YAMLError:
        raise file.error(stream.line, "a control character, or a byte that is not UTF-8 or UTF-16") from None


class _Builder:
    def __init__(self, file: TextFile) -> None:
        self._file = file
        self._measure_at = LARGE_DOCUMENT
        self.document: Any = None
        self.start: Any = None
        self._open: list[_Collection] = []
        self._anchored: dict[str, tuple[Any, int]] = {}
        self._aliased = 0

    def take(self, event: Any) -> None:
        kind = type(event)
        if not self._open:
            self.start, self._measure_at = event.start_mark, LARGE_DOCUMENT
        elif (size := event.end_mark.index - self.start.index) > self._measure_at:
            self._measure(size)
        if kind is yaml.ScalarEvent:
            self._add(event.value if self._wants_key() else _scalar(event), event.anchor, 0)
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            if len(self._open) >= MAX_DEPTH:
                raise ValueError(TOO_DEEP)
            self._open.append(_Collection({} if kind is yaml.MappingStartEvent else [], event.anchor))
        elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            done = self._open.pop()
            self._add(_merged(done.content), done.anchor, done.height)
        elif kind is yaml.AliasEvent:
            self._expand(event.anchor)

    def _measure(self, size: int) -> None:
        self._measure_at = MAX_DOCUMENT_SIZE
        if size + self._file.ahead.distance_to(_BETWEEN_DOCUMENTS, MAX_DOCUMENT_SIZE - size) > MAX_DOCUMENT_SIZE:
            raise self._file.error(self.start.line + 1, TOO_LARGE)

    def _wants_key(self) -> bool:
        return bool(self._open) and type(self._open[-1].content) is dict and self._open[-1].key is None

    def _expand(self, anchor: str) -> None:
        if anchor not in self._anchored:
            raise ValueError("an alias refers to nothing that is complete before it")
        value, height = self._anchored[anchor]
        if len(self._open) + height > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        encoded = orjson.dumps(value)
        self._aliased += len(encoded)
        if self._aliased > MAX_ALIASED_SIZE:
            raise ValueError(f"YAML aliases expand beyond the limit of {MAX_ALIASED_SIZE >> 20} MiB")
        self._add(orjson.loads(encoded), None, height)

    def _add(self, value: Any, anchor: str | None, height: int) -> None:
        if anchor:
            self._anchored[anchor] = value, height
        if not self._open:
            self.document = value
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if type(parent.content) is list:
            parent.content.append(value)
        elif parent.key is not None:
            parent.content[parent.key], parent.key = value, None
        elif not isinstance(value, str):
            raise ValueError("a key is not plain text; if this is a template, render it first")
        elif value in parent.content:
            raise ValueError("a key is given twice; if two documents were joined, put a line of --- between them")
        else:
            parent.key = value


def _scalar(event: Any) -> Any:
    value = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return value
    return orjson.loads(value) if _NUMBER.fullmatch(value) else _WORDS.get(value, value)


def _merged(content: Any) -> Any:
    """Apply a `<<` key."""
    if type(content) is dict and isinstance(content.get("<<"), dict | list):
        bases = content.pop("<<")
        for base in bases if isinstance(bases, list) else [bases]:
            if not isinstance(base, dict):
                raise ValueError("only mappings can be merged with <<")
            content = base | content
    return content
