"""Refreshes tests/captured from the real operators: `python -m tests.conformance.capture [NAME...]`."""

import gzip
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.conformance import stories
from tests.conformance.operators import GoOperator, JavaOperator, KopfOperator, java_command
from tests.support.controlplane import ControlPlane

CAPTURED = Path(__file__).parents[1] / "captured"
_FOLDERS = re.compile(r'(?<=")/[^"]*/(?=kopf/|concurrent/|asyncio/)')


def until(reconciles, objects=1):
    def story(operator):
        stories.start_with_objects(operator, objects)
        operator.wait_for_reconciles(reconciles)

    return story


def beta_missing(operator):
    stories.provide_secrets(operator, ["alpha"])
    operator.wait_for_reconciles(4)


def retries_exhausted(operator):
    stories.start_with_objects(operator, 1)
    operator.wait_for(lambda: "Exhausted retries" in operator.process.output)


def restart(operator):
    until(4, 2)(operator)
    stories.wait_for_rest(operator)
    operator.restart()
    stories.wait_for_rest(operator)


CAPTURES = {
    "go-json": (restart, GoOperator, "Worker", {"fixed": True}),
    "go-console": (until(6), GoOperator, "Database", {"flags": ["--zap-devel", "--zap-log-level=5"]}),
    "go-klog": (until(6), GoOperator, "Poller", {"flags": ["--klog"]}),
    "go-info": (until(6), GoOperator, "Database", {"flags": []}),
    "josdk-4.9.7-stale-read": (stories.add_a_condition_to_a_list, JavaOperator, "Account", {"release": "4.9.7"}),
    "josdk-5.1.1-twice": (until(3), JavaOperator, "WebPage", {"release": "5.1.1"}),
    "josdk-5.1.1-twice-info": (until(3), JavaOperator, "WebPage", {"release": "5.1.1", "level": "INFO"}),
    "josdk-5.1.1-conflict": (retries_exhausted, JavaOperator, "WebPage", {"release": "5.1.1", "misnamed": True}),
    "josdk-5.1.1-conflict-info": (
        retries_exhausted,
        JavaOperator,
        "WebPage",
        {"release": "5.1.1", "misnamed": True, "level": "INFO"},
    ),
    "josdk-5.1.1-workflow": (beta_missing, JavaOperator, "TokenIssuer", {"release": "5.1.1"}),
    "josdk-5.1.3-workflow": (beta_missing, JavaOperator, "TokenIssuer", {"release": "5.1.3"}),
    "josdk-5.3.2-workflow": (beta_missing, JavaOperator, "TokenIssuer", {"release": "5.3.2"}),
    "josdk-5.3.2-conflict": (retries_exhausted, JavaOperator, "WebPage", {"release": "5.3.2", "misnamed": True}),
    "kopf-full": (until(4), KopfOperator, "Bucket", {}),
    "kopf-json": (until(4), KopfOperator, "Bucket", {"flags": ["--log-format=json"]}),
    "kopf-verbose": (until(1), KopfOperator, "Bucket", {"fixed": True, "flags": ["--verbose"]}),
}
MOCK = "josdk-4.0.3-mock"
IN_EVERY_LAYOUT = ("josdk-5.1.1-conflict", "josdk-5.1.1-workflow", "josdk-5.3.2-workflow")
WITH_METRICS = ("go-json", "go-info", "josdk-4.9.7-stale-read", "josdk-5.1.1-conflict", "josdk-5.3.2-conflict")


def keep(name, content):
    (CAPTURED / f"{name}.gz").write_bytes(gzip.compress(_FOLDERS.sub("/app/", content).encode(), mtime=0))


def capture(plane, folder, name):
    story, operator_type, kind, options = CAPTURES[name]
    operator = operator_type(plane, folder, "shop", kind, **options)
    try:
        story(operator)
        if name in WITH_METRICS:
            keep(f"{name}.metrics", operator.scrape())
        if operator_type is not GoOperator:
            stories.wait_for_rest(operator, 1)
        operator.process.terminate()
    finally:
        operator.process.kill()
        for left in plane.api.get(operator.objects).json()["items"]:
            plane.api.delete(f"{operator.objects}/{left['metadata']['name']}")
        for children in ("configmaps", "secrets"):
            plane.api.delete(f"/api/v1/namespaces/shop/{children}")
    keep(f"{name}.log", operator.process.output)
    for layout in ("spring", "logback", "json") if name in IN_EVERY_LAYOUT else ():
        keep(f"{name}.{layout}.log", (folder / f"{layout}.log").read_text())
    print(f"{name}: {operator.reconciles} reconciles")


def capture_mock_server(folder):
    command = java_command("4.0.3", folder)
    keep(f"{MOCK}.log", subprocess.check_output(command, stderr=subprocess.STDOUT, text=True))


def main(names):
    with tempfile.TemporaryDirectory() as scratch, ControlPlane(Path(scratch)) as plane:
        for name in names or [*CAPTURES, MOCK]:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            capture_mock_server(folder) if name == MOCK else capture(plane, folder, name)


if __name__ == "__main__":
    main(sys.argv[1:])
