"""Keeps clusters collected: takes each one's lease, runs its pipeline, and starts over after any failure."""

import fcntl
import logging
import os
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event

from django.db import Error as DatabaseError
from django.db import connection

from alerts.dispatch import Dispatcher
from collectors.cluster.config import ClusterConfig
from collectors.redaction import Redactor
from history.leases import Claim, LeaseLost
from history.restore import resume_points
from history.retention import keep_bounded
from loopscope.collection import Collection
from loopscope.config import Config
from loopscope.datadir import data_dir, redaction_key
from loopscope.errors import UsageError
from loopscope.pipeline import Pipeline, Stopped
from loopscope.registration import register
from loopscope.server import Worker

logger = logging.getLogger(__name__)

_POLL_SECONDS = 2.0
_COURTESY_SECONDS = 0.5  # for each cluster held, so that a collector with fewer gets to a free one first
_LONGEST_COURTESY = 4.0
_LONGEST_BACKOFF = 15.0


class Supervisor:
    def __init__(self, config: Config, clusters: Sequence[ClusterConfig], cluster_name: str | None) -> None:
        self._config = config
        self._redactor = Redactor(redaction_key())
        self._alone = connection.vendor == "sqlite"
        if self._alone:
            _lock(data_dir())
        chosen_names = {cluster_name, *(cluster.name for cluster in config.clusters)}
        self._clusters = register(clusters, chosen_names, retire_others=self._alone)
        self._dispatcher = Dispatcher()
        self._held: set[str] = set()

    @property
    def workers(self) -> list[Worker]:
        collectors = [partial(self._keep_collecting, cluster) for cluster in self._clusters]
        return [*collectors, self._dispatch, partial(keep_bounded, self._config.retention)]

    def _dispatch(self, stop: Event) -> None:
        self._dispatcher.start()
        stop.wait()
        self._dispatcher.stop()

    def _keep_collecting(self, cluster: ClusterConfig, stop: Event) -> None:
        name, backoff, claim = str(cluster.name), 1.0, None
        while not stop.is_set():
            began = time.monotonic()
            try:
                if claim:
                    claim.release()
                if claim := self._await_lease(name, stop):
                    began = time.monotonic()
                    with suppress(Stopped):
                        self._collect(cluster, claim, stop)
                    claim.release()
            except (DatabaseError, LeaseLost) as error:
                logger.error("Cannot store %s, and will try again: %s", name, str(error).partition("\n")[0])
            except Exception:
                logger.exception("Collecting %s failed, and starts again from what is stored", name)
            self._held.discard(name)
            connection.close()
            backoff = 1.0 if time.monotonic() - began > 60 else min(backoff * 1.5, _LONGEST_BACKOFF)
            stop.wait(backoff)

    def _await_lease(self, name: str, stop: Event) -> Claim | None:
        if not self._alone:
            stop.wait(random.uniform(0, min(len(self._clusters) - 1, _POLL_SECONDS)))
        while not stop.is_set():
            if not self._alone:
                stop.wait(min(len(self._held) * _COURTESY_SECONDS, _LONGEST_COURTESY))
            if claim := Claim.take(f"cluster {name}", force=self._alone):
                self._held.add(name)
                return claim
            stop.wait(_POLL_SECONDS)
        return None

    def _collect(self, cluster: ClusterConfig, claim: Claim, stop: Event) -> None:
        logger.info("Collecting %s", cluster.name)
        pipeline = Pipeline(str(cluster.name), self._config, claim=claim, on_transitions=self._dispatcher.wake)
        pipeline.restore(time.time(), stop)
        pipeline.run(Collection(self._config, cluster, self._redactor, resume_points(pipeline.cluster)), stop)


def _lock(folder: Path) -> None:
    """Held until the process ends, however it ends, so a restart need not wait for a lease to run out."""
    try:
        fcntl.flock(os.open(folder / "collector.lock", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise UsageError(f"another Loopscope is collecting into {folder}; give this one its own --data-dir") from None
