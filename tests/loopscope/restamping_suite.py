"""An operator's end-to-end test in the manner of envtest: its own API server, one object, and a teardown.

python -m tests.loopscope.restamping_suite FOLDER buggy|fixed SECONDS
"""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path

from tests.support.controlplane import ControlPlane


def reconcile(plane, path, is_buggy):
    conditions = plane.api.get(path).json().get("status", {}).get("conditions")
    if is_buggy or not conditions:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        ready = {"type": "Ready", "status": "True", "reason": "Declared", "lastTransitionTime": now}
        plane.patch(f"{path}/status", {"status": {"conditions": [ready]}}, manager="queue-operator")


def main(folder, variant, seconds):
    with ControlPlane(Path(folder)) as plane:
        queues = plane.install_crd("messaging.example.com", "Queue")
        plane.create(queues, {"apiVersion": "messaging.example.com/v1", "kind": "Queue", "metadata": {"name": "jobs"}})
        for _ in range(int(seconds) // 4):
            reconcile(plane, f"{queues}/jobs", variant == "buggy")
            time.sleep(4)
        print("ok  queue-operator/controllers")


if __name__ == "__main__":
    main(*sys.argv[1:])
