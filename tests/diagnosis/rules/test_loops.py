"""Each form is a function from the pass's number to what the operator writes on that pass."""

import base64
import hashlib
import json
import random
import uuid

import pytest

from diagnosis.analysis.origins import RestartEvent, Restarts
from diagnosis.common.times import format_time
from diagnosis.kube.objects import GroupKind
from diagnosis.observations.cluster import Synced, WatchLost
from diagnosis.observations.metrics import ControllerSample
from tests.support.scenario import Scenario, condition

WIDGET = GroupKind("example.com", "Widget")


def chance(n):
    return random.Random(n)


def digest(n):
    return hashlib.sha256(str(n).encode()).hexdigest()


def suffix(n):
    return "".join(chance(n).choices("bcdfghjklmnpqrstvwxz2456789", k=5))


def shuffled(n, entries):
    return entries[n % len(entries) :] + entries[: n % len(entries)]


def status(**fields):
    return {"status": fields}


def ready(**fields):
    return status(conditions=[condition(**fields)])


def annotation(value):
    return {"metadata": {"annotations": {"example.com/note": value}}}


def restamp(n, now):
    return ready(lastTransitionTime=format_time(now))


def timestamp(n, now):
    return status(lastSeen=format_time(now))


def reorder(n, now):
    return status(zones=shuffled(n, ["a", "b", "c"]))


def nonce(n, now):
    return status(nonce=digest(n))


def flap(n, now):
    return status(phase=["Reconciling", "Ready"][n % 2])


def counter(n, now):
    return status(reconciles=n)


def fight(n, now):
    return {"by": ["scaler", "operator"][n % 2], "spec": {"replicas": 2 + n % 2}}


def empty(n, now):
    return status(extras=[None, {}][n % 2])


def run(form, *, period=2.0, seconds=90, objects=1, scenario=None, **options):
    scenario = scenario or Scenario(**options)
    widgets = [scenario.create(f"w{i}", spec={"size": 1}, status={"kept": 1}) for i in range(objects)]
    for n in range(int(seconds / period) + 1):
        for i, widget in enumerate(widgets):
            scenario.wait(period / objects)
            scenario.write(widget, **form(n + 1000 * i if form is nonce else n, scenario.now))
    scenario.wait(1)
    scenario.end()
    return scenario


FAULTS = {
    "transition-time-rewrite": {
        "plain": (restamp, "status.conditions[type=Ready].lastTransitionTime"),
        "with the probe time": (
            lambda n, now: ready(lastTransitionTime=format_time(now), lastProbeTime=format_time(now)),
            "lastTransitionTime",
        ),
        "in a map": (
            lambda n, now: status(conditions={"Ready": {"status": True, "lastTransitionTime": format_time(now)}}),
            "status.conditions.Ready.lastTransitionTime",
        ),
        "under a listener": (
            lambda n, now: status(listeners=[{"name": "web", **restamp(n, now)["status"]}]),
            "status.listeners[name=web].conditions[type=Ready].lastTransitionTime",
        ),
        "as epoch seconds": (lambda n, now: ready(last_transition_time=int(now)), "last_transition_time"),
        "in Go's format": (
            lambda n, now: ready(transitionTime=format_time(now)[:19].replace("T", " ") + " +0000 UTC"),
            "transitionTime",
        ),
    },
    "volatile-field": {
        "timestamp": (timestamp, "status.lastSeen"),
        "epoch milliseconds": (lambda n, now: status(seen=int(now * 1000)), "status.seen"),
        "time in a message": (lambda n, now: ready(message=f"checked at {format_time(now)}"), ".message"),
        "time with a duration": (
            lambda n, now: status(lastRun=format_time(now), lastDuration=f"{chance(n).random():.3f}s"),
            "lastRun",
        ),
        "age": (lambda n, now: status(age=f"{n // 30}m{2 * n % 60}s"), "status.age"),
        "counter": (counter, "status.reconciles"),
        "polls while waiting": (lambda n, now: status(phase="Pending", polls=n), "status.polls"),
        "counter in an annotation": (lambda n, now: annotation(str(n)), "example.com/note"),
        "attempt in a message": (lambda n, now: ready(status="False", message=f"sync failed, attempt {n}"), "message"),
        "port in an error": (
            lambda n, now: ready(status="False", message=f"read 10.1.2.3:{chance(n).randint(32768, 60999)}: refused"),
            "message",
        ),
        "pointer in a message": (lambda n, now: ready(message=f"bad value 0xc000{digest(n)[:6]}"), "message"),
        "temporary folder": (lambda n, now: ready(message=f"in /tmp/b-{chance(n).randrange(10**9)}/x"), "message"),
        "uuid": (lambda n, now: status(a={"b": {"run": str(uuid.UUID(digest(n)[:32]))}}), "status.a.b.run"),
        "generated name": (lambda n, now: status(pod=f"worker-{suffix(n)}"), "status.pod"),
        "generated name in a list": (lambda n, now: status(pods=[{"name": f"w-{suffix(n)}"}]), "status.pods"),
        "letters alone": (lambda n, now: status(word="".join(chance(n).choices("aeioubcd", k=12))), "status.word"),
        "base64": (lambda n, now: {"data": {"a": base64.b64encode(digest(n).encode()).decode()}}, "data.a"),
        "random number": (lambda n, now: status(pick=chance(n).randrange(2**62)), "status.pick"),
        "template annotation": (lambda n, now: {"spec": {"template": annotation(format_time(now))}}, "spec.template"),
        "header of a long file": (
            lambda n, now: {"data": {"conf": "a = 1\n" * 400 + f"# made {format_time(now)}\n"}},
            "data.conf",
        ),
        "ring of runs": (
            lambda n, now: status(runs=[{"at": format_time(now - 2 * i), "ok": True} for i in range(5)]),
            "status.runs",
        ),
        "own generation": (lambda n, now: status(observedGeneration=n), "status.observedGeneration"),
    },
    "unstable-order": {
        "strings": (reorder, "status.zones"),
        "env": (
            lambda n, now: {"spec": {"env": shuffled(n, [{"name": name, "value": "1"} for name in "ABC"])}},
            "spec.env",
        ),
        "entries with no key": (lambda n, now: status(ports=shuffled(n, [{"port": 1}, {"port": 2}])), "status.ports"),
        "conditions": (lambda n, now: status(conditions=shuffled(n, [condition(), condition("Synced")])), "conditions"),
        "lines": (lambda n, now: {"data": {"hosts": "\n".join(shuffled(n, ["a 1", "b 2", "c 3"]))}}, "data.hosts"),
        "items in a message": (
            lambda n, now: ready(message="waiting for: " + ", ".join(shuffled(n, ["db", "cache", "web"]))),
            "message",
        ),
        "keys of JSON": (lambda n, now: annotation(json.dumps(dict(shuffled(n, [("a", 1), ("b", 2)])))), "note"),
        "now and then the same": (lambda n, now: status(zones=chance(n).sample("abc", 3)), "status.zones"),
    },
    "field-fight": {
        "replicas": (fight, "spec.replicas"),
        "label set and removed": (
            lambda n, now: {"by": "ab"[n % 2], "metadata": {"labels": {"team": ["x", None][n % 2], "k": "v"}}},
            "metadata.labels.team",
        ),
        "injected container": (
            lambda n, now: {
                "by": "ab"[n % 2],
                "spec": {"containers": [{"name": "app"}, {"name": "mesh"}][: 1 + n % 2]},
            },
            "spec.containers[name=mesh]",
        ),
        "two writers of status": (lambda n, now: {"by": "ab"[n % 2], **status(address="xy"[n % 2])}, "status.address"),
        "one writer of spec": (lambda n, now: {"spec": {"image": f"app:{1 + n % 2}"}}, "spec.image"),
        "three values": (lambda n, now: {"by": "abc"[n % 3], "spec": {"replicas": 1 + n % 3}}, "spec.replicas"),
        "an autoscaler's changing answer": (
            lambda n, now: {"by": "ab"[n % 2], "spec": {"replicas": 1 if n % 2 else chance(n).randint(3, 9)}},
            "spec.replicas",
        ),
    },
    "status-flap": {
        "phase": (flap, "status.phase"),
        "three phases": (lambda n, now: status(phase=["New", "Trying", "Failed"][n % 3]), "status.phase"),
        "boolean": (lambda n, now: status(ready=bool(n % 2)), "status.ready"),
        "count": (lambda n, now: status(readyReplicas=3 * (n % 2)), "status.readyReplicas"),
        "condition": (
            lambda n, now: ready(status=["True", "False"][n % 2], lastTransitionTime=format_time(now)),
            "status.conditions[type=Ready].status",
        ),
        "condition added and removed": (
            lambda n, now: status(
                conditions=[condition(), condition("Busy", lastTransitionTime=format_time(now))][: 1 + n % 2]
            ),
            "status.conditions[type=Busy]",
        ),
        "with a fresh id in each error": (
            lambda n, now: ready(status=["True", "False"][n % 2], message=f"request {digest(n)[:12]}" * (n % 2)),
            "status.conditions[type=Ready].status",
        ),
    },
    "empty-write": {
        "missing and empty": (empty, "status.extras"),
        "empty list and string": (lambda n, now: status(extras=[[], ""][n % 2]), "status.extras"),
    },
}


@pytest.mark.parametrize(("rule", "name"), [(rule, name) for rule, forms in FAULTS.items() for name in forms])
def test_each_form_of_a_fault_gets_one_finding_that_names_its_field(rule, name):
    form, field = FAULTS[rule][name]
    scenario = run(form)
    assert scenario.verdicts == [(rule, "warning")]
    (finding,) = scenario.findings
    assert field in finding.fields[0]
    assert "kubectl" not in finding.managers
    assert len(finding.evidence["diffs"]) == 3


HARMLESS = {
    "progress with a total": lambda n, now: status(items=n, total=500, updatedAt=format_time(now)),
    "progress in words": lambda n, now: ready(status="False", message=f"copied {n} of 500 volumes"),
    "progress with no failures": lambda n, now: status(message=f"{n}/500 done, 0 failed"),
    "progress toward the spec": lambda n, now: {"spec": {"shards": 500}, **status(shards=n)},
    "percent": lambda n, now: status(progress=f"{n * 1.5}%", lastUpdate=format_time(now)),
    "a count while in progress": lambda n, now: status(phase="InProgress", tables=n),
    "a position in the past": lambda n, now: status(phase="Restoring", upTo=format_time(1.7e9 + 3600 * n)),
    "counts in a rollout": lambda n, now: status(phase="Updating", available=12 + n % 2),
    "countdown": lambda n, now: status(pending=500 - n),
    "progress with the current item": lambda n, now: status(done=n, item=f"pvc-{digest(n)[:12]}"),
    "progress through phases": lambda n, now: status(upgraded=n // 2, total=90, phase=["Drain", "Boot"][n % 2]),
    "bytes": lambda n, now: status(bytesWritten=n * n * 4096, sampledAt=format_time(now)),
    "throughput": lambda n, now: status(records=sum(chance(i).randint(50, 900) for i in range(n))),
    "load": lambda n, now: status(load=round(chance(n).uniform(0, 4), 2), sampledAt=format_time(now)),
    "small count": lambda n, now: status(sessions=chance(n).randint(3, 6)),
    "quantity": lambda n, now: status(
        cpu=f"{chance(n).randint(100, 900)}m", memory=f"{chance(-n).randint(500, 520)}Mi"
    ),
    "measurement in a message": lambda n, now: ready(message=f"replica is {chance(n).randint(5, 400)} ms behind"),
    "steps of an installation": lambda n, now: status(
        step=f"installing {'abcdefg'[n % 7]}o{'x' * (n // 7)}a", at=format_time(now)
    ),
    "a list that fills": lambda n, now: status(parts=[f"part-{i}" for i in range(n)], at=format_time(now)),
    "entries with slow heartbeats": lambda n, now: status(
        nodes=[{"name": f"n{i}", "seen": format_time(1.8e9 + (n + i) // 15 * 30)} for i in range(15)]
    ),
    "releases": lambda n, now: {"by": "release", "spec": {"image": f"app:1.{n}.0"}},
    "scaling up": lambda n, now: {"by": "scaler", "spec": {"replicas": n}},
    "an autoscaler at work": lambda n, now: {"by": "scaler", "spec": {"replicas": chance(n).randint(3, 12)}},
    "leader annotation": lambda n, now: {
        "metadata": {"annotations": {"control-plane.alpha.kubernetes.io/leader": format_time(now)}}
    },
}


@pytest.mark.parametrize("name", HARMLESS)
def test_new_information_is_no_loop(name):
    assert [finding.summary for finding in run(HARMLESS[name], seconds=240).findings] == []


LOOPS = {
    "transition-time-rewrite": restamp,
    "volatile-field": timestamp,
    "unstable-order": reorder,
    "field-fight": fight,
    "status-flap": flap,
    "empty-write": empty,
}


def alarms(scenario):
    return [verdict for verdict in scenario.verdicts if verdict[1] != "info"]


@pytest.mark.parametrize("rule", LOOPS)
@pytest.mark.parametrize(
    ("period", "seconds", "severity"),
    [
        (1, 55, None),
        (1, 66, "warning"),
        (9.5, 200, "warning"),
        (0.11, 66, "warning"),
        (0.09, 66, "critical"),
    ],
)
def test_a_fast_loop_has_to_keep_up_for_a_minute(rule, period, seconds, severity):
    assert alarms(run(LOOPS[rule], period=period, seconds=seconds)) == ([(rule, severity)] if severity else [])


@pytest.mark.parametrize("rule", LOOPS)
def test_a_slower_loop_with_no_cost_is_a_warning_only_when_its_content_proves_it(rule):
    is_proved = rule in ("unstable-order", "field-fight")
    assert alarms(run(LOOPS[rule], period=10.5, seconds=200)) == ([(rule, "warning")] if is_proved else [])


@pytest.mark.parametrize(
    ("form", "objects", "expected"),
    [
        (restamp, 22, [("transition-time-rewrite", "warning")]),
        (restamp, 18, [("transition-time-rewrite", "info")]),
        (reorder, 22, [("unstable-order", "warning")]),
        (fight, 22, [("field-fight", "warning")]),
        (nonce, 22, [("volatile-field", "warning")]),
        (nonce, 18, [("volatile-field", "info")]),
        (lambda n, now: status(source=digest(n)), 22, []),  # one new commit reaches them all
        (timestamp, 60, []),
        (counter, 60, []),
        (flap, 60, []),
    ],
)
def test_a_slow_loop_counts_when_its_content_is_a_defect_and_the_kind_is_written_each_second(form, objects, expected):
    scenario = run(form, period=20, seconds=200, objects=objects)
    assert scenario.verdicts == expected
    assert all(finding.object_count == objects for finding in scenario.findings)


def test_a_heartbeat_is_a_loop_when_the_queue_never_drains():
    scenario = Scenario()

    def form(n, now):
        busy = {"results": {"requeue_after": 20}, "queue_depth": 5, "shows_polling": True}
        scenario.observe(ControllerSample(now, "pod", "widget", "controller-runtime", 20, **busy))
        return timestamp(n, now)

    assert run(form, period=20, seconds=200, scenario=scenario).verdicts == [("volatile-field", "warning")]


@pytest.mark.parametrize(
    ("form", "writes", "expected"),
    [
        (restamp, 2, []),
        (restamp, 3, [("transition-time-rewrite", "warning")]),
        (reorder, 3, []),
        (reorder, 4, [("unstable-order", "warning")]),
        (fight, 3, []),
        (fight, 5, [("field-fight", "warning")]),
        (flap, 4, []),
        (flap, 6, [("status-flap", "warning")]),
        (lambda n, now: {"by": "test", "spec": {"replicas": n % 2}}, 8, []),
    ],
)
def test_the_ci_profile_judges_content_without_waiting(form, writes, expected):
    assert run(form, period=1, seconds=writes - 1, profile="ci").verdicts == expected


@pytest.mark.parametrize("profile", ["default", "ci"])
def test_status_that_answers_edits_is_no_flap(profile):
    scenario = Scenario(profile=profile)
    widget = scenario.create(spec={"image": "app:0"})
    for n in range(40):
        scenario.write(widget, by="release", spec={"image": f"app:1.{n}"})
        for phase in ("Updating", "Ready"):
            scenario.wait(2)
            scenario.write(widget, status={"phase": phase, "at": scenario.stamp, "observedGeneration": n + 2})
    assert scenario.findings == []


def test_the_ci_profile_counts_restamps_across_edits():
    scenario = Scenario(profile="ci")
    widget = scenario.create(spec={"size": 0})
    for n in range(3):
        scenario.write(widget, by="test", spec={"size": n})
        scenario.write(widget, **restamp(n, scenario.now))
        scenario.wait(6)
    assert scenario.verdicts == [("transition-time-rewrite", "warning")]


def test_lease_renewals_are_never_loops():
    scenario = Scenario()
    lease = scenario.create(kind="Lease", api_version="coordination.k8s.io/v1", spec={})
    for _ in range(100):
        scenario.wait(2)
        scenario.write(lease, spec={"renewTime": scenario.stamp})
    assert scenario.findings == []


@pytest.mark.parametrize("period", [11, 14, 30])
def test_catching_up_after_a_gap_does_not_make_a_heartbeat_a_loop(period):
    scenario = Scenario()
    widget = scenario.create(status={})
    scenario.observe(WatchLost(scenario.now, WIDGET))
    scenario.wait(600)
    scenario.observe(Synced(scenario.now, WIDGET))
    for n in range(50):
        scenario.write(widget, **timestamp(n, scenario.now - 600 + n * 11))
    for n in range(30):
        scenario.wait(period)
        scenario.write(widget, **timestamp(n, scenario.now))
    assert scenario.findings == []


def test_incidental_fields_fold_under_their_cause():
    def form(n, now):
        return status(
            **ready(message=f"request {digest(n)}", lastTransitionTime=format_time(now))["status"], at=format_time(now)
        )

    (finding,) = run(form).findings
    assert finding.fields == ["status.conditions[type=Ready].message"]
    assert finding.evidence["passengers"] == ["status.at"]


def test_an_owner_that_mirrors_a_fight_over_its_child_gets_no_finding_of_its_own():
    scenario = Scenario()
    owner = scenario.create(spec={})
    child = scenario.create("web", "Deployment", "apps/v1", owner=owner, spec={"replicas": 1})
    for n in range(60):
        scenario.wait(2)
        scenario.write(owner, **flap(n, scenario.now))
        scenario.write(child, **fight(n, scenario.now))
        scenario.write(child, by="kube-controller-manager", status={"replicas": 2 + n % 2})
    (finding,) = scenario.findings
    assert (finding.rule, finding.managers) == ("field-fight", ["operator", "scaler"])
    assert [effect["rule"] for effect in finding.effects] == ["status-flap"]
    assert finding.evidence["sides"] == [{"managers": ["scaler"], "value": 2}, {"managers": ["operator"], "value": 3}]


def test_a_secret_watched_as_metadata_loops_as_an_inferred_volatile_field():
    scenario = Scenario()
    secret = scenario.create(kind="Secret", api_version="v1", partial=True)
    for _ in range(45):
        scenario.wait(2)
        scenario.touch(secret)
    assert scenario.verdicts == [("volatile-field", "warning")]


def test_a_writer_that_only_removes_is_inferred():
    scenario = Scenario()
    child = scenario.create(by="operator", spec={"size": 1}, metadata={"labels": {"app": "web"}})
    for n in range(45):
        scenario.wait(2)
        scenario.write(child, by=["tagger", None][n % 2], metadata={"labels": {"team": ["x", None][n % 2]}})
    assert (
        "tagger keeps setting metadata.labels.team of Widget shop/a, and operator, it seems,"
        in scenario.findings[0].summary
    )


def test_one_empty_write_is_advice():
    scenario = Scenario()
    scenario.write(scenario.create(spec={}), status={})
    scenario.wait(2)
    assert scenario.verdicts == [("empty-write", "info")]


@pytest.mark.parametrize("what", ["restart", "edit", None])
def test_a_finding_says_what_the_loop_began_with(what):
    scenario = Scenario()
    widget = scenario.create(spec={"size": 1}, **restamp(0, scenario.now))
    scenario.wait(3600)
    if what == "restart":
        scenario.engine.get(Restarts).add(RestartEvent(scenario.now, "restart", "widget", WIDGET))
    if what == "edit":
        scenario.write(widget, by="kubectl", spec={"size": 2})
    for n in range(45):
        scenario.wait(2)
        scenario.write(widget, **restamp(n, scenario.now))
    assert (scenario.findings[0].evidence["beganWith"] or {}).get("what") == what


@pytest.mark.parametrize(
    ("manager", "advice"),
    [("manager", "meta.SetStatusCondition"), ("widgetreconciler", "noUpdate"), ("kopf", "patch.status")],
)
def test_the_fix_speaks_the_framework_s_language(manager, advice):
    assert advice in run(lambda n, now: {"by": manager, **restamp(n, now)}).findings[0].fix


@pytest.mark.parametrize(
    "config",
    [
        {"rules": {"volatile-field": {"period": "1s"}}},
        {"rules": {"volatile-field": {"kinds": {"Widget.example.com": {"after": "5m"}}}}},
        {"quirks": [{"kind": "Widget", "measurements": ["status.last*"]}]},
        {"ignore": [{"kind": "Widget", "field": "status.lastSeen", "reason": "known"}]},
    ],
)
def test_configuration_can_quieten_a_loop(config):
    assert run(timestamp, config=config).findings == []


def test_the_evidence_moves_on_to_other_objects_when_the_first_ones_stop_looping():
    scenario = Scenario()
    widgets = [scenario.create(f"w{n}", **restamp(0, scenario.now)) for n in range(30)]
    for looping in (widgets, widgets[20:]):
        storm(scenario, looping, 90)

    (finding,) = scenario.findings
    shown = finding.evidence["diffs"]
    assert len(shown) == 3
    assert all(write["object"]["name"] == "w20" and write["time"] > format_time(scenario.now - 15) for write in shown)


def storm(scenario, widgets, seconds):
    for n in range(seconds):
        scenario.wait(1)
        for widget in widgets:
            scenario.write(widget, **restamp(n, scenario.now))


@pytest.mark.parametrize("seconds", [0, 7])
def test_a_large_critical_loop_soon_counts_a_new_object_and_dates_its_end(seconds):
    scenario = Scenario()
    widgets = [scenario.create(f"w{n}", **restamp(0, scenario.now)) for n in range(151)]
    storm(scenario, widgets[:150], 63)
    assert [(each.severity, each.object_count) for each in scenario.findings] == [("critical", 150)]
    storm(scenario, widgets, 7)
    assert [each.object_count for each in scenario.findings] == [151]
    storm(scenario, widgets, seconds)
    stopped_at = scenario.now
    scenario.wait(120)
    [finding] = scenario.findings
    assert finding.last_seen_at == stopped_at
    assert finding.resolved_at < stopped_at + 80  # a silence of 10 s, the next measure, and the quiet period
