"""The small pieces that summaries are written with."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from diagnosis.objects import ObjectKey

_VARYING = re.compile(
    r"""\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d\S*
      | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
      | \b(?=[a-z]*\d)[0-9a-z]{8,}\b
      | (?<![a-z\d])\d+(?:[.:]\d+)*""",
    re.IGNORECASE | re.VERBOSE,
)


def mask(message: str) -> str:
    """Blank out times, ids and numbers, so that repeats of one message compare equal."""
    return _VARYING.sub("#", message[:2000])


def plural(noun: str) -> str:
    if noun.endswith(("ss", "us", "is", "x", "ch", "sh")):
        return noun + "es"
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun if noun.endswith("s") else noun + "s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun if number == 1 else plural(noun)}"


def listed(words: Iterable[str], most: int = 3) -> str:
    """`a`, `a and b`, `a, b, c and 2 more`."""
    shown = list(words)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def duration(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{round(seconds / length)} {unit}"
    return f"{seconds:.2g} s" if seconds < 10 else f"{round(seconds)} s"


def rate(per_second: float, noun: str = "write") -> str:
    if per_second >= 1:
        return f"{per_second:.{0 if per_second >= 10 else 1}f} {plural(noun)}/s"
    return f"a {noun} every {duration(1 / per_second)}" if per_second > 0 else f"no {plural(noun)}"


def clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%H:%M:%S UTC")


def clip(message: str, most: int = 160) -> str:
    """One line of at most `most` characters."""
    line = " ".join(message[: most * 4].split())
    return line if len(line) <= most else line[: most - 1] + "…"


def objects_phrase(keys: Sequence[ObjectKey]) -> str:
    """`Exchange shop/orders`, or `150 Exchanges`."""
    return str(keys[0]) if len(keys) == 1 else counted(len(keys), keys[0].kind)


def writers_phrase(managers: Sequence[str]) -> str:
    return " or ".join(managers[:3]) or "An unknown writer"
