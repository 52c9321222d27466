"""Runs every source of metrics for one cluster."""

from collections.abc import Sequence

from collectors.cluster.connection import Connection
from collectors.inbox import Inbox
from collectors.metrics.config import MetricsConfig
from collectors.metrics.finder import Finder
from collectors.metrics.poller import Poller
from collectors.metrics.prometheus import Prometheus
from collectors.metrics.routes import Configured
from collectors.metrics.scraper import Scraper
from collectors.metrics.translation import Translator
from collectors.metrics.transport import shown


class MetricsCollector:
    def __init__(
        self,
        config: MetricsConfig,
        cluster_name: str,
        connection: Connection,
        inbox: Inbox,
        namespaces: Sequence[str] = (),
    ) -> None:
        translator, since = Translator(config.dialects), inbox.now()
        targets = {each.url: each for each in config.targets if each.cluster in (None, cluster_name)}
        self._pollers: list[Poller] = []
        for url, endpoint in targets.items():
            name = shown(url)
            if any(poller.name == name for poller in self._pollers):  # they differ only in what is not shown
                name += f" ({len(self._pollers) + 1})"
            route = Configured(endpoint, config, connection)
            self._pollers.append(Scraper(name, "configured", route, config.interval, translator, inbox, since))
        prometheus = (
            config.prometheus if config.prometheus and config.prometheus.cluster in (None, cluster_name) else None
        )
        if prometheus:
            self._pollers.append(Prometheus(prometheus, config, translator, inbox))
        if config.discovery.enabled or (config.discovery.enabled is None and not prometheus):
            self._pollers.append(Finder(config, connection, namespaces, translator, inbox))

    def start(self) -> None:
        for poller in self._pollers:
            poller.start()

    def stop(self) -> None:
        """A request that is under way runs out on its own thread, and its answer is dropped."""
        for poller in self._pollers:
            poller.stop()
