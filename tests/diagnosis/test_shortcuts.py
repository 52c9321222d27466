"""The tracker's shortcuts for repeated writes change no result, nor does leaving out what only the history needs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from diagnosis.kube.diff import diff
from diagnosis.observations.cluster import ObjectSeen
from diagnosis.store.change import Change
from tests.support.recordings import RECORDINGS, play, played_as_is, read
from tests.support.scenario import START, Scenario


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda each: each.name)
def test_a_recording_gives_the_same_findings_and_health_without_shortcuts(recording):
    fast, plain = played_as_is(recording), play(recording, read(recording), for_history=True, shortcuts=False)
    assert [each.to_json() for each in fast.findings] == [each.to_json() for each in plain.findings]
    assert fast.health == plain.health


values = st.sampled_from(["a", "b", "c", 1, True])
entries = st.lists(st.fixed_dictionaries({"ip": values}), min_size=2, max_size=2)
keyed = st.builds(lambda a, b: [{"type": a, "v": b}], values, values)


@settings(max_examples=300)
@given(st.lists(st.fixed_dictionaries({"plain": entries, "keyed": keyed, "v": values}), min_size=3, max_size=6))
def test_every_change_has_the_deltas_of_a_full_diff(statuses):
    scenario = Scenario()
    for n, status in enumerate(statuses):
        obj = {"apiVersion": "a/v1", "kind": "W", "metadata": {"name": "a", "resourceVersion": str(n)}}
        scenario.observe(ObjectSeen(START + n, "MODIFIED", obj | {"status": status}))
    changes = [each for each in scenario.output if type(each) is Change and each.old]
    assert [each.deltas for each in changes] == [diff(each.old, each.new).deltas for each in changes]


def test_entries_with_no_key_that_were_once_replaced_are_still_seen_to_swap():
    scenario = Scenario()
    widget = scenario.create(status={"hosts": [{"ip": "10.0.0.1"}, {"ip": "10.0.0.2"}]})
    hosts = [{"ip": "10.0.0.3"}, {"ip": "10.0.0.4"}]
    for _ in range(50):
        scenario.write(widget, status={"hosts": hosts})
        scenario.wait(2)
        hosts = hosts[::-1]
    assert scenario.verdicts == [("unstable-order", "warning")]


def test_health_that_compares_timestamps_follows_them():
    failed_last = "self.status.failedAt > self.status.succeededAt"
    scenario = Scenario({"health": [{"kind": "Widget", "degraded": failed_last, "healthy": "true"}]})
    widget = scenario.create(status={"failedAt": scenario.stamp, "succeededAt": scenario.stamp})
    states = []
    for field in ("succeededAt", "succeededAt", "failedAt", "succeededAt"):
        scenario.wait(60)
        scenario.write(widget, status={field: scenario.stamp})
        states.append(scenario.health(widget).state)
    assert states == ["healthy", "healthy", "degraded", "healthy"]
