"""Who has been seen to write each kind: field managers from the watch, and users from the audit log."""

import re
from collections import Counter, defaultdict
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from cachetools import LRUCache

from diagnosis.analysis.base import Analyzer
from diagnosis.analysis.context import Context
from diagnosis.analysis.kinds import KindResolver
from diagnosis.analysis.loops.actors import Actor
from diagnosis.kube.managed_fields import status_managers
from diagnosis.kube.objects import GroupKind, Json
from diagnosis.kube.workloads import CONTROLLER_MANAGER
from diagnosis.observations.base import Observation
from diagnosis.observations.logs import Audited
from diagnosis.store.change import Change

# What a framework or a client library writes as, unless the operator's author chooses a name.
_GENERIC = re.compile(
    r"manager|controller|controller-manager|operator|main|app|provider|crossplane|kopf|unknown|ansible-operator"
    r"|helm-operator|fabric8.*|okhttp|Go-http-client|OpenAPI-Generator|python.*|node-fetch|__debug_bin.*|.*\.test",
    re.IGNORECASE,
)
_NOT_OPERATORS = (CONTROLLER_MANAGER, "kube-apiserver", "kubelet", "before-first-apply", "")
_OBJECTS_READ = 20  # of each kind, for who wrote their status before we watched
_MANAGERS_KEPT = 16  # for each kind
_REQUESTS_KEPT, _REQUESTS_SAVED = 5000, 500


class _Request(NamedTuple):
    group: str
    resource: str
    namespace: str
    is_status: bool
    manager: str
    user: str


class AuditedWriter(NamedTuple):
    namespace: str
    is_status: bool
    manager: str
    user: str


@lru_cache(1024)
def is_generic(manager: str) -> bool:
    """Whether unrelated operators write under this name."""
    return _GENERIC.fullmatch(manager) is not None


@lru_cache(1024)
def may_be_operator(manager: str) -> bool:
    return manager not in _NOT_OPERATORS and not Actor(manager).is_person


class SeenWriters(Analyzer):
    def __init__(self, context: Context, kinds: KindResolver) -> None:
        super().__init__(context)
        self.revision = 0  # rises with every new writer
        self._kinds = kinds
        self._status_written: defaultdict[GroupKind, dict[str, float]] = defaultdict(dict)  # when, by each manager
        self._objects_read: Counter[GroupKind] = Counter()
        self._requests: LRUCache[_Request, bool] = LRUCache(_REQUESTS_KEPT)

    def on_change(self, change: Change) -> None:
        kind = change.tracked.kind
        if change.deltas:
            if change.deltas[-1].path[0] == "status":
                for manager in change.writers[-1]:
                    self._note_status_write(kind, manager, change.time)
        elif change.event == "created" and self._objects_read[kind] < _OBJECTS_READ and change.new.get("status"):
            self._objects_read[kind] += 1
            for manager in status_managers(change.new):
                self._note_status_write(kind, manager, self._status_written[kind].get(manager, 0.0))

    def on_observation(self, observation: Observation) -> None:
        if type(observation) is Audited and observation.code < 400:
            key, is_status = observation.key, observation.subresource == "status"
            request = key.group, observation.resource, key.namespace, is_status, observation.manager, observation.user
            if not self._requests.get(request):  # type: ignore[call-overload]
                self._requests[_Request(*request)] = True
                self.revision += 1

    def save(self) -> Json | None:
        by_status = sorted(self._requests, key=lambda request: not request.is_status)
        return {"requests": list(islice(by_status, _REQUESTS_SAVED))} if by_status else None

    def load(self, state: Json) -> None:
        self._requests.update({_Request(*row): True for row in state["requests"]})
        self.revision += 1

    def status_managers(self, kind: GroupKind) -> dict[str, float]:
        """With the time of each one's last write, which is 0 for one from before we watched."""
        written = self._status_written.get(kind, {})
        return {manager: time for manager, time in written.items() if may_be_operator(manager)}

    def kinds(self) -> list[GroupKind]:
        return list(self._status_written)

    def audited(self) -> dict[GroupKind, list[AuditedWriter]]:
        """Without people's tools and Kubernetes' own controllers."""
        writers = defaultdict(list)
        for request in self._requests:
            if may_be_operator(request.manager) and (kind := self._kinds.of_resource(request.group, request.resource)):
                writers[kind].append(AuditedWriter(*request[2:]))
        return dict(writers)

    def _note_status_write(self, kind: GroupKind, manager: str, time: float) -> None:
        written = self._status_written[kind]
        if manager not in written:
            self.revision += 1
            if len(written) >= _MANAGERS_KEPT:
                del written[min(written, key=written.__getitem__)]
        written[manager] = time
