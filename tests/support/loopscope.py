"""Loopscope itself, for tests: a real process, or a database filled from a scenario."""

import os
import subprocess
import sys

import httpx

from tests.support.programs import Process, free_port, wait_until


class Loopscope:
    """`with Loopscope(tmp_path, "serve", "--kubeconfig", path) as app:`. Also runs `web`, `collect` and `demo`.

    It uses SQLite in `folder / "data"` unless `env` gives DATABASE_URL.
    """

    def __init__(self, folder, command="serve", *flags, env=None, name=None, **options):
        self.data_dir = folder / "data"
        self.url = self.http = None
        arguments = [sys.executable, "-m", "loopscope", command, "--data-dir", self.data_dir, *flags]
        if command != "collect":
            port = free_port()
            self.url = f"http://127.0.0.1:{port}"
            self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
            arguments += ["--port", port]
        self.env = os.environ | {"DATABASE_URL": "", "REDIS_URL": ""} | (env or {})
        self.env |= {"DJANGO_SETTINGS_MODULE": "loopscope.settings", "LOOPSCOPE_DATA_DIR": str(self.data_dir)}
        self.process = Process(arguments, folder / f"{name or command}.log", env=self.env, **options)

    def start(self):
        """Returns once it answers. Also starts it again after `process.kill()`."""
        self.process.start()
        if self.http:
            self._wait_for("/healthz")
        return self

    def wait_ready(self):
        self._wait_for("/readyz")
        return self

    def manage(self, *arguments):
        """Run `loopscope manage` on the same database, and return what it prints."""
        command = [sys.executable, "-m", "loopscope", "manage", *map(str, arguments)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def log_in(self):
        """Give `http` a viewer's token."""
        self.http.headers["Authorization"] = f"Bearer {self.manage('token', 'create', 'tests').strip()}"

    def items(self, path, **params):
        """Every item of a list in the API, through all its pages."""
        found, response = [], self.http.get(path, params=params)
        while True:
            assert response.is_success, response.text
            found += response.json()["items"]
            if not response.json()["next"]:
                return found
            response = self.http.get(response.json()["next"])

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.process.kill()
        if self.http:
            self.http.close()

    def _wait_for(self, path):
        def answers():
            assert self.process.popen.poll() is None, self.process.output[-4000:]
            try:
                response = self.http.get(path)
            except httpx.TransportError:
                return False
            assert response.status_code != 500, self.process.output[-4000:]
            return response.is_success

        wait_until(answers, lambda: f"{path}:\n{self.process.output[-4000:]}", timeout=120)


def store_scenario(scenario, origin="watch"):
    """Store what a `Scenario` has put out since the last call, as a cluster that is listed and being collected."""
    from diagnosis.observations.cluster import FirstListingDone
    from history.models import Cluster
    from history.writing.writer import Writer
    from tests.support.scenario import START

    if not hasattr(scenario, "writer"):
        cluster, _ = Cluster.objects.get_or_create(name="test", defaults={"origin": origin})
        scenario.writer, scenario.stored = Writer(cluster), 0
    outputs, scenario.stored = scenario.output[scenario.stored :], len(scenario.output)
    scenario.writer.commit([*outputs, FirstListingDone(scenario.now)], min(START, scenario.now), scenario.now)
    return scenario.writer.cluster
