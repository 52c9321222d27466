"""klog's text layout, with plain or structured messages, and klogr's."""

import re

from collectors.logs.clock import LogClock
from collectors.logs.entry import Entry
from collectors.logs.layouts.pairs import read_pairs

_HEADER = re.compile(
    r"([IWEF])(\d\d)(\d\d) (\d\d:\d\d:\d\d\.\d+)\s+(?:\d+ )?[^\]]+\] "
    r'(?:(?:([^\s"]+): )?"((?>[^"\\]++|\\.)*+)"(?=\s+[^\s=]+=|\s*$))?(.*)'
)
_NAMED_MESSAGE = re.compile(r"([\w.-]+/[\w./-]+): (.*)")
_LEVELS = {"I": "info", "W": "warn", "E": "error", "F": "fatal"}


def read_klog(line: str, clock: LogClock) -> Entry | None:
    """A structured message is quoted before its fields. klogr writes it as a field, after the logger's name."""
    header = _HEADER.match(line)
    if header is None:
        return None
    level, month, day, time_of_day, logger, message, rest = header.groups()
    fields = read_pairs(rest) if message or '"msg"=' in rest else {}
    if fields and not message:
        logger = rest.partition('"')[0].strip(" :")
    elif message and (named := _NAMED_MESSAGE.match(message)):
        logger, message = named.groups()
    return Entry(
        message or fields.pop("msg", rest),
        clock.read(f"{month}-{day} {time_of_day}"),
        _LEVELS[level],
        fields.get("logger") or logger or "",
        fields=fields,
        trace=[] if level != "I" or rest.endswith("=<") or "panic" in line else None,
        is_klog=True,
    )


def join_multiline_value(entry: Entry) -> None:
    """klog writes a value that has line breaks between `key=<` and ` >`, and then goes on with the other fields."""
    if entry.trace and (key := next(reversed(entry.fields), None)) and entry.fields[key] == "<":
        entry.fields[key] = "\n".join(line[1:] for line in entry.trace if line.startswith("\t"))
        for line in entry.trace:
            if line.startswith(" >"):
                entry.fields = read_pairs(line) | entry.fields
