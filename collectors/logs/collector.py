"""Follows every configured or discovered log."""

import threading
from collections.abc import Iterator, Sequence
from weakref import WeakSet

from collectors.cluster.connection import Connection
from collectors.inbox import Inbox
from collectors.logs.audit import AuditReader
from collectors.logs.config import AuditConfig, LogsConfig
from collectors.logs.feed import Feed
from collectors.logs.files import Files
from collectors.logs.parser import LogParser
from collectors.logs.pods import Pods
from collectors.redaction import Redactor
from diagnosis.observations.base import Observation

_POLL_SECONDS = 0.2
_LIST_SECONDS = 15.0


class LogsCollector:
    def __init__(
        self,
        logs: LogsConfig,
        audit: AuditConfig,
        cluster_name: str,
        connection: Connection,
        inbox: Inbox,
        redactor: Redactor,
        namespaces: Sequence[str] = (),
    ) -> None:
        self._logs, self._inbox, self._redactor = logs, inbox, redactor
        self._files = [
            Files(section.files, open_feed)
            for section, open_feed in ((logs, self._open_log), (audit, self._open_audit))
            if section.files and section.cluster in (None, cluster_name)
        ]
        self._pods = Pods(logs, connection, namespaces, self._open_log, inbox.now())
        self._feeds: WeakSet[Feed] = WeakSet()  # a feed lasts as long as something follows its log
        self._feeds_lock = threading.Lock()
        self._stopped = threading.Event()
        self._poller = threading.Thread(target=self._poll, name="logs", daemon=True)

    def start(self) -> None:
        for files in self._files:  # before returning, so that every line written from now on is read
            files.poll()
        self._poller.start()
        if self._logs.pods or self._logs.discover:
            threading.Thread(target=self._list_pods, name="pod logs", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._pods.stop()
        if self._poller.is_alive():
            self._poller.join(0.8)

    def _poll(self) -> None:
        more = False
        while not self._stopped.wait(0 if more else _POLL_SECONDS):
            more = any([files.poll() for files in self._files])  # noqa: C419 (each must be polled)
            if self._feeds:
                self._inbox.put(self._expire)
        for files in self._files:
            files.poll()
            files.close()
        for feed in self._open_feeds():
            feed.finish()

    def _list_pods(self) -> None:
        while not self._stopped.is_set():
            self._pods.refresh()
            self._stopped.wait(_LIST_SECONDS)
        self._pods.stop()

    def _expire(self, now: float) -> Iterator[Observation]:
        for feed in self._open_feeds():
            yield from feed.expire(now)

    def _open_log(self, name: str) -> Feed:
        return self._register(Feed("logs", name, LogParser(self._logs, self._redactor), self._inbox))

    def _open_audit(self, name: str) -> Feed:
        return self._register(Feed("audit", name, AuditReader(self._redactor), self._inbox))

    def _register(self, feed: Feed) -> Feed:
        with self._feeds_lock:
            self._feeds.add(feed)
        return feed

    def _open_feeds(self) -> list[Feed]:
        with self._feeds_lock:
            return list(self._feeds)
