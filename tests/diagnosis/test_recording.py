import math

import orjson
import pytest

from diagnosis.common.times import parse_time, parse_unique_time
from diagnosis.kube.objects import GroupKind, ObjectKey
from diagnosis.observations.base import Blind, End, SourceStatus
from diagnosis.observations.cluster import EventSeen, ObjectSeen, WatchLost
from diagnosis.observations.logs import Reconciled
from diagnosis.observations.metrics import ControllerSample
from diagnosis.observations.recording import Header, from_line, to_line, to_lines

NOW = 1_800_000_000.25
KIND = GroupKind("example.com", "Widget")


@pytest.mark.parametrize(
    "observation",
    [
        ObjectSeen(NOW, "MODIFIED", {"kind": "Widget"}),
        ObjectSeen(NOW, "ADDED", {"kind": "Secret"}, listed=True, partial=True),
        Blind(NOW, NOW - 5, "asleep"),
        WatchLost(NOW, KIND, "shop", "refused"),
        SourceStatus(NOW, "watch", "widgets", "forbidden", lag=0.5),
        EventSeen(NOW, ObjectKey(*KIND, "shop", "a"), "Warning", "Failed", "no"),
        Reconciled(NOW, name="a", started=NOW - 1, outcome="error", repeated_steps={"desired": 2}),
        ControllerSample(NOW, "target", "widget", "kopf", 5.0, KIND, durations=[(0.5, 3), (math.inf, 1)]),
    ],
    ids=lambda observation: type(observation).__name__,
)
def test_an_observation_comes_back_from_its_line(observation):
    assert from_line(to_line(observation)) == observation


def test_lines_have_the_documented_shape():
    lines = list(to_lines("prod", [ObjectSeen(NOW, "ADDED", {"kind": "Widget"}), End(NOW)]))
    time = "2027-01-15T08:00:00.250000Z"
    assert list(map(orjson.loads, lines)) == [
        {"time": time, "type": "HEADER", "version": 1, "cluster": "prod"},
        {"time": time, "type": "ADDED", "object": {"kind": "Widget"}},
        {"time": time, "type": "END"},
    ]
    assert from_line(lines[0]) == Header(NOW, 1, "prod")


@pytest.mark.parametrize(
    "value",
    [
        *("2027-01-15T08:00:00.250000Z", "2027-01-15T08:00:00.123456789Z", "2027-01-15T10:00:00+02:00", NOW),
        *("0001-01-01T00:00:00Z", "2027-13-15T08:00:00Z", "2027-01-15Z", "Z", "", None, {}, ["-"] * 5, True),
    ],
    ids=repr,
)
def test_a_line_s_time_is_read_like_any_other(value):
    assert parse_unique_time(value) == parse_time(value)
