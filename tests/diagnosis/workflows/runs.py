"""Argo Workflows and Tekton runs, each with the roots that it should be blocked by."""

from tests.diagnosis.workflows.stage import argo_node, argo_workflow, pipeline_run, task_run


def dag(*depends):
    tasks = [{"name": "a"}, {"name": "b"}]
    return tasks + [{"name": name, "depends": each} for name, each in zip("cde", depends, strict=False)]


A, B = argo_node("run.a", "Succeeded"), argo_node("run.b", "Succeeded")
A_FAILED, B_RUNS = argo_node("run.a", "Failed", message="exit code 1"), argo_node("run.b", "Running")
C, C_OMITTED = argo_node("run.c", "Succeeded", -40, -30), argo_node("run.c", "Omitted", type="Skipped")
D, D_OMITTED = argo_node("run.d", "Succeeded", -40, -30), argo_node("run.d", "Omitted", type="Skipped")
ATTEMPT = argo_node("run.a(0)", "Failed", message="exit code 1")
LOCK = "shop/Mutex/deploy"
STEPS = [[{"name": "a"}, {"name": "b"}], [{"name": "c"}]]
LENIENT = [{"name": "lint", "onError": "continue"}, {"name": "docs", "runAfter": ["lint"]}]
STOPPING = "PipelineRun was stopping"


def retried(phase):
    return [argo_node("run.a", phase, type="Retry", children=["run.a(0)"]), ATTEMPT]


def first_step(phase):
    items = [
        argo_node("run[0].a(0:x)", "Succeeded"),
        argo_node("run[0].a(1:y)", phase),
        argo_node("run[0].b", "Succeeded"),
    ]
    return [argo_node("run[0]", phase, type="StepGroup", children=[item["id"] for item in items]), *items]


def locked(holder):
    waiting = argo_node("run.a", "Pending", synchronizationStatus={"waiting": LOCK})
    return argo_workflow(
        dag("a"), [waiting, B], synchronization={"mutex": {"waiting": [{"mutex": LOCK, "holder": holder}]}}
    )


def nested(phase):
    inner = {"dag": {"tasks": [{"name": "test"}]}}
    nodes = [
        argo_node("run.a", phase, type="DAG", templateRef={"name": "library", "template": "checks"}),
        argo_node("run.a.test", phase),
        B,
    ]
    return argo_workflow(dag("a"), nodes, storedTemplates={"namespaced/library/checks": inner})


FAILED_A = [("a", "failed", ["c"])]
RUNS = {
    "argo healthy": ([argo_workflow(dag("a && b"), [A, B, C], "Succeeded")], "healthy", []),
    "argo waiting": ([argo_workflow(dag("a && b"), [A, B_RUNS])], "progressing", []),
    "argo task with no node": ([argo_workflow(dag("a && b"), [A_FAILED, B_RUNS])], "blocked", FAILED_A),
    "argo omitted": (
        [argo_workflow(dag("a", "c"), [A_FAILED, B, C_OMITTED, D_OMITTED], "Failed")],
        "blocked",
        [("a", "failed", ["c", "d"])],
    ),
    "argo untaken branch": ([argo_workflow(dag("a.Failed"), [A, B_RUNS, C_OMITTED])], "progressing", []),
    "argo handled failure": ([argo_workflow(dag("a", "a.Failed"), [A_FAILED, B_RUNS, C_OMITTED, D])], "failed", []),
    "argo either parent": ([argo_workflow(dag("a || b"), [A_FAILED, B_RUNS])], "failed", []),
    "argo retrying": ([argo_workflow(dag("a"), [*retried("Running"), B])], "progressing", []),
    "argo out of retries": ([argo_workflow(dag("a"), [*retried("Failed"), B], "Failed")], "blocked", FAILED_A),
    "argo nested waiting": ([nested("Running")], "progressing", []),
    "argo nested failure": ([nested("Failed")], "blocked", [("test", "failed", ["c"])]),
    "argo steps waiting": ([argo_workflow(STEPS, first_step("Running"))], "progressing", []),
    "argo steps blocked": ([argo_workflow(STEPS, first_step("Failed"), "Failed")], "blocked", FAILED_A),
    "argo approval": ([argo_workflow(dag("a"), [argo_node("run.a", "Running", type="Suspend"), B])], "paused", []),
    "argo stopped": ([argo_workflow(dag("a"), [A_FAILED, B], "Failed", spec={"shutdown": "Stop"})], "paused", []),
    "argo lock in use": ([locked("shop/run/run.b")], "progressing", []),
    "argo lock left behind": ([locked("shop/gone/node")], "blocked", [(LOCK, "stale", ["a", "c"])]),
    "argo offloaded": ([argo_workflow(dag("a"), None, offloadNodeStatusVersion="fnv:1")], "unknown", []),
    "argo cycle": ([argo_workflow(dag("d", "c"), None, "Failed")], "blocked", [("c", "cycle", ["c", "d"])]),
    "argo undefined task": ([argo_workflow(dag("aa"), None, "Failed")], "blocked", [("aa", "missing", ["c"])]),
    "tekton healthy": (
        [pipeline_run(["clone", "build"], "True", "Completed", {"deploy": "When Expressions evaluated to false"}),
         task_run("clone", "True"), task_run("build", "True", start=-50, end=-40)],
        "healthy",
        [],
    ),
    "tekton waiting": (
        [pipeline_run(["clone"], last=[{"name": "notify"}]), task_run("clone", "Unknown", "Running")],
        "progressing",
        [],
    ),
    "tekton blocked": (
        [pipeline_run(["clone"], "False", "Failed", {"build": STOPPING, "deploy": STOPPING}),
         task_run("clone", "False", "Failed", "exit code 128")],
        "blocked",
        [("clone", "failed", ["build", "deploy"])],
    ),
    "tekton failure that is no ancestor": (
        [pipeline_run(["lint"], "False", "Failed", {"docs": STOPPING}, [{"name": "lint"}, {"name": "docs"}]),
         task_run("lint", "False", "Failed")],
        "failed",
        [],
    ),
    "tekton failure allowed": (
        [pipeline_run(["lint"], tasks=LENIENT), task_run("lint", "False", "FailureIgnored")],
        "progressing",
        [],
    ),
    "tekton pruned": ([pipeline_run(["clone"])], "unknown", []),
}  # fmt: skip
