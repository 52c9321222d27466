"""Follows every configured or discovered log."""

from typing import Any

from collectors.inbox import Inbox
from collectors.logs.config import AuditConfig, LogsConfig
from collectors.redaction import Redactor


class LogsCollector:
    def __init__(
        self, logs: LogsConfig, audit: AuditConfig, cluster_name: str, connection: Any, inbox: Inbox, redactor: Redactor
    ) -> None:
        pass

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass
