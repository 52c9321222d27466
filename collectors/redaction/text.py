"""Finds the credentials in a piece of text, by their form, by their name, or inside base64."""

import binascii
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import unquote

import ahocorasick

from collectors.redaction import names
from collectors.redaction.assignments import Span, assigned_credentials
from collectors.redaction.formats import FORMATS, Format
from collectors.redaction.values import is_placeholder
from diagnosis.kube.redacted import HASH

_BASE64 = re.compile(r"(?<![\w+/])[A-Za-z0-9+/]{16,}+(?>(?<=[\w+/]{60})\s+[A-Za-z0-9+/]{4,}+(?![^\s=]))*+={0,2}")
_GZIP = b"\x1f\x8b"
_MOST_UNZIPPED = 1 << 20


def _index_keywords() -> ahocorasick.Automaton:
    """One pass over a text then says which patterns are worth trying. None stands for the names of credentials."""
    by_keyword: dict[str, list[Format | None]] = defaultdict(list, {keyword: [None] for keyword in names.KEYWORDS})
    for each in FORMATS:
        for keyword in each.keywords:
            by_keyword[keyword].append(each)
    automaton = ahocorasick.Automaton()
    for keyword, formats in by_keyword.items():
        automaton.add_word(keyword, formats)
    automaton.make_automaton()
    return automaton


_KEYWORDS = _index_keywords()


def candidates(text: str) -> set[Format | None]:
    return {each for _, formats in _KEYWORDS.iter(text.lower()) for each in formats}


def find_credentials(text: str, among: Iterable[Format | None]) -> Iterator[Span]:
    for each in among:
        if each is None:
            yield from assigned_credentials(text)
            continue
        for match in each.pattern.finditer(text):
            if not is_placeholder(match[match.lastindex or 0]):
                yield match.span(match.lastindex or 0)


def find_encoded(text: str) -> Iterator[tuple[Span, str]]:
    """The data URLs, and the runs of base64 that hold text, gzipped or not, each with that text."""
    if text.startswith("data:") and "%" in text and "," in text:
        yield (text.index(",") + 1, len(text)), unquote(text.partition(",")[2])
    for match in _BASE64.finditer(text):
        try:
            content = binascii.a2b_base64(match[0] + "==")
            if content.startswith(_GZIP):
                yield match.span(), zlib.decompressobj(31).decompress(content, _MOST_UNZIPPED).decode(errors="ignore")
            else:
                yield match.span(), content.decode()
        except (ValueError, zlib.error):
            continue


def replace_spans(text: str, spans: list[Span], replace: Callable[[str], str]) -> str:
    """Spans that overlap are replaced as one. One that lies within a hash is left, as it has been redacted."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if any(
            found.start() <= start and end <= found.end() for found in HASH.finditer(text, max(0, end - 25), end + 25)
        ):
            continue
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    parts: list[str] = []
    position = 0
    for start, end in merged:
        parts += text[position:start], replace(text[start:end])
        position = end
    return "".join(parts) + text[position:]
