"""What kubectl and the API server really write."""

import subprocess
from contextlib import ExitStack

import pytest

from collectors.files import read_files
from collectors.redaction import Redactor
from diagnosis.observations.cluster import ObjectSeen
from diagnosis.observations.logs import Audited
from tests.support.programs import Process, find_program, wait_until

pytestmark = pytest.mark.slow

SPEC = {"on": "yes", "at": "12:30", "id": "1e5", "big": 10**12, "half": 0.5, "tiny": 1e-9, "text": "naïve\n  二\n"}


def read(path, kind):
    with read_files([path], Redactor(b"key")) as files:
        return [each for each in files if type(each) is kind]


def test_kubectls_yaml_and_json_read_alike_and_the_audit_log_is_recognised(shared_control_plane, tmp_path):
    plane, namespace = shared_control_plane, "files"
    plane.create_namespace(namespace)
    path = plane.install_crd("files.example.com", "Sample", namespace)
    sample = {"apiVersion": "files.example.com/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": SPEC}
    plane.create(path, sample)
    get = [find_program("kubectl"), "--kubeconfig", plane.kubeconfig, "--cache-dir", tmp_path / "cache", "get"]
    get += ["samples.files.example.com", "-n", namespace, "--show-managed-fields"]

    for form in ("yaml", "json"):
        (tmp_path / form).write_bytes(subprocess.check_output([*get, "-o", form]))
    assert read(tmp_path / "yaml", ObjectSeen) == read(tmp_path / "json", ObjectSeen)
    assert read(tmp_path / "yaml", ObjectSeen)[0].object["spec"] == SPEC

    ways = [["-o", form, *events] for form in ("yaml", "json") for events in ([], ["--output-watch-events"])]
    with ExitStack() as stack:
        watches = [stack.enter_context(Process([*get, "-w", *way], tmp_path / "".join(way))) for way in ways]
        wait_until(lambda: all("tiny" in watch.output for watch in watches), "kubectl to list")
        plane.patch(f"{path}/a/status", {"status": {"phase": "Finished"}})
        wait_until(lambda: all("Finished" in watch.output for watch in watches), "kubectl to see the write")
    first, *others = (read(watch.log, ObjectSeen) for watch in watches)
    assert [(each.event, each.listed) for each in first] == [("ADDED", True), ("MODIFIED", False)]
    assert others == [first] * 3

    (tmp_path / "audit").write_bytes(plane.audit_log.read_bytes())
    assert [each.verb for each in read(tmp_path / "audit", Audited) if each.resource == "samples"] == [
        "create",
        "patch",
    ]
