"""The `clusters` and `watch` sections of the configuration file."""

from diagnosis.section import Section


class WatchConfig(Section):
    pass


class ClusterConfig(Section):
    name: str | None = None
    context: str | None = None
    kubeconfig: str | None = None
    namespaces: list[str] = []
