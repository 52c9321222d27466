from functools import partial

import pytest

from tests.conformance import stories
from tests.conformance.operators import GoOperator
from tests.support.programs import wait_until

pytestmark = [pytest.mark.conformance, pytest.mark.timeout(1200)]


def faulty_and_fixed(kind, **options):
    return [partial(GoOperator, kind=kind, fixed=fixed, **options) for fixed in (False, True)]


def test_restamping_after_a_restart_is_one_finding_from_watch_metrics_logs_and_audit(watch):
    sources = ("logs", "metrics", "audit")
    faulty, fixed = watch(stories.restart_with_many_objects, *faulty_and_fixed("Exchange"), sources=sources)

    finding = faulty.settled_findings("transition-time-rewrite")["transition-time-rewrite"]
    assert finding["fields"] == ["status.conditions[type=Ready].lastTransitionTime"]
    assert (finding["managers"], finding["controller"], finding["objectCount"]) == (["manager"], "exchange", 60)
    assert "restart" in finding["summary"]
    assert fixed.findings() == []


def test_a_requeue_loop_that_writes_nothing_is_a_storm(watch):
    faulty, fixed = watch(stories.start_with_objects, *faulty_and_fixed("Poller"))

    finding = faulty.settled_findings("reconcile-storm")["reconcile-storm"]
    assert (finding["controller"], finding["objectCount"]) == ("poller", 3)
    assert fixed.findings() == []


def test_a_stuck_worker_is_a_stalled_controller(watch):
    faulty, fixed = watch(stories.start_with_objects, *faulty_and_fixed("Worker"))

    finding = faulty.settled_findings("stalled-controller")["stalled-controller"]
    assert (finding["controller"], finding["severity"]) == ("worker", "critical")
    assert fixed.findings() == []


def test_an_error_that_comes_back_is_found_at_the_default_log_level_without_its_password(watch):
    faulty, fixed = watch(stories.start_with_objects, *faulty_and_fixed("Database", flags=()))

    finding = faulty.settled_findings("error-loop")["error-loop"]
    assert "cannot reach postgres" in finding["summary"]
    assert finding["objectCount"] == 3
    assert b"hunter2" not in b"".join(path.read_bytes() for path in faulty.app.data_dir.rglob("*") if path.is_file())
    assert fixed.findings() == []


@pytest.mark.parametrize("sources", [("logs",), ("metrics",), ("logs", "metrics")], ids="+".join)
def test_the_count_is_the_operators_own_across_a_restart(watch, sources):
    (run,) = watch(stories.start_with_objects, partial(GoOperator, kind="Worker", fixed=True), sources=sources)

    def counts_agree_at(count):
        run.operator.wait_for_reconciles(count)
        stories.wait_for_rest(run.operator, 1)
        wait_until(lambda: run.counted() >= run.operator.reconciles, lambda: f"{run.counted()} to reach {count}")
        stories.wait_for_rest(run.operator, 2)
        assert run.counted() == run.operator.reconciles

    counts_agree_at(6)
    run.operator.restart()
    run.operator.create("worker-4")
    counts_agree_at(11)
