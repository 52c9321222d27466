"""Runs a real operator in a namespace of its own."""

import os
import sys

import httpx

from tests.conformance.builds import OPERATORS, QUICK_JVM, go_operator, java_class_path
from tests.support.programs import Process, find_program, free_port, wait_until


def java_command(release, folder, **properties):
    properties |= {"logback.configurationFile": OPERATORS / "java/logback.xml", "logs": folder}
    settings = [f"-D{name}={value}" for name, value in properties.items()]
    return [
        find_program("java"),
        *QUICK_JVM,
        "-Xmx256m",
        *settings,
        "-cp",
        java_class_path(release),
        "com.example.Main",
    ]


class Operator:
    group: str
    started_line: str

    def __init__(self, plane, folder, namespace, kind):
        self.plane, self.folder, self.namespace, self.kind = plane, folder, namespace, kind
        self.port, self.tally, self.log = free_port(), folder / "tally", folder / "operator.log"
        self.metrics_url = f"http://127.0.0.1:{self.port}/metrics"
        self.objects = f"/apis/{self.group}/v1/namespaces/{namespace}/{kind.lower()}s"
        self.process = None
        self.tally.touch()
        plane.api.post("/api/v1/namespaces", json={"metadata": {"name": namespace}})
        plane.install_crd(self.group, kind)

    @property
    def reconciles(self):
        """By the operator's own count."""
        return self.tally.stat().st_size

    def start(self):
        starts = self._starts()
        self.process.start()
        self.wait_for(lambda: self._starts() > starts)

    def restart(self):
        self.process.terminate(timeout=60)
        self.start()

    def create(self, name, spec=None):
        body = {"apiVersion": f"{self.group}/v1", "kind": self.kind, "metadata": {"name": name}}
        return self.plane.create(self.objects, body | {"spec": spec or {"size": "small"}})

    def wait_for(self, check):
        wait_until(lambda: check() or self.process.popen.poll() is not None, lambda: self.process.output[-3000:], 180)
        assert self.process.popen.poll() is None, self.process.output[-3000:]

    def wait_for_reconciles(self, count):
        self.wait_for(lambda: self.reconciles >= count)

    def scrape(self):
        return httpx.get(self.metrics_url, trust_env=False, timeout=30).text

    def _prepare(self, command, **environment):
        environment = os.environ | {"KUBECONFIG": str(self.plane.kubeconfig), "TZ": "UTC"} | environment
        self.process = Process(command, self.log, env=environment)

    def _starts(self):
        return self.process.output.count(self.started_line) if self.log.exists() else 0


class GoOperator(Operator):
    group, started_line = "go.example.com", "Starting workers"

    def __init__(self, plane, folder, namespace, kind, fixed=False, flags=("--zap-log-level=5",)):
        super().__init__(plane, folder, namespace, kind)
        settings = {"group": self.group, "kind": kind, "namespace": namespace, "fixed": fixed, "tally": self.tally}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._prepare([go_operator(), *options, f"--metrics=127.0.0.1:{self.port}", *flags])


class JavaOperator(Operator):
    group, started_line = "java.example.com", "' controller started"

    def __init__(self, plane, folder, namespace, kind, release, **properties):
        super().__init__(plane, folder, namespace, kind)
        properties |= {"kind": kind, "namespace": namespace, "port": self.port, "tally": self.tally}
        self._prepare(java_command(release, folder, **properties))


class KopfOperator(Operator):
    group, started_line = "kopf.example.com", "Initial authentication has finished"

    def __init__(self, plane, folder, namespace, kind="Bucket", fixed=False, flags=()):
        super().__init__(plane, folder, namespace, kind)
        self.metrics_url = None
        run = [sys.executable, "-m", "kopf", "run", "--standalone", f"--namespace={namespace}", *flags]
        self._prepare([*run, OPERATORS / "kopf/handlers.py"], TALLY=str(self.tally), FIXED="yes" if fixed else "")
