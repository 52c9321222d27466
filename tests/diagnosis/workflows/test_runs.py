import base64
import gzip
import json

import brotli
import pytest
import zstandard

from tests.diagnosis.workflows.runs import A_FAILED, FAILED_A, RUNS, A, B, C, dag
from tests.diagnosis.workflows.stage import Stage, argo_node, argo_workflow, at, pipeline_run, task_run


def staged(*objects, seconds=700):
    stage = Stage()
    stage.add_all(objects)
    stage.wait(seconds)
    return stage


@pytest.mark.parametrize(("objects", "state", "roots"), RUNS.values(), ids=RUNS)
def test_runs(objects, state, roots):
    stage = staged(*objects)
    assert (stage.graph["state"], stage.roots, len(stage.ours)) == (state, roots, len(roots))
    assert all(finding.objects[0]["name"] == objects[0]["metadata"]["name"] for finding in stage.ours)


def packed(content, compress):
    run = argo_workflow(dag("a"), [A_FAILED, B])
    nodes = json.dumps(run["status"].pop("nodes")).encode()
    run["status"]["compressedNodes"] = base64.b64encode(compress(content or nodes)).decode()
    return run


CODECS = [gzip.compress, zstandard.compress, lambda content: brotli.compress(content, quality=1)]


@pytest.mark.parametrize("compress", CODECS)
def test_compressed_nodes_are_read(compress):
    assert staged(packed(None, compress)).roots == FAILED_A


@pytest.mark.parametrize("compress", CODECS)
def test_nodes_that_unpack_too_far_are_unknown(compress):
    (node,) = staged(packed(b" " * (40 << 20), compress)).graph["nodes"]
    assert (node["state"], node["message"]) == ("unknown", "Its compressed nodes unpack to more than 32 MiB")


def test_nodes_that_cannot_be_decoded_are_unknown():
    assert staged(packed(b"\x1f\x8b cut short", bytes)).graph["state"] == "unknown"


def test_reruns_share_a_finding_until_one_succeeds():
    def run(name, first, phase, **status):
        return argo_workflow(dag("a"), [argo_node(f"{name}.a", first)], phase, name, **status)

    stage = staged(run("run-1", "Failed", "Failed"), run("run-2", "Failed", "Failed"))
    assert [finding.object_count for finding in stage.ours] == [2]
    stage.add(run("run-3", "Succeeded", "Succeeded", startedAt=at(600)))
    stage.wait(60)
    assert stage.roots == []


def test_a_finished_run_stops_being_news_after_a_day():
    assert staged(*RUNS["argo omitted"][0], seconds=90_000).roots == []


@pytest.mark.parametrize(
    ("objects", "early"),
    [
        ([argo_workflow(dag("a"), [argo_node("run.a", "Running"), B, C])], [("a", ["c"])]),
        ([argo_workflow(dag("a"), [argo_node("run.a", "Succeeded", end=-10), B, C])], [("a", ["c"])]),
        ([argo_workflow(dag("a"), [argo_node("run.a", "Running", daemoned=True), B, C])], []),
        ([argo_workflow(dag("a"), [A, B, argo_node("run.c", "Running", start=-52)])], []),
        (
            [pipeline_run(["clone", "build"]), task_run("clone", "Unknown"), task_run("build", "Unknown")],
            [("clone", ["build"])],
        ),
    ],
    ids=["parent still runs", "parent ended later", "daemon", "clock skew", "tekton"],
)
def test_a_task_that_started_before_its_parent_finished(objects, early):
    assert [(each.root.name, each.nodes) for each in staged(*objects, seconds=20).ours] == early
