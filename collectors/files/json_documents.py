"""Reads JSON documents that follow each other, one to a line or spread over many."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import orjson
from msgspec import Struct

from collectors.files.text import LARGE_DOCUMENT, MAX_DEPTH, MAX_DOCUMENT_SIZE, BadFile, TextFile
from collectors.redaction.masked_hashes import masked_hash_of_text
from collectors.redaction.seen_hashes import SeenHashes

TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
TOO_LARGE = f"the document is larger than the limit of {MAX_DOCUMENT_SIZE >> 20} MiB; split it by kind or namespace"

_SHALLOW_KEPT = 1 << 14
_BLANK = re.compile(r"[\s\ufeff]*")  # files that were joined keep their byte order marks
# Within a document, no bracket opens straight after one has closed. It is quickest to search by newlines.
_BETWEEN_DOCUMENTS = re.compile(r"\n(?:(?<=[}\]\s]\n)[\s\ufeff]*+[{\[]|(?<=[}\]][{\[]\n))")


class Document(Struct, frozen=True, gc=False):
    line: int  # that it starts on
    content: Any
    masked_hash: int | None = None  # of its text


def read_json(file: TextFile) -> Iterator[Document]:
    return _spread_out(file) if first_whole_line(file.head) is None else _one_to_a_line(file)


def first_whole_line(head: str) -> Any:
    """The value on the first line, or on the second if the first is damaged. None when values span lines."""
    for position, line in enumerate(head.lstrip().split("\n", 2)[:2]):
        if position == 0 or line.startswith('{"'):
            with suppress(orjson.JSONDecodeError):
                return orjson.loads(line)
        if line.strip() in ("[", "{") or line.rstrip().endswith(("[", "{")):
            break
    return None


def _one_to_a_line(file: TextFile) -> Iterator[Document]:
    first, shallow = file.head[: -len(file.head.lstrip())].count("\n") + 1, SeenHashes(_SHALLOW_KEPT)
    lines = file.in_batches((number, line, masked_hash_of_text(line)) for number, line in enumerate(file.lines(), 1))
    for number, line, masked_hash in lines:
        try:
            content = orjson.loads(line)
        except orjson.JSONDecodeError:
            if not (line := line.strip().removeprefix("\ufeff")):
                continue
            try:
                content = orjson.loads(line)
            except orjson.JSONDecodeError as error:
                if number == first:
                    file.note("skipped the first line, which is not whole")
                    continue
                is_unfinished = not line.endswith("}") or "end of data" in error.msg
                if line.startswith("{") and is_unfinished and not any(rest.strip() for _, rest, _ in lines):
                    file.note_cut(number)
                    return
                raise _invalid(file, number, line, error) from None
        if masked_hash is None or masked_hash not in shallow:
            if _is_too_deep(content, line.encode()):
                raise file.error(number, TOO_DEEP)
            if masked_hash is not None:
                shallow.add(masked_hash)
        yield Document(number, content, masked_hash)


def _spread_out(file: TextFile) -> Iterator[Document]:
    """The standard library finds where each document ends. orjson reads it, so that numbers come out as in a line."""
    find_end, lines = json.JSONDecoder(parse_int=str, object_pairs_hook=len).raw_decode, file.lines()
    text, start, number, documents = "", 0, 1, 0
    while True:
        blank = _BLANK.match(text, start)
        assert blank
        number, start = number + blank[0].count("\n"), blank.end()
        try:
            end = find_end(text, start)[1]
        except RecursionError:
            raise file.error(number, TOO_DEEP) from None
        except json.JSONDecodeError as error:
            # No token spans lines, so an error before the last line does not mean that more text is needed.
            if "\n" in text[error.pos :].rstrip():
                raise _invalid(file, number, text[start:], error, start) from None
            size = len(text) - start
            rest = file.ahead.distance_to(_BETWEEN_DOCUMENTS, MAX_DOCUMENT_SIZE - size) if size >= LARGE_DOCUMENT else 0
            if size + rest > MAX_DOCUMENT_SIZE:
                raise file.error(number, TOO_LARGE) from None
            if more := _take(lines, max(LARGE_DOCUMENT, size, rest + 1)):
                text, start = text[start:] + more, 0
                continue
            if start < len(text):
                if not documents:
                    raise _invalid(file, number, text[start:], error, start) from None
                file.note_cut(number)
            return
        source = text[start:end]
        try:
            content = orjson.loads(source)
        except orjson.JSONDecodeError as error:
            raise _invalid(file, number, source, error) from None
        if _is_too_deep(content, source.encode()):
            raise file.error(number, TOO_DEEP)
        yield Document(number, content)
        number, start, documents = number + source.count("\n"), end, documents + 1


def _take(lines: Iterator[str], length: int) -> str:
    taken = io.StringIO()
    for line in lines:
        if (length := length - taken.write(line)) <= 0:
            break
    return taken.getvalue()


def _is_too_deep(content: Any, raw: bytes) -> bool:
    if len(raw) - len(raw.replace(b"{", b"").replace(b"[", b"")) <= MAX_DEPTH:  # twice as quick as `count`
        return False
    level: list[Any] = [[content]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def _invalid(file: TextFile, first_line: int, source: str, error: json.JSONDecodeError, offset: int = 0) -> BadFile:
    position, cause = error.pos - offset, error.msg.removesuffix(" at").removesuffix(" starting")
    if stray := re.search("[\udc80-\udcff]", source):
        position, cause = stray.start(), "a byte that is not UTF-8; save the file as UTF-8 or UTF-16"
    elif position >= len(source.rstrip()) or cause == "Unterminated string":
        position, cause = len(source.rstrip()), "it ends in the middle of a value"
    elif "depth" in cause or "recursion" in cause:
        return file.error(first_line, TOO_DEEP)
    column = position - source.rfind("\n", 0, position)
    line = first_line + source.count("\n", 0, position)
    return file.error(line, f"not valid JSON at column {column}: {cause[0].lower()}{cause[1:]}")
