"""Times are seconds since the epoch and durations are seconds, both floats."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)(ms|[smhdw])")
_GO_TIME = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(?:\.\d+)?) ([+-]\d{4}) \S+(?: m=\S+)?")
_EARLIEST, _LATEST = 1e9, 4e9  # years 2001 to 2096; anything else is a zero value or not a time


def parse_time(value: Any) -> float | None:
    """Read a time as operators write them: RFC 3339 with or without a zone, Go's default, RFC 1123 or epoch."""
    if isinstance(value, str):
        return _parse_text(value) if 10 <= len(value) <= 64 else None
    if type(value) in (int, float):
        return _plausible(value / 1000 if _LATEST < value < _LATEST * 1000 else value)
    return None


def parse_unique_time(value: Any) -> float | None:
    """`parse_time` for a time that no other line shares, and that would only push others out of its cache."""
    try:
        if value[4] == "-" and value[-1] == "Z":
            return _plausible(datetime.fromisoformat(value).timestamp())
    except (TypeError, LookupError, ValueError):
        pass
    return parse_time(value)


def _plausible(seconds: float) -> float | None:
    return float(seconds) if _EARLIEST <= seconds < _LATEST else None


@lru_cache(1024)  # a condition's time is read again at each write to its object
def _parse_text(value: str) -> float | None:
    if value.isdecimal():
        return parse_time(int(value))
    try:
        if value[4] == "-":
            go_time = None if value[-1] == "Z" else _GO_TIME.fullmatch(value)
            moment = datetime.fromisoformat("".join(go_time.groups()) if go_time else value)
        elif value[3] in ", " and value.count(":") >= 2:
            from email.utils import parsedate_to_datetime  # slow to import and seldom needed

            moment = parsedate_to_datetime(value)
        else:
            return None
        return _plausible((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        return None


def format_time(seconds: float) -> str:
    """RFC 3339 in UTC, to the microsecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_duration(value: str) -> float:
    """Read `90s`, `15m` or `1h30m`."""
    parts = _DURATION_PART.findall(value)
    if not parts or "".join(amount + unit for amount, unit in parts) != value:
        raise ValueError(f"{value!r} is not a duration; write it like 30s, 15m, 2h or 7d")
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts)
