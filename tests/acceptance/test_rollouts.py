"""A real kube-controller-manager at work is no loop. The test marks Pods ready, as there is no kubelet."""

import json
import subprocess
import sys
import time

import pytest

from tests.support.programs import Process, wait_until

DEPLOYMENTS, PODS = "/apis/apps/v1/namespaces/default/deployments", "/api/v1/namespaces/default/pods"
READY = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}


def deployment(name, owner):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {
        key: owner["metadata"][key] for key in ("name", "uid")
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "image": "app:0"}]}}
    return {
        "metadata": {"name": name, "ownerReferences": [reference | {"controller": True}]},
        "spec": {
            "replicas": 12,
            "selector": {"matchLabels": {"app": name}},
            "strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
            "template": template,
        },
    }


def roll_out(plane, pause):
    def step():
        for pod in plane.api.get(PODS, params={"fieldSelector": "status.phase=Pending"}).json()["items"]:
            plane.patch(f"{PODS}/{pod['metadata']['name']}/status", READY, "kubelet")
        time.sleep(pause)
        return all(
            each["status"].get("observedGeneration") == each["metadata"]["generation"]
            and {each["status"].get(key) for key in ("replicas", "updatedReplicas", "readyReplicas")} == {12}
            for each in plane.api.get(DEPLOYMENTS).json()["items"]
        )

    wait_until(step, "the rollout", timeout=200)


@pytest.mark.slow
def test_rollouts_under_a_custom_owner_raise_no_finding(control_plane, tmp_path):
    plane, recording = control_plane, tmp_path / "rollouts.jsonl"
    loopscope = [sys.executable, "-m", "loopscope"]
    config = tmp_path / "loopscope.yaml"
    config.write_text("watch: {extraKinds: [Pod, ReplicaSet]}")
    sites = plane.install_crd("web.example.com", "Site")
    plane.start_controllers()
    owner = plane.create(sites, {"apiVersion": "web.example.com/v1", "kind": "Site", "metadata": {"name": "shop"}})
    for name in ("front", "back"):
        plane.create(DEPLOYMENTS, deployment(name, owner))
    with Process(
        [*loopscope, "record", "--kubeconfig", plane.kubeconfig, "--config", config, "-o", recording],
        tmp_path / "record.log",
    ) as recorder:
        roll_out(plane, 0)
        wait_until(lambda: recording.exists() and b'"kind":"Pod"' in recording.read_bytes(), "Pods to be watched", 120)
        for version, pause in [(1, 5.5), (2, 0), (3, 0)]:  # the first keeps up for over a minute
            plane.patch(f"{sites}/shop", {"spec": {"version": version}}, "kubectl")
            for name in ("front", "back"):
                containers = [{"name": "app", "image": f"app:{version}"}]
                plane.patch(
                    f"{DEPLOYMENTS}/{name}",
                    {"spec": {"template": {"spec": {"containers": containers}}}},
                    "site-operator",
                )
            roll_out(plane, pause)
        recorder.terminate()
    assert recording.read_text().count('"MODIFIED"') > 300
    for profile in ("default", "ci"):
        done = subprocess.run(
            [*loopscope, "check", recording, "--profile", profile, "--format", "json"], capture_output=True
        )
        assert [each["summary"] for each in json.loads(done.stdout)["findings"] if each["severity"] != "info"] == []
