"""Parses the wanted series out of the Prometheus text format or OpenMetrics."""

import math
import re
from collections.abc import Mapping
from typing import TypeAlias

from collectors.metrics.errors import ScrapeError

SeriesValues: TypeAlias = dict[str, float]
"""One scrape: values by `name{labels}`. The labels are parsed only when a series is first seen."""

_SAMPLE = re.compile(r'([\w:]++(?>[ \t]*\{(?>[^"}]++|"(?>[^"\\]++|\\.)*+")*+\})?+)[ \t]*(\S+)')
_LABEL = re.compile(r'\b(\w++)[ \t]*=[ \t]*"((?>[^"\\]++|\\.)*+)"')
_ESCAPE = re.compile(r"\\(.)")


def read_exposition(body: bytes, names: re.Pattern[str]) -> tuple[SeriesValues, int]:
    """The series with these names, and how many of their lines were malformed."""
    text = body.decode(errors="replace")
    if text.lstrip()[:1] in ("<", "["):
        raise ScrapeError("the response is not in Prometheus text format", "Check the path: it is often /metrics.")
    values, malformed, wanted = {}, 0, dict[str, bool]()
    for line in text.split("\n"):
        name = line.partition("{")[0].partition(" ")[0]
        if name not in wanted:
            wanted[name] = len(name) < 256 and names.fullmatch(name) is not None
        if not wanted[name]:
            continue
        sample = _SAMPLE.match(line)
        try:
            if is_valid_value(value := float(sample[2] if sample else "")) and sample:
                values[sample[1]] = value
        except ValueError:
            malformed += 1
    return values, malformed


def is_valid_value(value: float) -> bool:
    return math.isfinite(value) and abs(value) < 2**53


def split_series(series: str) -> tuple[str, dict[str, str]]:
    """Not prometheus-client's parser, which takes ten seconds on the per-object histograms of a thousand objects."""
    name, _, labels = series.partition("{")
    return name.rstrip(), {key: _ESCAPE.sub(_unescaped, value) for key, value in _LABEL.findall(labels)}


def _unescaped(escape: re.Match[str]) -> str:
    return "\n" if escape[1] == "n" else escape[1]


def join_series(name: str, labels: Mapping[str, str]) -> str:
    escaped = {
        key: value.replace("\\", r"\\").replace('"', r"\"").replace("\n", r"\n") for key, value in labels.items()
    }
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in sorted(escaped.items())) + "}"
