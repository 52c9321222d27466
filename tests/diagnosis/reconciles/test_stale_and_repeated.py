import pytest

from tests.diagnosis.reconciles.operators import Operator
from tests.support.scenario import condition

STALE, REPEATED = [("stale-read", "warning")], [("repeated-work", "info")]


def two_passes(operator, first, second, gap=0.02):
    operator.log(**{"framework": "josdk", **first})
    operator.wait(gap)
    operator.log(**{"framework": "josdk", **second})
    operator.wait(5)


@pytest.mark.parametrize(
    ("written", "read", "expected"), [("100", "99", STALE), ("100", "100", []), ("99", "99", []), ("", "99", [])]
)
def test_a_log_that_shows_the_write_is_enough(written, read, expected):
    operator = Operator()
    two_passes(operator, {"resource_version": "99", "written_version": written}, {"resource_version": read})
    assert operator.verdicts == expected


@pytest.mark.parametrize(
    ("writer", "during", "expected"), [("manager", "first", STALE), ("someone", "first", []), ("manager", "second", [])]
)
def test_otherwise_the_watch_has_to_show_its_own_write_before_the_pass(writer, during, expected):
    operator = Operator()
    (widget,) = operator.widgets(1)
    version = widget["metadata"]["resourceVersion"]
    for turn in ("first", "second"):
        operator.wait(0.05)
        if turn == during:
            operator.write(widget, by=writer, metadata={"labels": {"seen": "yes"}})
        operator.wait(0.01)
        operator.log(took=0.04, resource_version=version)
    operator.wait(5)
    assert operator.verdicts == expected


@pytest.mark.parametrize(("gap", "expected"), [(0.02, STALE), (30, [])])
def test_a_write_of_unknown_version_and_at_once_the_same_version_again(gap, expected):
    operator = Operator()
    two_passes(operator, {"resource_version": "99", "wrote": True}, {"resource_version": "99"}, gap)
    assert operator.verdicts == expected


def test_a_stale_read_that_explains_a_duplicate_joins_it():
    operator = Operator()
    (widget,) = operator.widgets(1)
    for conditions in ([condition()], [condition(), condition()]):
        operator.wait(0.02)
        operator.write(widget, by="manager", status={"conditions": conditions})
        operator.log(resource_version="2", written_version=widget["metadata"]["resourceVersion"], trigger="object")
    operator.end()
    (finding,) = operator.findings
    assert finding.rule == "duplicate-condition"
    assert finding.summary.endswith("a reconcile started on version 2 after the one before had written 3.")
    assert finding.evidence["staleRead"]["count"] == 1


def test_a_stale_read_resolves_when_ten_minutes_pass_without_another():
    operator = Operator()
    two_passes(operator, {"resource_version": "1", "written_version": "2"}, {"resource_version": "1"})
    operator.wait(590)
    assert operator.findings[0].state == "open"
    operator.wait(40)
    assert operator.findings[0].state == "resolved"


def test_a_repeated_step_is_one_finding_for_all_objects():
    operator = Operator()
    for name in ("alpha", "beta"):
        operator.log(name=name, framework="josdk", repeated_steps={f"Desired state for {name}": 2})
    operator.end()
    assert operator.verdicts == REPEATED
    assert operator.findings[0].summary == (
        'Controller widget logs "Desired state for <name>" 2 times within one reconcile (2 reconciles on 2 objects).'
    )


SAME = {"resource_version": "7", "trigger": "object"}
OWN_PATTERN = {"framework": "", "outcome": "unknown"}


@pytest.mark.parametrize(
    ("first", "second", "gap", "expected"),
    [
        (SAME, SAME, 0.9, REPEATED),
        (SAME, SAME, 1.1, []),
        (SAME, SAME | {"trigger": "other"}, 0.1, []),
        (SAME, SAME | {"resource_version": "8"}, 0.1, []),
        (SAME | {"outcome": "error"}, SAME, 0.1, []),
        (SAME | {"written_version": "8"}, SAME, 0.1, STALE),
        ({}, {}, 0.1, []),
        ({"wrote": True}, {}, 0.1, REPEATED),
        (OWN_PATTERN, OWN_PATTERN, 0.1, REPEATED),
    ],
)
def test_one_change_reconciled_twice(first, second, gap, expected):
    operator = Operator()
    two_passes(operator, first, second, gap)
    assert operator.verdicts == expected


def test_a_storm_is_not_also_repeated_work():
    operator = Operator(profile="ci")
    operator.log_every(0.2, 20, **OWN_PATTERN)
    assert operator.verdicts == [("reconcile-storm", "warning")]
