import pytest

from history import queries
from tests.history.storms import id_of, ready, restamp
from tests.support.loopscope import store_scenario
from tests.support.scenario import START, Scenario, condition

pytestmark = pytest.mark.django_db


@pytest.fixture(params=["in one batch", "in many batches"])
def settle(request):
    return store_scenario if request.param == "in many batches" else lambda scenario: None


def lanes(scenario, obj, *fields):
    store_scenario(scenario)
    return {
        (lane.type, lane.repeat): [tuple(getattr(span, field) for field in fields) for span in lane.spans]
        for lane in queries.condition_lanes(id_of(obj))
    }


def test_restamps_are_counted_within_the_span_and_a_transition_begins_another(settle):
    scenario = Scenario()
    widget = scenario.create(status=ready(scenario))
    for _ in range(3):
        settle(scenario)
        restamp(scenario, [widget], 2)
    scenario.wait(4)
    scenario.write(widget, status=ready(scenario, "False"))
    settle(scenario)
    scenario.wait(1)
    scenario.write(widget, status=ready(scenario, "False", message="still"))

    assert lanes(
        scenario, widget, "status", "start", "end", "claimed_at", "last_claimed_at", "restamps", "message"
    ) == {
        ("Ready", 0): [
            ("True", START, START + 10, START, START + 6, 6, ""),
            ("False", START + 10, None, START + 10, START + 11, 1, "still"),
        ]
    }


def test_a_new_message_amends_its_own_span_and_a_new_reason_begins_another(settle):
    scenario = Scenario()

    def status(message, **more):
        nested = [{"name": "a", "conditions": [condition("Accepted", message=message.upper())]}]
        conditions = [condition("Synced", message="calm"), condition(message=message, **more)]
        return {"message": "of no condition", "conditions": conditions, "parents": nested if more else []}

    widget = scenario.create(status=status("one"))
    for written in (status("two"), status("three", reason="Other"), status("four", reason="Other")):
        settle(scenario)
        scenario.wait(1)
        scenario.write(widget, status=written | {"message": str(scenario.now)})

    assert lanes(scenario, widget, "start", "message", "restamps") == {
        ("Synced", 0): [(START, "calm", 0)],
        ("Ready", 0): [(START, "two", 0), (START + 2, "four", 0)],
        ("Accepted", 0): [(START + 2, "FOUR", 0)],
    }


def test_the_observed_time_stands_beside_the_claimed_one(settle):
    scenario = Scenario()
    stale = ready(scenario)
    scenario.wait(100)
    widget = scenario.create(listed=True, status=stale)
    settle(scenario)
    scenario.wait(100)
    scenario.write(widget, status={"conditions": [stale["conditions"][0] | {"status": "False"}]})

    assert lanes(scenario, widget, "start", "claimed_at", "observed") == {
        ("Ready", 0): [(START + 100, START, False), (START + 200, START, True)]
    }


def test_a_duplicate_has_its_own_lane_and_deletion_ends_them_all(settle):
    scenario = Scenario()
    widget = scenario.create(status={"conditions": [condition()]})
    for conditions in ([condition(), condition(status="False")], [condition()]):
        settle(scenario)
        scenario.wait(1)
        scenario.write(widget, status={"conditions": conditions})
    settle(scenario)
    scenario.wait(1)
    scenario.delete(widget)

    assert lanes(scenario, widget, "status", "start", "end") == {
        ("Ready", 0): [("True", START, START + 3)],
        ("Ready", 1): [("False", START + 1, START + 2)],
    }


def test_a_heartbeat_is_no_restamp_and_nested_conditions_are_followed(settle):
    scenario = Scenario()
    widget = scenario.create(status={})
    for _ in range(3):
        beat = condition("Alive", lastUpdateTime=scenario.stamp)
        scenario.write(widget, status={"conditions": [beat], "parents": [{"name": "a", **ready(scenario)}]})
        settle(scenario)
        scenario.wait(1)

    assert lanes(scenario, widget, "path", "restamps") == {
        ("Alive", 0): [("status.conditions", 0)],
        ("Ready", 0): [("status.parents[name=a].conditions", 2)],
    }


def test_another_api_version_ends_the_spans_of_the_old_one(settle):
    scenario = Scenario()
    widget = scenario.create(status={"conditions": [condition("Old")]})
    settle(scenario)
    scenario.wait(1)
    scenario.write(widget, listed=True, apiVersion="example.com/v2", status={"conditions": [condition("New")]})

    assert lanes(scenario, widget, "end") == {("Old", 0): [(START + 1,)], ("New", 0): [(None,)]}
