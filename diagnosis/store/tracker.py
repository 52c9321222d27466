"""Turns watch events into changes, and keeps the object store current."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from sys import intern
from typing import Literal

from msgspec.json import Encoder

from diagnosis.common.interning import shared
from diagnosis.common.times import parse_time
from diagnosis.kube.conditions import Condition
from diagnosis.kube.crds import Definition
from diagnosis.kube.diff import diff
from diagnosis.kube.health import UNKNOWN, Health, judge_health
from diagnosis.kube.health.override import HealthOverride
from diagnosis.kube.managed_fields import managed_fields, writers_of, writers_of_object
from diagnosis.kube.objects import CRD, SECRET, GroupKind, Json, ObjectKey, dig, mapping, mappings, text
from diagnosis.kube.redacted import align_redaction
from diagnosis.observations.cluster import ObjectSeen
from diagnosis.store import diff_cache
from diagnosis.store.catch_up import CatchUp
from diagnosis.store.change import Change
from diagnosis.store.coverage import Coverage
from diagnosis.store.objects import ObjectStore, Since, TrackedObject
from diagnosis.store.snapshots import Snapshot


class Tracker:
    def __init__(
        self,
        store: ObjectStore,
        coverage: Coverage,
        overrides: Sequence[HealthOverride],
        cel_kinds: Sequence[str],
        *,
        shortcuts: bool,
    ) -> None:
        self._store, self._overrides, self._cel_kinds, self._shortcuts = store, overrides, cel_kinds, shortcuts
        self._coverage, self._catch_up = coverage, CatchUp(coverage)
        self._override_of = cache(self._find_override)
        self._encode_into, self._buffer = Encoder().encode_into, bytearray()
        self._unlisted: dict[tuple[GroupKind, str], set[ObjectKey]] = {}
        self.ready_at = float("inf")  # a kind that is installed later has no preexisting faults
        self.ever_listed: set[tuple[GroupKind, str]] = set()
        self._newly_listed: set[tuple[GroupKind, str]] = set()  # for the first time, in this run
        self._stored_since: Mapping[ObjectKey, Since] = {}  # as stored, during a restart's replay
        self._restored: set[ObjectKey] = set()  # not written since, and perhaps stored under other redaction rules

    def see(self, seen: ObjectSeen) -> list[Change]:
        obj = seen.object
        metadata = mapping(obj.get("metadata"))
        uid, version = text(metadata.get("uid")), text(metadata.get("resourceVersion"))
        tracked = self._store.by_uid(uid)
        # The uid is the quick way, but files that were written by hand reuse them.
        if tracked and tracked.key[1:] == (obj.get("kind"), metadata.get("namespace", ""), metadata.get("name")):
            key = tracked.key
        else:
            tracked = self._store.get(key := ObjectKey.of(obj))
        if self._unlisted:
            for namespace in ("", key.namespace):
                self._unlisted.get((key.group_kind, namespace), set()).discard(key)
        if self._coverage.gap_count and (late := self._catch_up.if_late(seen, key)):
            if (
                tracked
                and seen.event != "DELETED"
                and not seen.listed
                and _is_repeat(version, tracked.resource_version)
            ):
                return []
            seen = late
        changes = []
        if tracked and uid and tracked.uid and uid != tracked.uid:
            changes.append(self._delete(tracked, seen.time, is_write=False))
            tracked = None
        if seen.event == "DELETED":
            if tracked:
                changes.append(self._delete(tracked, seen.time, is_write=not seen.listed))
        elif tracked is None:
            changes.append(self._create(key, seen))
        elif change := self._update(tracked, seen, version):
            changes.append(change)
        if changes and key.kind == CRD.kind and seen.event != "DELETED":
            definition = Definition.of(obj)
            self._store.definitions[definition.kind] = definition
        return changes

    def begin_replay(self, stored_since: Mapping[ObjectKey, Since]) -> None:
        self._stored_since = stored_since

    def end_replay(self, watches: Iterable[tuple[GroupKind, str]]) -> None:
        self._restored = {tracked.key for tracked in self._store}
        for tracked in self._store:
            tracked.since = self._stored_since.get(tracked.key, tracked.since)
        self._stored_since = {}
        self.ever_listed.update(watches)
        self._newly_listed.clear()

    def start_list(self, kind: GroupKind, namespace: str) -> None:
        self._unlisted[kind, namespace] = {tracked.key for tracked in self._within(kind, namespace)}

    def abandon_list(self, kind: GroupKind, namespace: str) -> None:
        self._unlisted.pop((kind, namespace), None)

    def finish_list(self, kind: GroupKind, namespace: str, time: float) -> list[Change]:
        if (kind, namespace) not in self.ever_listed:
            self._newly_listed.add((kind, namespace))
        self.ever_listed.add((kind, namespace))
        absent = map(self._store.get, sorted(self._unlisted.pop((kind, namespace), ())))
        return [self._delete(tracked, time, is_write=False) for tracked in absent if tracked]

    def drop(self, kind: GroupKind, namespace: str, time: float) -> list[Change]:
        self.abandon_list(kind, namespace)
        return [self._delete(tracked, time, is_write=False) for tracked in self._within(kind, namespace)]

    def _encode(self, obj: Json) -> bytes:
        """By way of a buffer, since what `encode` returns keeps up to half as much again in spare room."""
        self._encode_into(obj, self._buffer)
        return bytes(self._buffer)

    def _within(self, kind: GroupKind, namespace: str) -> list[TrackedObject]:
        return [each for each in self._store.of_kind(kind).values() if namespace in ("", each.key.namespace)]

    def _create(self, key: ObjectKey, seen: ObjectSeen) -> Change:
        obj = seen.object
        key = ObjectKey.sharing(*key)
        kind, health = shared(key.group_kind), self._health(key.group_kind, seen)
        is_write = seen.event == "ADDED" and not seen.listed
        since = Since(seen.time, seen.time, seen.time, preexisting=False)
        if not is_write:
            scopes = (kind, ""), (kind, key.namespace)
            # During start-up, a built-in object can follow its kind's list, once another object is found to need it.
            is_late = self.ready_at == float("inf") and kind not in self._store.definitions
            first_listing = self.ever_listed.isdisjoint(scopes) or (
                is_late and not self._newly_listed.isdisjoint(scopes)
            )
            created = parse_time(dig(obj, "metadata", "creationTimestamp")) or 0.0
            since = _claimed_since(obj, health, seen.time, preexisting=first_listing and created + 1 <= self.ready_at)
            since = _stored_or_claimed(self._stored_since.get(key), since)
        tracked = TrackedObject(
            key=key,
            kind=kind,
            uid=text(dig(obj, "metadata", "uid")),
            api_version=intern(text(obj.get("apiVersion"))),
            resource_version=text(dig(obj, "metadata", "resourceVersion")),
            body=self._encode(obj),
            partial=seen.partial,
            health=health,
            since=since,
            owner_uids=_owner_uids(obj),
        )
        self._store.add(tracked)
        self._store.keep_decoded(tracked, obj)
        self._store.api_versions[kind] = tracked.api_version
        return _without_diff(seen.time, "created", is_write, tracked, obj)

    def _delete(self, tracked: TrackedObject, time: float, *, is_write: bool) -> Change:
        obj = self._store.read(tracked)
        self._store.remove(tracked)
        return _without_diff(time, "deleted", is_write, tracked, obj)

    def _update(self, tracked: TrackedObject, seen: ObjectSeen, resource_version: str) -> Change | None:
        new, template, before = seen.object, tracked.template, tracked.fingerprint
        if text(new.get("apiVersion")) != tracked.api_version or seen.partial != tracked.partial:
            return self._convert(tracked, seen, resource_version)
        if _is_repeat(resource_version, tracked.resource_version, listed=seen.listed):
            return None
        if self._restored and tracked.key in self._restored:
            self._restored.remove(tracked.key)
            self._keep(tracked, align_redaction(self._store.read(tracked), new))
            template = None
        repeated = None
        if template and before and (fingerprint := diff_cache.read(template, new)):
            repeated, tracked.fingerprint = diff_cache.between(template, before, fingerprint), fingerprint
        deltas, patch, writers = repeated or self._compare(tracked, new)
        if not patch:
            return None
        timestamps_only, is_edit, status_only = bool(deltas) and self._shortcuts, False, True
        if self._cel_kinds and any(map(tracked.kind.is_named, self._cel_kinds)):
            timestamps_only = False
        for delta in deltas:
            timestamps_only = timestamps_only and delta.moves_a_time()
            if (section := delta.path[0]) != "status":
                is_edit, status_only = is_edit or section != "metadata", False
        managers = writers[0] if len(writers) == 1 else tuple(dict.fromkeys(chain.from_iterable(writers)))
        if not managers:
            managers = writers_of_object(managed_fields(self._store.read(tracked)), managed_fields(new))
        was, tracked.resource_version = tracked.snapshot, resource_version
        old = self._store.drop_decoded(tracked) or was
        kept: Json | Snapshot = new
        if timestamps_only and repeated and template and fingerprint:  # of such a write only the new times are kept
            kept = tracked.snapshot = Snapshot(was.data, was.size, was.exemplar, template, fingerprint.values)
        else:
            self._keep(tracked, new)
        change = Change(
            seen.time, "updated", not seen.listed, tracked, tracked.key, resource_version, tracked.snapshot, kept,
            old, deltas, patch, writers, managers, is_edit, timestamps_only,
        )  # fmt: skip
        if not timestamps_only:
            self._judge(tracked, seen, change.conditions)
        if not status_only:
            self._index_owners(tracked, new)
        if is_edit:
            tracked.since = tracked.since._replace(edited=seen.time)
        return change

    def _compare(self, tracked: TrackedObject, new: Json) -> diff_cache.Difference:
        old, definition = self._store.read(tracked), self._store.definitions.get(tracked.kind)
        deltas, patch = diff(old, new, definition.list_keys if definition else None)
        before, after = managed_fields(old), managed_fields(new)
        writers = [writers_of(delta, before, after) for delta in deltas]
        tracked.template = diff_cache.template_of(patch, deltas, writers) if self._shortcuts else None
        tracked.fingerprint = diff_cache.read(tracked.template, new) if tracked.template else None
        return deltas, patch, writers

    def _keep(self, tracked: TrackedObject, obj: Json) -> None:
        tracked.body = self._encode(obj)
        self._store.keep_unpacked(tracked)
        self._store.keep_decoded(tracked, obj)

    def _convert(self, tracked: TrackedObject, seen: ObjectSeen, resource_version: str) -> Change:
        """The same object in another API version, or in more or less detail: there is nothing to compare."""
        tracked.resource_version, tracked.partial, tracked.template = resource_version, seen.partial, None
        tracked.api_version = self._store.api_versions[tracked.kind] = intern(text(seen.object.get("apiVersion")))
        self._keep(tracked, seen.object)
        self._judge(tracked, seen)
        self._index_owners(tracked, seen.object)
        return _without_diff(seen.time, "updated", False, tracked, seen.object)

    def _judge(self, tracked: TrackedObject, seen: ObjectSeen, conditions: list[Condition] | None = None) -> None:
        health = self._health(tracked.kind, seen, conditions)
        if health.state != tracked.health.state:
            tracked.since = tracked.since._replace(health=seen.time)
        tracked.health = health

    def _index_owners(self, tracked: TrackedObject, obj: Json) -> None:
        if (owner_uids := _owner_uids(obj)) != tracked.owner_uids:
            self._store.remove(tracked)
            tracked.owner_uids = owner_uids
            self._store.add(tracked)

    def _health(self, kind: GroupKind, seen: ObjectSeen, conditions: list[Condition] | None = None) -> Health:
        if seen.partial and kind != SECRET and not dig(seen.object, "metadata", "deletionTimestamp"):
            return UNKNOWN
        return judge_health(seen.object, self._store.definitions.get(kind), self._override_of(kind), conditions)

    def _find_override(self, kind: GroupKind) -> HealthOverride | None:
        return next((each for each in self._overrides if kind.is_named(each.kind)), None)


def _without_diff(
    time: float, event: Literal["created", "updated", "deleted"], is_write: bool, tracked: TrackedObject, obj: Json
) -> Change:
    """A change with no earlier version to compare with."""
    created = event == "created" and is_write
    managers = writers_of_object([], managed_fields(obj)) if created else ()
    version = tracked.key, tracked.resource_version, tracked.snapshot, obj
    return Change(time, event, is_write, tracked, *version, managers=managers, is_edit=created)


def _is_repeat(version: str, known: str, *, listed: bool = False) -> bool:
    """A resumed watch can repeat what we have. A list is believed even when older: etcd may have been restored."""
    if version > known and len(version) >= len(known):
        return False
    if version == known:
        return bool(version)
    return not listed and version.isdecimal() and known.isdecimal() and (len(version), version) < (len(known), known)


def _owner_uids(obj: Json) -> tuple[str, ...]:
    if not (owners := mappings(dig(obj, "metadata", "ownerReferences"))):
        return ()
    owners.sort(key=lambda owner: not owner.get("controller"))
    return tuple(dict.fromkeys(uid for owner in owners if (uid := text(owner.get("uid")))))


def _claimed_since(obj: Json, health: Health, now: float, *, preexisting: bool) -> Since:
    """For an object that we did not see being written, its own times are all there is."""
    edits = [
        parse_time(entry.get("time")) for entry in managed_fields(obj) if "f:spec" in mapping(entry.get("fieldsV1"))
    ]
    edited = max(filter(None, edits), default=now)
    return Since(now, min(health.claimed_at or now, now), min(edited, now), preexisting)


def _stored_or_claimed(stored: Since | None, claimed: Since) -> Since:
    """Stored times are those of the object's latest version. Any that lie ahead are reached later in the replay."""
    if stored is None or stored.first_seen > (reached := claimed.first_seen + 0.001):
        return claimed
    health = stored.health if stored.health <= reached else claimed.health
    return stored._replace(health=health, edited=stored.edited if stored.edited <= reached else claimed.edited)
