import pytest

from tests.collectors.logs.reading import captured, reconciles


@pytest.mark.parametrize(("name", "kind"), [("kopf-full", ""), ("kopf-json", "Bucket")])
def test_each_run_of_a_real_handler_is_a_reconcile(name, kind):
    found = reconciles(captured(name))
    assert [(each.controller, each.kind, each.namespace, each.name) for each in found] == [
        ("provision", kind, "shop", "bucket-1")
    ] * 4
    assert all(each.error.startswith("the store refused bucket-1: token=redacted:") for each in found)
    assert not any(each.exhausted for each in found)


def test_verbose_gives_the_duration():
    (found,) = reconciles(captured("kopf-verbose"))
    assert found.outcome == "success"
    assert found.started < found.time


@pytest.mark.parametrize(
    ("message", "outcome", "error", "exhausted"),
    [
        ("Timer 'h' succeeded.", "requeue_after", "", False),
        ("Handler 'h' failed temporarily: busy", "error", "busy", False),
        ("Handler 'h' failed permanently: bad spec", "error", "bad spec", True),
        ("Handler 'h' failed temporarily but will exceed 3 retries: busy", "error", "busy", True),
        ("Handler 'h' has exceeded 3 retries.", "error", "has exceeded 3 retries.", True),
        (
            "Handler 'h' failed with an exception. Will retry.\nTraceback (most recent call last):\n"
            '  File "h.py", line 1\n    spec["size"]\nKeyError: size',
            "error",
            "KeyError: size",
            False,
        ),
    ],
)
def test_outcomes_in_the_plain_format(message, outcome, error, exhausted):
    (found,) = reconciles(f"[global] {message}")
    assert (found.namespace, found.name) == ("", "global")
    assert (found.outcome, found.error, found.exhausted) == (outcome, error, exhausted)


def test_an_activity_is_no_reconcile():
    assert reconciles("[2026-01-01 12:00:00,000] kopf.activities.star [INFO    ] Activity 'login' succeeded.") == []
