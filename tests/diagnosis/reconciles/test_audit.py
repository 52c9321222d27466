import pytest

from tests.diagnosis.reconciles.operators import Operator
from tests.support.scenario import condition


def outcomes(operator):
    operator.wait(10)
    return [each.outcome for each in operator.timeline("audit") for _ in range(each.count)]


def test_the_watch_tells_which_audited_writes_changed_something():
    operator = Operator()
    (widget,) = operator.widgets(1)
    operator.wait(5)
    operator.audit()
    operator.wait(1)
    operator.audit()
    operator.wait(0.01)
    operator.write(widget, status={"phase": "Down"})
    operator.audit(code=409, message="conflict")
    assert outcomes(operator) == ["unchanged", "changed", "rejected"]
    assert operator.timeline("audit")[0].key.kind == "Widget"


def test_a_clock_that_is_far_off_does_not_make_every_write_look_empty():
    operator = Operator()
    (widget,) = operator.widgets(1)
    operator.write(widget, status={"phase": "Down"})
    operator.wait(40)
    operator.audit()
    assert outcomes(operator) == ["accepted"]


def test_without_a_watch_only_versions_can_tell():
    operator = Operator()
    operator.audit()
    for version in ("5", "5", "6"):
        operator.audit(resource_version=version)
    operator.audit(verb="update", resource_version="9", request_version="9")
    assert sorted(outcomes(operator)) == ["accepted", "accepted", "changed", "unchanged", "unchanged"]


@pytest.mark.parametrize(
    ("gap", "seconds", "manager", "expected"),
    [
        (100, 100, "manager", []),
        (30, 300, "manager", [("empty-write", "info")]),
        (11, 330, "manager", [("empty-write", "info")]),
        (9, 90, "manager", [("empty-write", "warning")]),
        (1, 55, "manager", []),
        (0.05, 70, "manager", [("empty-write", "critical")]),
        (1, 100, "kubectl-client-side-apply", []),
    ],
)
def test_writes_that_change_nothing_are_advice_unless_they_loop(gap, seconds, manager, expected):
    operator = Operator()
    operator.widgets(1)
    operator.wait(5)
    for _ in range(round(seconds / gap)):
        operator.audit(manager=manager)
        operator.wait(gap)
    assert operator.verdicts == expected


def test_a_storm_of_no_op_writes_is_one_finding():
    operator = Operator()
    operator.widgets(1)
    operator.wait(5)
    for step in range(1, 900):
        operator.wait(0.1)
        operator.audit()
        if step % 50 == 0:
            operator.sample(-5, results={"success": 50})
    assert [(each.rule, each.controller) for each in operator.findings] == [("empty-write", "widget")]


def test_the_no_op_writes_of_a_restamping_loop_are_part_of_it():
    operator = Operator()
    (widget,) = operator.widgets(1)
    for _ in range(400):
        operator.wait(0.25)
        operator.write(widget, status={"conditions": [condition(lastTransitionTime=operator.stamp)]})
        operator.audit()
    operator.wait(120)
    operator.end()
    assert [each.rule for each in operator.findings] == ["transition-time-rewrite"]


@pytest.mark.parametrize(("second", "expected"), [("2", [("empty-write", "info")]), ("3", [])])
def test_a_log_alone_shows_an_empty_write_that_cost_a_reconcile(second, expected):
    operator = Operator()
    operator.log(resource_version="1", written_version="2", empty_write=True)
    operator.wait(0.1)
    operator.log(resource_version=second)
    operator.end()
    assert operator.verdicts == expected
