"""A real Redis and a real PostgreSQL on loopback. Each can be killed and started again on the same port and data."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.programs import Process, find_program, free_port, wait_until


class Redis:
    """`with Redis(tmp_path) as server:` gives `server.url`."""

    def __init__(self, folder):
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        flags = ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
        self.process = Process([find_program("redis-server"), *flags], folder / "redis.log")

    def start(self):
        self.process.start()
        wait_until(self._answers, lambda: f"Redis:\n{self.process.output}")
        return self

    def kill(self):
        self.process.kill()

    __enter__ = start

    def __exit__(self, *_):
        self.kill()

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url, retry=None) as client:
                return client.ping()
        except redis.RedisError:
            return False


class PostgreSQL:
    """`with PostgreSQL() as server:` gives `server.url`, and `server.create_database()` the URL of an empty one."""

    def __init__(self):
        initdb, postgres = find_program("initdb"), find_program("postgres")
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's temporary folders.
        user = {"user": "nobody"} if os.geteuid() == 0 else {}
        self._folder = Path(tempfile.mkdtemp(prefix="loopscope-postgresql-"))
        if user:
            shutil.chown(self._folder, **user)
        data, port = self._folder / "data", free_port()
        setup = [initdb, "-D", data, "-U", "loopscope", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, cwd=self._folder, **user)
        self._server = f"postgres://loopscope@127.0.0.1:{port}"
        self.url = f"{self._server}/postgres"
        flags = ["-D", data, "-h", "127.0.0.1", "-p", port, "-k", "", "-c", "fsync=off"]
        self.process = Process([postgres, *flags], self._folder / "postgresql.log", cwd=self._folder, **user)
        self._numbers = itertools.count(1)

    def start(self):
        self.process.start()
        wait_until(self._answers, lambda: f"PostgreSQL:\n{self.process.output}")
        return self

    def kill(self):
        """A crash: the next start recovers from the write-ahead log."""
        self.process.popen.send_signal(signal.SIGQUIT)
        self.process.popen.wait()

    def create_database(self):
        name = f"loopscope_{next(self._numbers)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._server}/{name}"

    __enter__ = start

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self._folder)

    def _answers(self):
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True
