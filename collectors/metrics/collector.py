"""Runs every source of metrics for one cluster."""

from collections.abc import Sequence
from typing import Any

from collectors.inbox import Inbox
from collectors.metrics.config import MetricsConfig


class MetricsCollector:
    def __init__(
        self, config: MetricsConfig, cluster_name: str, connection: Any, inbox: Inbox, namespaces: Sequence[str] = ()
    ) -> None:
        self._config = config

    def start(self) -> None:
        """Returns at once."""

    def stop(self) -> None:
        """Returns within a second."""
