"""An endpoint of metrics on loopback, and a collector that runs against it."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from collectors.cluster.config import ClusterConfig
from collectors.cluster.connection import Connection
from collectors.inbox import Inbox
from collectors.metrics.collector import MetricsCollector
from collectors.metrics.config import MetricsConfig
from diagnosis.observations.base import SourceStatus
from diagnosis.observations.metrics import ControllerSample
from tests.support.programs import find_program, wait_until


def exposition(count, started=1_700_000_000, controller="widget"):
    text = f'controller_runtime_reconcile_total{{controller="{controller}",result="success"}} {count}\n'
    return text + (f"process_start_time_seconds {started}\n" if started else "")


def self_signed(folder):
    """A server's TLS context. Its certificate is `folder/tls.crt`."""
    certificate, key = folder / "tls.crt", folder / "tls.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run([find_program("openssl"), *request.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context


class Endpoint:
    """`answer` is a body, or a function that is given the request handler."""

    def __init__(self, answer="", *, token=None, tls=None, port=0):
        self.answer, self.requests = answer, []
        endpoint = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                endpoint.requests.append((self.path, self.headers.get("Authorization")))
                if token and self.headers.get("Authorization") != f"Bearer {token}":
                    self.reply("Unauthorized", 401)
                elif callable(endpoint.answer):
                    endpoint.answer(self)
                else:
                    self.reply(endpoint.answer)

            def reply(self, body, status=200, **headers):
                body = body.encode() if isinstance(body, str) else body
                self.send_response(status)
                for name, value in ({"Content_Length": len(body), "Content_Type": "text/plain"} | headers).items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}/metrics"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Collected:
    def __init__(self, inbox):
        self._inbox, self.observations = inbox, []

    def _of(self, kind):
        self.observations += self._inbox.take(0)
        return [each for each in self.observations if isinstance(each, kind)]

    @property
    def samples(self):
        return self._of(ControllerSample)

    @property
    def count(self):
        return sum(sum(sample.results.values()) for sample in self.samples)

    @property
    def statuses(self):
        return {status.name: status for status in self._of(SourceStatus)}

    def until(self, check, what):
        return wait_until(check, lambda: f"{what}; statuses: {self.statuses}", interval=0.02)

    def status(self, name, *states):
        return self.until(lambda: (found := self.statuses.get(name)) and found.state in states and found, states)

    def reaches(self, count):
        self.until(lambda: self.count >= count, f"{count} reconciles")
        assert self.count == count


@contextmanager
def collecting(kubeconfig, namespaces=(), connection=Connection, **config):
    config = MetricsConfig.model_validate({"interval": 0.1, "discovery": {"enabled": False}, **config})
    inbox = Inbox()
    collector = MetricsCollector(
        config, "test", connection(ClusterConfig(kubeconfig=str(kubeconfig))), inbox, namespaces
    )
    collector.start()
    try:
        yield Collected(inbox)
    finally:
        collector.stop()
