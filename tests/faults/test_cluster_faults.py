"""What goes wrong between Loopscope and a cluster, against real processes, while a known stream of writes runs."""

import base64
import random
import subprocess
import sys
import time

import httpx
import pytest

from tests.faults.rig import GROUP, WIDGET, Rig, Stream
from tests.support.controlplane import CRDS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("faults")) as rig:
        yield rig


@pytest.fixture
def stream(rig, request):
    with Stream(rig, request.node.name[5:45].replace("_", "-").strip("-")) as stream:
        yield stream
    assert rig.app.items("/api/v1/findings") == []
    assert "Traceback" not in rig.app.process.output


def test_kill_9_at_random_moments_loses_and_repeats_nothing(rig, stream):
    moments = random.Random(9)
    for round_number in range(6):
        time.sleep(moments.uniform(0, 2))
        rig.app.process.kill()
        stream.advance()
        rig.app.process.start() if round_number % 2 == 0 else rig.app.start().wait_ready()
    assert stream.audit() == []
    assert rig.gaps()


def test_a_restart_of_the_api_server_is_a_gap(rig, stream):
    rig.plane.apiserver.kill()
    down_at = time.time()
    assert "unreachable" in rig.wait_source("local", "failing")["detail"]
    rig.wait_source(WIDGET, "failing")
    rig.assert_page_says("unreachable")
    rig.plane.start_apiserver()
    stream.advance()
    stream.audit()
    assert any(start <= down_at + 1 < end for start, end in rig.gaps())


def test_connections_that_go_silent_are_noticed_and_their_writes_replayed(rig, stream):
    rig.relay.silence()
    silent_at = time.time()
    rig.wait(lambda: any(start <= silent_at + 0.5 < (end or 0) for start, end in rig.gaps()), "a gap that has ended")
    assert stream.audit() == []


def test_a_rotated_token_is_picked_up(rig, stream):
    rig.expire_token()
    assert "rejects our credentials" in rig.wait_source("local", "failing")["detail"]
    rig.assert_page_says("rejects our credentials")
    rig.relay.cut()  # a watch that is running outlives its token
    rig.wait_source(WIDGET, "failing")
    rig.issue_token()
    rig.wait_source("local", "ok")
    assert stream.audit() == []


def test_rbac_taken_away_and_given_back(rig, stream):
    rig.revoke()

    def is_refused():
        rig.relay.cut()  # a watch that is running outlives its role
        return rig.source(WIDGET)["state"] == "forbidden"

    rig.wait(is_refused, "the watch to be refused")
    rig.assert_page_says("loopscope rbac")
    stream.advance()
    rig.grant()
    assert stream.audit() == []
    rig.wait(lambda: all(each["state"] == "ok" for each in rig.app.items("/api/v1/sources", source="watch")), "all")


def test_a_crd_deleted_and_made_again(rig, stream):
    crd = f"{CRDS}/widgets.{GROUP}"
    rig.plane.api.delete(crd).raise_for_status()
    rig.wait(lambda: rig.source(WIDGET) is None, "the watch to end")
    assert rig.revisions(stream.name)[-1]["event"] == "deleted"
    rig.plane.install_crd(GROUP, "Widget")
    rig.create(stream.name)
    stream.audit()
    assert [each["event"] for each in rig.revisions(stream.name)].count("created") == 2


def test_compaction_past_the_resume_point_while_one_object_is_made_again_and_one_deleted(tmp_path):
    # The watch cache would still have what etcd has compacted.
    with Rig(tmp_path, "--watch-cache=false") as rig, Stream(rig, "steady") as stream:
        first = rig.create("again", spec={"life": 1})
        rig.create("gone")
        rig.wait(lambda: rig.revisions("gone"), "both to be stored")
        rig.disconnect()
        for name in ("again", "gone"):
            rig.plane.api.delete(f"{rig.widgets}/{name}").raise_for_status()
        second = rig.create("again", spec={"life": 2})
        stream.advance()
        compaction = {"revision": stream.writes[-1].version, "physical": True}
        httpx.post(f"{rig.plane.etcd_url}/v3/kv/compaction", json=compaction, trust_env=False).raise_for_status()
        rig.reconnect()

        assert len(stream.audit()) >= 4
        assert [
            (each["event"], each["isWrite"], each["object"]["metadata"]["uid"]) for each in rig.revisions("again")
        ] == [
            ("created", True, first["metadata"]["uid"]),
            ("deleted", False, first["metadata"]["uid"]),
            ("created", False, second["metadata"]["uid"]),
        ]
        assert [(each["event"], each["isWrite"]) for each in rig.revisions("gone")][-1] == ("deleted", False)
        assert rig.app.items("/api/v1/findings") == []


def test_a_planted_secret_appears_nowhere(rig, stream):
    value = "planted-7f3a9c1e5b"
    encoded = base64.b64encode(value.encode()).decode()
    recording = rig.folder / "recording.jsonl"
    flags = ["--kubeconfig", rig.kubeconfig, "--config", rig.config, "-o", recording]
    with subprocess.Popen([sys.executable, "-m", "loopscope", "record", *flags], stderr=subprocess.PIPE) as recorder:
        try:
            rig.wait(lambda: recording.exists() and b'"READY"' in recording.read_bytes(), "the recording to begin")
            spec = {"password": value, "env": [{"name": "API_TOKEN", "value": value}], "url": f"db://u:{value}@db"}
            owner = rig.create("keeper", spec=spec)
            reference = {"apiVersion": owner["apiVersion"], "kind": "Widget", "name": "keeper"}
            metadata = {
                "name": "planted",
                "ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}],
                "annotations": {"kubectl.kubernetes.io/last-applied-configuration": f'{{"data":{{"k":"{encoded}"}}}}'},
            }
            core = "/api/v1/namespaces/default"
            event = {"involvedObject": reference | {"namespace": "default"}, "message": f"login with token={value}"}
            rig.plane.create(f"{core}/events", event | {"metadata": {"name": "planted"}, "reason": "LoginFailed"})
            rig.plane.create(f"{core}/secrets", {"metadata": metadata, "data": {"k": encoded}})
            rig.plane.patch(f"{core}/secrets/planted", {"data": {"k2": encoded}})
            rig.wait(lambda: len(rig.revisions("planted", "Secret")) == 2, "the Secret to be stored")
            rig.wait(lambda: all(mark in recording.read_bytes() for mark in (b'"k2"', b"LoginFailed")), "the recording")
        finally:
            recorder.terminate()
        places = [recorder.communicate()[1], recording.read_bytes(), rig.app.process.log.read_bytes()]
    assert stream.audit() == []

    assert rig.revisions("planted", "Secret")[-1]["object"]["data"]["k"].startswith("redacted:")
    for name in ("keeper", "planted"):
        [obj] = rig.app.items("/api/v1/objects", name=name)
        routes = [
            "/objects/{}",
            "/objects/{}/manifest.yaml",
            "/api/v1/objects/{}/revisions",
            "/api/v1/objects/{}/activity",
        ]
        places += [rig.app.http.get(route.format(obj["id"])).raise_for_status().content for route in routes]
    places += [path.read_bytes() for path in rig.app.data_dir.rglob("*") if path.is_file()]
    assert [place[:80] for place in places if value.encode() in place or encoded.encode() in place] == []


def test_an_object_of_one_and_a_half_megabytes(rig):
    text = random.Random(1).randbytes(750_000).hex()
    with Stream(rig, "beside-the-large-one") as stream:
        rig.create("large", spec={"text": text})
        rig.plane.patch(f"{rig.widgets}/large", {"spec": {"edited": True}})
        assert stream.audit() == []
    rig.wait(lambda: len(rig.revisions("large")) == 2, "both versions")
    assert [each["object"]["spec"] for each in rig.revisions("large")] == [
        {"text": text},
        {"text": text, "edited": True},
    ]
    [obj] = rig.app.items("/api/v1/objects", name="large")
    assert rig.app.http.get(f"/objects/{obj['id']}").is_success
    rig.plane.api.delete(f"{rig.widgets}/large").raise_for_status()
