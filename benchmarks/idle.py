"""A large, quiet cluster on a real API server: what it costs to list it, and then to keep watching."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks import storm
from benchmarks.measuring import Figures, cpu_seconds, resident_megabytes
from collectors.cluster.watch import WATCH_SECONDS
from tests.support.controlplane import CRDS, ControlPlane
from tests.support.loopscope import Loopscope
from tests.support.programs import wait_until

_RBAC = "rbac.authorization.k8s.io"
_LOG_OUR_REQUESTS = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete"],
    "rules": [{"level": "Metadata", "users": ["viewer"]}],
}
_SETTLING_SECONDS = 20


def idle(folder: Path, scale: float) -> Figures:
    (policy := folder / "our-requests.json").write_text(json.dumps(_LOG_OUR_REQUESTS))
    with ControlPlane(folder, f"--audit-policy-file={policy}") as plane:
        _populate(plane, kinds=int(400 * scale), objects=int(50_000 * scale))
        with Loopscope(folder, "serve", "--kubeconfig", plane.viewer_kubeconfig) as app:
            pid, started = app.process.popen.pid, time.perf_counter()
            wait_until(lambda: app.http.get("/readyz").is_success, "the first listing", timeout=900, interval=1)
            yield "First listing of 50,000 objects over 400 CRDs", f"{time.perf_counter() - started:.0f} s"
            time.sleep(_SETTLING_SECONDS)
            cpu, requests = cpu_seconds(pid), _requests(plane)
            time.sleep(seconds := max(WATCH_SECONDS))  # so that every watch is renewed
            yield "Idle CPU", f"{(cpu_seconds(pid) - cpu) / seconds:.1%} of a core"
            yield "Idle requests", f"{(_requests(plane) - requests) / seconds:.2f}/s"
            yield "Memory, idle", f"{resident_megabytes(pid):.0f} MB"


def _requests(plane: Any) -> int:
    return int(plane.audit_log.read_bytes().count(b"\n"))


def _populate(plane: Any, *, kinds: int, objects: int) -> None:
    role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"}
    binding = {"metadata": {"name": "viewer"}, "roleRef": role, "subjects": [{"kind": "User", "name": "viewer"}]}
    plane.create(f"/apis/{_RBAC}/v1/clusterrolebindings", binding)
    for n in range(kinds):
        plane.create(CRDS, storm.crd(f"Widget{n}"))

    def fill(number: int) -> None:
        path = f"/apis/{storm.GROUP}/v1/namespaces/default/widget{number}s"
        wait_until(lambda: plane.api.get(path).is_success, f"{path} to be served", timeout=300)
        for n in range(number, objects, kinds):
            head = {"apiVersion": f"{storm.GROUP}/v1", "kind": f"Widget{number}", "metadata": {"name": f"object-{n}"}}
            plane.create(path, head | {"spec": storm.spec(n), "status": storm.status(storm.stamp(time.time()))})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(kinds)))
