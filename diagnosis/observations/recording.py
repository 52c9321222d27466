"""Observations as the lines of a recording, and back. A recording is a `Header` and then observations in order."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
import orjson

from diagnosis.common.times import format_time, parse_time, parse_unique_time
from diagnosis.kube.objects import Json
from diagnosis.observations import cluster, logs, metrics, suites  # noqa: F401  (they define the subclasses found below)
from diagnosis.observations.base import Observation
from diagnosis.observations.cluster import ObjectSeen

VERSION = 1
OBJECT_EVENTS = ("ADDED", "MODIFIED", "DELETED")
TIME_FIELDS = ("time", "since", "started")


class Header(Observation, tag="HEADER"):
    """The first line of a recording that Loopscope wrote. Such a recording carries its own sync marks."""

    version: int
    cluster: str


def _descendants(parent: type[Observation]) -> Iterator[type[Observation]]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)


# A tag that is not in capitals is the class name of a base that has no line of its own.
_CLASSES = {
    tag: each
    for each in _descendants(Observation)
    if (tag := str(each.__struct_config__.tag)).isupper() and each is not ObjectSeen
}
LINE_TYPES = frozenset((*OBJECT_EVENTS, *_CLASSES))


def header_line(cluster_name: str, time: float) -> bytes:
    return to_line(Header(time, VERSION, cluster_name))


def to_line(observation: Observation) -> bytes:
    """One line of JSON, with its line end."""
    if type(observation) is ObjectSeen:
        fields: Json = {"time": format_time(observation.time), "type": observation.event}
        fields |= {flag: True for flag in ("listed", "partial") if getattr(observation, flag)}
        fields["object"] = observation.object
    else:
        fields = {"time": None, **_spell_infinities(msgspec.to_builtins(observation))}
        fields |= {name: format_time(fields[name]) for name in TIME_FIELDS if fields.get(name) is not None}
    return orjson.dumps(fields, option=orjson.OPT_APPEND_NEWLINE)


def to_lines(cluster_name: str, observations: Iterable[Observation]) -> Iterator[bytes]:
    """A whole recording, header first."""
    for position, observation in enumerate(observations):
        if position == 0:
            yield header_line(cluster_name, observation.time)
        yield to_line(observation)


def from_line(line: bytes | str) -> Observation:
    return from_fields(orjson.loads(line))


def from_fields(fields: Any) -> Observation:
    """Read a decoded line. The `ValueError` says what is wrong with it."""
    if type(fields) is not dict:
        raise ValueError("a line of a recording has to be a JSON object")
    line_type, time = fields.get("type"), parse_unique_time(fields.get("time"))
    if time is None:
        raise ValueError('"time" is missing, or not an RFC 3339 time such as 2026-01-31T10:42:07Z')
    if line_type in OBJECT_EVENTS:
        if type(obj := fields.get("object")) is not dict:
            raise ValueError(f'{line_type} needs a Kubernetes object under "object"')
        return ObjectSeen(time, line_type, obj, fields.get("listed") is True, fields.get("partial") is True)
    if not isinstance(line_type, str) or line_type not in _CLASSES:
        raise ValueError('"type" is missing or unknown; it should be ADDED, MODIFIED, DELETED or END')
    times = {name: parse_time(fields[name]) for name in TIME_FIELDS if name in fields}
    try:
        observation = msgspec.convert(fields | times, _CLASSES[line_type], strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"not a valid {line_type} line: {error}") from None
    if type(observation) is Header and observation.version > VERSION:
        raise ValueError(f"the recording has format {observation.version}; upgrade Loopscope, which reads {VERSION}")
    return observation


def _spell_infinities(value: Any) -> Any:
    """JSON has no number for the upper bound of a histogram's last bucket."""
    if isinstance(value, dict):
        return {key: _spell_infinities(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_spell_infinities(entry) for entry in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
