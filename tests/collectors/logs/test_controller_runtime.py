import json

import pytest

from diagnosis.observations.logs import OperatorStarted
from tests.collectors.logs.reading import NOON, captured, make_parser, observe, reconciles


def line(message, second=0, reconcile="a", name="web", level="info", **fields):
    identity = {"controller": "widget", "controllerKind": "Widget", "namespace": "shop", "name": name}
    record = {"level": level, "ts": NOON + second, "msg": message, **identity, "reconcileID": reconcile, **fields}
    return json.dumps(record) + "\n"


@pytest.mark.parametrize(
    ("name", "kind", "outcomes"),
    [
        ("go-json", "Worker", {"success"}),
        ("go-console", "Database", {"error"}),
        ("go-klog", "Poller", {"success", "requeue_after"}),
        ("go-info", "Database", {"error"}),
    ],
)
def test_every_reconcile_of_a_real_log_is_rebuilt(name, kind, outcomes):
    log = captured(name)
    found = reconciles(log)

    assert len(found) == log.count("Looking after it")
    assert {each.outcome for each in found} == outcomes
    assert {(each.controller, each.group, each.kind, each.namespace) for each in found} == {
        (kind.lower(), "go.example.com", kind, "shop")
    }
    assert all(each.name.startswith(kind.lower()) and not each.repeated_steps for each in found)


def test_a_poll_has_its_duration_and_delay():
    poll = reconciles(captured("go-klog"))[2]
    assert 0 < poll.time - poll.started < 1
    assert poll.delay == pytest.approx(0.05)


def test_a_restart_is_seen():
    assert sum(isinstance(each, OperatorStarted) for each in observe(captured("go-json"))) == 2


def test_an_error_loses_its_password():
    error = reconciles(captured("go-console"))[0].error
    assert error.startswith("cannot reach postgres://app:redacted:")
    assert "hunter2" not in error


@pytest.mark.parametrize(("name", "is_hidden"), [("go-info", True), ("go-json", False)])
def test_a_level_that_hides_reconciles_names_the_flag_that_shows_them(name, is_hidden):
    parser = make_parser()
    assert {each.inferred for each in reconciles(captured(name), parser)} == {is_hidden}
    assert ("--zap-log-level=5" in parser.advice) == is_hidden


def test_an_operators_own_words_do_not_pass_for_the_frameworks():
    parser = make_parser()
    (found,) = reconciles(line("Reconciling") + line("Reconcile successful"), parser)
    assert (found.inferred, found.outcome) == (True, "unknown")
    assert parser.advice


def test_interleaved_workers_are_told_apart_by_their_ids():
    log = line("Start") + line("Start", 0, "b", "api") + line("Reconciler error", 1, level="error", error="boom")
    assert {(each.name, each.error) for each in reconciles(log)} == {("web", "boom"), ("api", "")}


def test_a_step_repeats_only_when_its_fields_do_too():
    log = line("Applying", child="a") + line("Applying", child="b") + line("Fetching 7 keys") * 2
    assert reconciles(log)[0].repeated_steps == {"Fetching # keys": 2}


def test_a_slow_step_does_not_count_twice():
    other = line("Start", 10, "b", "api")
    assert [each.name for each in reconciles(line("Start") + other + line("Done", 30))] == ["web", "api"]


def test_after_one_slow_failure_silence_is_no_longer_taken_for_success():
    log = "".join(
        line("Start", start, name) + line("Reconciler error", start + 30, name, level="error", error="timeout")
        for start, name in [(0, "a"), (40, "b"), (80, "c")]
    )
    assert [each.outcome for each in reconciles(log)] == ["unknown", "error", "error", "error"]


def test_a_terminal_error_is_not_retried():
    assert reconciles(line("Reconciler error", level="error", error="terminal error: bad spec"))[0].exhausted


@pytest.mark.parametrize(
    "log",
    [
        '{"level":"error","ts":1767268800.5,"logger":"controller-runtime.manager.controller.widget",'
        '"msg":"Reconciler error","reconciler group":"example.com","reconciler kind":"Widget","name":"web",'
        '"namespace":"shop","error":"boom"}',
        '1.7672688005e+09\tERROR\tcontroller.widget\tReconciler error\t{"reconciler group": "example.com", '
        '"reconciler kind": "Widget", "name": "web", "namespace": "shop", "error": "boom"}\nmain.run\n\t/app/main.go:1',
        '2026-01-01T12:00:00.500Z\tERROR\tcontroller-runtime.controller\tReconciler error\t{"controller": "widget", '
        '"request": "shop/web", "error": "boom"}',
        'E0101 12:00:00.500000       1 controller.go:3] "Reconciler error" err="boom" controller="widget" '
        'controllerKind="Widget" Widget="shop/web" namespace="shop" name="web" reconcileID="a" name="child"',
        'E0101 12:00:00.500000       1 controller.go:3] "Reconciler error" err=<\n\tboom\n > controller="widget" '
        'namespace="shop" name="web" reconcileID="a"',
        'E0101 12:00:00.500000       1 controller.go:3] controller/widget "msg"="Reconciler error" "error"="boom" '
        '"name"="web" "namespace"="shop" "reconciler group"="example.com" "reconciler kind"="Widget"',
        'time=2026-01-01T12:00:00.500Z level=ERROR msg="Reconciler error" controller=widget namespace=shop name=web '
        "reconcileID=a err=boom",
        '{"ts":1767268800500.0,"msg":"Reconciler error","controller":"widget","controllerKind":"Widget","name":"child",'
        '"Widget":{"name":"web","namespace":"shop"},"reconcileID":"a","err":"boom"}',
    ],
    ids=["0.9 json", "0.11 console", "0.5 console", "klog", "klog on many lines", "klogr", "slog", "klog json"],
)
def test_errors_are_read_in_old_and_other_layouts(log):
    (found,) = reconciles(log)
    assert (found.controller, found.namespace, found.name, found.error) == ("widget", "shop", "web", "boom")
    assert found.time == NOON + 0.5


def test_before_reconcile_ids_an_operators_first_line_marks_each_reconcile():
    def old(message, name):
        fields = {"reconciler kind": "Exchange", "name": name, "namespace": "shop"}
        return (
            json.dumps({"level": "info", "ts": NOON, "logger": "controller.exchange", "msg": message} | fields) + "\n"
        )

    log = "".join(old("Start reconciling", name) + old("Finished", name) for name in "abab")
    assert sorted(each.name for each in reconciles(log)) == list("aabb")
