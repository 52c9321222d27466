import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.loopscope import Loopscope
from tests.support.programs import wait_until

# The default profile, with its minutes of waiting cut to seconds.
RULES = {
    "transition-time-rewrite": {"after": 10},
    "reconcile-storm": {"after": 12},
    "error-loop": {"after": 5},
    "stalled-controller": {"after": 12, "stuck": 20},
    "blocked-node": {"after": 6, "afterFailure": 6},
}
# How long after the expected findings any other, which would be wrong, is given to appear.
SETTLING_SECONDS = 6


class Watched:
    """An operator, and `loopscope serve` on its namespace, reading its log, its metrics or both."""

    def __init__(self, operator, sources, **config):
        self.operator = operator
        config |= {"rules": RULES}
        if "logs" in sources:
            config["logs"] = config.get("logs", {}) | {"files": [str(operator.log)]}
        if "metrics" in sources:
            config["metrics"] = {"targets": [{"url": operator.metrics_url}], "interval": 1}
        if "audit" in sources:
            config["audit"] = {"files": [str(operator.plane.audit_log)]}
        path = operator.folder / "loopscope.json"
        path.write_text(json.dumps(config))
        flags = ["--kubeconfig", operator.plane.kubeconfig, "--namespace", operator.namespace, "--config", path]
        self.app = Loopscope(operator.folder, "serve", *flags)

    def findings(self):
        return self.app.items("/api/v1/findings")

    def counted(self):
        return sum(controller["reconciles"] for controller in self.app.items("/api/v1/controllers"))

    def settled_findings(self, *rules, severity=None):
        """Every finding, by rule, some time after these have opened. No rule may have two."""

        def have_opened():
            opened = {each["rule"] for each in self.findings() if severity in (None, each["severity"])}
            return opened >= set(rules)

        wait_until(have_opened, lambda: f"{rules}, among {json.dumps(self.findings(), indent=1)}", 120, interval=0.5)
        time.sleep(SETTLING_SECONDS)
        findings = self.findings()
        assert sorted(each["rule"] for each in findings) == sorted(rules), json.dumps(findings, indent=1)
        return {each["rule"]: each for each in findings}


@pytest.fixture
def watch(shared_control_plane, tmp_path, request):
    """`watch(story, operator, ...)` plays the story on each operator, side by side, with a Loopscope for each."""
    prefix = re.sub(r"[^a-z0-9]+", "-", request.node.name.lower())[-50:].strip("-")

    def play(story, run):
        run.app.start().wait_ready()
        story(run.operator)

    def start(story, *makers, sources=("logs", "metrics"), **config):
        runs = []
        for number, make_operator in enumerate(makers):
            (folder := tmp_path / str(number)).mkdir()
            runs.append(Watched(make_operator(shared_control_plane, folder, f"{prefix}-{number}"), sources, **config))
            cleanup.callback(runs[-1].operator.process.kill)
            cleanup.push(runs[-1].app)
        with ThreadPoolExecutor() as pool:
            list(pool.map(play, [story] * len(runs), runs))
        return runs

    with ExitStack() as cleanup:
        yield start
