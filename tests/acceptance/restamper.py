"""A small controller with the restamping bug, on a real watch."""

import json
import queue
import threading
import time
from datetime import UTC, datetime

import httpx


class Restamper:
    """Each of its status writes comes back as an event, which makes it reconcile again."""

    def __init__(self, plane, path):
        self.fixed = False
        self._client, self._path = plane.client("exchange-operator"), path
        self._queue, self._latest, self._stopped = queue.Queue(), {}, threading.Event()
        self._threads = [threading.Thread(target=target, daemon=True) for target in (self._watch, self._work)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._queue.put(None)
        self._threads[1].join()

    def _watch(self):
        listing = self._client.get(self._path).json()
        for obj in listing["items"]:
            self._enqueue(obj)
        params = {"watch": "true", "resourceVersion": listing["metadata"]["resourceVersion"]}
        try:
            with self._client.stream("GET", self._path, params=params, timeout=None) as response:
                for line in response.iter_lines():
                    self._enqueue(json.loads(line)["object"])
        except httpx.TransportError:
            if not self._stopped.is_set():
                raise

    def _enqueue(self, obj):
        self._latest[obj["metadata"]["name"]] = obj
        self._queue.put(obj["metadata"]["name"])

    def _work(self):
        while (name := self._queue.get()) and not self._stopped.is_set():
            obj = self._latest[name]
            if self.fixed and obj.get("status"):
                continue
            time.sleep(0.01)  # a pass over all objects has to outlast the timestamp's one-second resolution
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            status = {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}]}
            self._client.put(f"{self._path}/{name}/status", json=obj | {"status": status}).raise_for_status()
