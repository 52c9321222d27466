"""Runs all of one cluster's watches on a thread of their own."""

from collections.abc import Iterable, Mapping

from collectors.cluster.config import ClusterConfig, WatchConfig
from collectors.cluster.connection import Connection
from collectors.inbox import Inbox
from collectors.redaction import Redactor
from diagnosis.objects import GroupKind
from diagnosis.observations.cluster import ResumePoint


class ClusterCollector:
    def __init__(
        self,
        config: WatchConfig,
        cluster: ClusterConfig,
        connection: Connection,
        inbox: Inbox,
        redactor: Redactor,
        resume_points: Iterable[ResumePoint] = (),
    ) -> None: ...

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def want(self, kinds: Mapping[GroupKind, bool]) -> None: ...
