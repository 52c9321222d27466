"""Hands on the list of operators, and the count of each one's writes, to be stored."""

from collections import Counter, defaultdict

from diagnosis.analysis.base import Analyzer
from diagnosis.analysis.context import Context
from diagnosis.analysis.operators.directory import OperatorDirectory
from diagnosis.analysis.operators.model import Basis, Operator
from diagnosis.common.text import listed
from diagnosis.kube.objects import LEASE, ObjectKey
from diagnosis.observations.base import Blind, Observation
from diagnosis.records import OperatorList, OperatorState, OperatorWrites
from diagnosis.store.change import Change

_COUNT_SECONDS = 5.0


class _WriteCount:
    __slots__ = ("example", "total", "wasted")

    def __init__(self, example: ObjectKey) -> None:
        self.example, self.total, self.wasted = example, 0, 0


class OperatorRecorder(Analyzer):
    """Writes are counted by all that decides whose they are, and each count is attributed once."""

    def __init__(self, context: Context, directory: OperatorDirectory) -> None:
        super().__init__(context)
        self._directory = directory
        self._revision = 0
        self._recorded: list[OperatorState] | None = []
        self._counts: dict[tuple[object, ...], _WriteCount] = {}
        self._counted_from = 0.0

    def on_change(self, change: Change) -> None:
        tracked, deltas = change.tracked, change.deltas
        if not (change.is_write and change.managers) or tracked.kind == LEASE:
            return
        owner = self.context.objects.by_uid(tracked.owner_uids[0]) if tracked.owner_uids else None
        is_status = bool(deltas) and deltas[-1].path[0] == "status"
        group = change.managers[0], is_status, tracked.kind, change.key.namespace, owner and owner.kind
        if (count := self._counts.get(group)) is None:
            count = self._counts[group] = _WriteCount(change.key)
        count.total += 1
        if change.timestamps_only or (change.event == "updated" and all(delta.moves_a_time() for delta in deltas)):
            count.wasted += 1

    def on_observation(self, observation: Observation) -> None:
        if type(observation) is Blind:  # what a restart's replay recorded was not stored
            self._revision, self._recorded = 0, None
            self._counts.clear()

    def update(self, now: float) -> None:
        if self._revision != self._directory.revision:
            self._revision = self._directory.revision
            states = [_state(each) for each in sorted(self._directory, key=lambda each: each.id)]
            if states != self._recorded:
                self._recorded = states
                self.context.emit(OperatorList(time=now, operators=states))
        if not self._counts:
            self._counted_from = now
        elif now // _COUNT_SECONDS > self._counted_from // _COUNT_SECONDS or self.context.ending:
            self._record_writes(now)

    def _record_writes(self, now: float) -> None:
        totals, wasted = Counter[str](), Counter[str]()
        for (manager, is_status, *_), count in self._counts.items():
            if operator := self._directory.of_write(str(manager), count.example, is_status=bool(is_status)):
                totals[str(operator.id)] += count.total
                wasted[str(operator.id)] += count.wasted
        for name, total in totals.items():
            self.context.emit(OperatorWrites(time=self._counted_from, operator=name, writes=total, wasted=wasted[name]))
        self._counts, self._counted_from = {}, now


def _state(operator: Operator) -> OperatorState:
    return OperatorState(
        namespace=operator.id.namespace,
        name=operator.name,
        workload_kind=operator.workload.key.kind if operator.workload else None,
        image=operator.image,
        version=operator.version,
        service_account=operator.account.name if operator.account else None,
        kinds=[str(kind) for kind in operator.kinds],
        managers=sorted(operator.managers),
        controllers=sorted(operator.controllers),
        leases=sorted(lease.qualified_name for lease in operator.leases),
        evidence=[*_kind_evidence(operator), *sorted(operator.leases.values())],
    )


def _kind_evidence(operator: Operator) -> list[str]:
    kinds: defaultdict[Basis, list[str]] = defaultdict(list)
    for kind, bases in operator.kinds.items():
        for basis in bases:
            kinds[basis].append(kind.kind)
    return [basis.value.format(kinds=listed(kinds[basis])) for basis in Basis if basis in kinds]
