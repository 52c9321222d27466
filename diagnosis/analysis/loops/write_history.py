"""Records what repeats in the cluster: changes to fields, creations, and the new input that could explain them."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from diagnosis.analysis.audit import AuditClassifier, AuditedWrite
from diagnosis.analysis.base import Analyzer, Signal
from diagnosis.analysis.context import Context
from diagnosis.analysis.loops.creations import CreationHistory, Siblings, stem_of
from diagnosis.analysis.loops.object_history import Edit, ObjectHistory
from diagnosis.analysis.loops.repeat_rate import LONGEST_PERIOD
from diagnosis.analysis.loops.repetition import Repetition
from diagnosis.analysis.loops.versions import RecentVersions
from diagnosis.kube.objects import CRD, LEASE, GroupKind, ObjectKey, dig
from diagnosis.kube.workloads import is_by_kubernetes
from diagnosis.store.change import Change
from diagnosis.store.objects import TrackedObject

_INPUTS_KEPT = 48  # of each kind
_SWEEP_SECONDS = 60.0
_ESTABLISHED = 30  # more creations than any one edit accounts for
_NEVER_CHURN = frozenset({LEASE, CRD, GroupKind("", "Namespace")})  # test suites and elections make these anew


class Input(NamedTuple):
    """A creation, a deletion, or an edit with new content."""

    time: float
    namespace: str
    owner_kinds: frozenset[GroupKind]


class WriteHistory(Analyzer):
    def __init__(self, context: Context, audit: AuditClassifier) -> None:
        super().__init__(context)
        self.objects: dict[TrackedObject, ObjectHistory] = {}
        self.changed: dict[ObjectHistory | CreationHistory, None] = {}  # and due for review; the detector empties it
        self.by_namespace: defaultdict[str, dict[GroupKind, set[ObjectHistory | CreationHistory]]] = defaultdict(dict)
        self.inputs: defaultdict[GroupKind, deque[Input]] = defaultdict(lambda: deque(maxlen=_INPUTS_KEPT))
        self.forgotten = Signal[ObjectHistory | CreationHistory](context)
        self._siblings: dict[Hashable, Siblings] = {}
        self._creations_under: defaultdict[ObjectKey, list[CreationHistory]] = defaultdict(list)
        self._versions = RecentVersions()
        self._swept_at = 0.0
        audit.classified.subscribe(self._attribute)

    def of(self, key: ObjectKey) -> ObjectHistory | None:
        tracked = self.context.objects.get(key)
        return self.objects.get(tracked) if tracked else None

    def repetitions(self, key: ObjectKey) -> Iterator[Repetition]:
        """The changes to the object's fields, and the creations of its children or of itself."""
        if history := self.of(key):
            yield from history.fields
        yield from self._creations_under.get(key, ())

    def on_change(self, change: Change) -> None:
        tracked = change.tracked
        if change.event == "deleted" and (history := self.objects.pop(tracked, None)):
            self._forget(history)
        if not change.is_write or tracked.kind == LEASE:
            return
        if change.patch is not None:
            self._add_write(change)
        elif change.event != "updated" and tracked.kind not in _NEVER_CHURN:
            self._add_creation_or_deletion(change)
        self._versions.written.append(tracked)

    def update(self, now: float) -> None:
        if now - self._swept_at < _SWEEP_SECONDS:
            return
        self._swept_at = now
        for tracked, history in list(self.objects.items()):
            if self._has_expired(tracked, history.last, now):
                self._forget(self.objects.pop(tracked))
        for identity, siblings in list(self._siblings.items()):
            creations = siblings.history
            if (
                self._has_expired(creations.tracked, siblings.last, now)
                if creations
                else now - siblings.last > LONGEST_PERIOD
            ):
                del self._siblings[identity]
                if creations:
                    self._forget(creations)

    def _add_write(self, change: Change) -> None:
        context, tracked = self.context, change.tracked
        history = self.objects.get(tracked)
        if history is None:
            fast_period = context.thresholds("volatile-field", tracked.kind)["period"]
            history = self.objects[tracked] = ObjectHistory(tracked, fast_period)
            self.by_namespace[tracked.key.namespace].setdefault(tracked.kind, set()).add(history)
        owner_edit = self._last_edit_above(tracked) if tracked.owner_uids else None
        if history.add(change, owner_edit, context, self._versions) and change.is_edit:
            self._add_input(change)
        if change.time >= history.review_at:
            self.changed[history] = None

    def _add_creation_or_deletion(self, change: Change) -> None:
        child = change.tracked
        owner = next(iter(self.context.objects.owners(child)), None)
        if owner and self.context.quirks.spawns(owner.kind):
            return
        is_generated = not child.owner_uids and dig(change.new, "metadata", "generateName")
        identity = (
            (owner, child.kind) if owner else child.key._replace(name=stem_of(change)) if is_generated else child.key
        )
        siblings = self._siblings.get(identity) or self._siblings.setdefault(identity, Siblings())
        siblings.last, is_repeat = change.time, siblings.is_repeat(change)
        if not (is_repeat and siblings.history and siblings.history.reuses_names):
            self._add_input(change)
        if change.event == "deleted":
            if siblings.history:
                siblings.history.add_deletion(change)
        elif is_repeat:
            self._add_repeat(change, siblings, owner)

    def _add_repeat(self, change: Change, siblings: Siblings, owner: TrackedObject | None) -> None:
        history, edit = siblings.history, self._last_edit_above(change.tracked)
        if history is None:
            history = siblings.history = CreationHistory(change, owner)
            self._creations_under[history.anchor].append(history)
            self.by_namespace[change.key.namespace].setdefault(change.tracked.kind, set()).add(history)
        elif (
            edit
            and edit.time >= history.rate.last
            and history.rate.count < _ESTABLISHED
            # An operator's edit of the owner is part of its turn, but Kubernetes scales a ReplicaSet to ask for Pods.
            and (not edit.managers or edit.managers != change.managers or is_by_kubernetes(change.managers))
        ):
            history.restart(change.time, edit.key)
            history.created = history.deleted = 0
            history.keys.clear()
        else:
            fast_period = self.context.thresholds("child-churn", change.tracked.kind)["period"]
            history.record(change.time, fast_period, self.context.coverage)
        history.add_creation(change, self._versions)
        if change.time >= history.review_at:
            self.changed[history] = None

    def _add_input(self, change: Change) -> None:
        tracked = change.tracked
        owners = self.context.objects.ancestors(tracked)
        if owners or not tracked.owner_uids:  # or it is only following a deleted owner
            kinds = frozenset(owner.kind for owner in owners)
            self.inputs[tracked.kind].append(Input(change.time, tracked.key.namespace, kinds))

    def _last_edit_above(self, tracked: TrackedObject) -> Edit | None:
        latest = max(self.context.objects.ancestors(tracked), key=lambda owner: owner.since.edited, default=None)
        if latest is None:
            return None
        history, time = self.objects.get(latest), latest.since.edited
        edit = history.last_edit if history else None
        return edit if edit and edit.time == time else Edit(time, latest.key, ())

    def _attribute(self, write: AuditedWrite) -> None:
        request = write.request
        if request.verb == "delete" and write.outcome != "rejected":
            for each in self.by_namespace.get(write.key.namespace, {}).get(write.key.group_kind, ()):
                if isinstance(each, CreationHistory) and write.key in each.keys:
                    each.deleter = request.user
        elif write.seen_at is not None and (history := self.of(write.key)):
            history.attribute(write.seen_at, user=request.user, manager=request.manager)

    def _has_expired(self, tracked: TrackedObject, last: float, now: float) -> bool:
        watched = self.context.coverage.watched_seconds
        return now - last > LONGEST_PERIOD and watched(tracked.kind, tracked.key.namespace, last, now) > LONGEST_PERIOD

    def _forget(self, history: ObjectHistory | CreationHistory) -> None:
        tracked = history.tracked
        kinds = self.by_namespace[tracked.key.namespace]
        kinds.get(tracked.kind, set()).discard(history)
        if not kinds.get(tracked.kind):
            kinds.pop(tracked.kind, None)
        if not kinds:
            del self.by_namespace[tracked.key.namespace]
        self.changed.pop(history, None)
        self.forgotten.send(history)
        if isinstance(history, CreationHistory):
            self._creations_under[history.anchor].remove(history)
            if not self._creations_under[history.anchor]:
                del self._creations_under[history.anchor]
