"""The latest version of every live object."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from diagnosis.kube.crds import Definition
from diagnosis.kube.health import Health
from diagnosis.kube.objects import GroupKind, Json, ObjectKey
from diagnosis.store.diff_cache import Fingerprint, WriteTemplate
from diagnosis.store.sized_lru import SizedLru
from diagnosis.store.snapshots import LONGEST_EXEMPLAR, Snapshot

# Decoded objects are about five times larger than their JSON, so only those in use are kept decoded.
_DECODED_BYTES = 2 << 20
# Those that were not written lately are compressed, to about a fifth.
_UNPACKED_BYTES = 4 << 20


class Since(NamedTuple):
    """What an object's latest version cannot tell, and so has to be stored for a restart."""

    first_seen: float
    health: float  # when the health state last changed
    edited: float  # when what it asks for last changed
    preexisting: bool  # it was there at the very first listing


class TrackedObject:
    """One incarnation of an object."""

    __slots__ = (
        "api_version",
        "fingerprint",
        "health",
        "key",
        "kind",
        "owner_uids",
        "partial",
        "resource_version",
        "since",
        "snapshot",
        "template",
        "uid",
    )  # fmt: skip

    def __init__(
        self,
        key: ObjectKey,
        kind: GroupKind,
        uid: str,
        api_version: str,
        resource_version: str,
        body: bytes,
        partial: bool,
        health: Health,
        since: Since,
        owner_uids: tuple[str, ...],
        template: WriteTemplate | None = None,
    ) -> None:
        self.key, self.kind, self.uid = key, kind, uid
        self.api_version, self.resource_version = api_version, resource_version
        self.snapshot, self.partial = Snapshot.of(body), partial
        self.health, self.since = health, since
        self.owner_uids = owner_uids  # its controller first
        self.template = template  # of its last write
        self.fingerprint: Fingerprint | None = None  # by that template

    @property
    def body(self) -> bytes:
        """Its latest version, as JSON."""
        return self.snapshot.encoded()

    @body.setter
    def body(self, body: bytes) -> None:
        self.snapshot = Snapshot.of(body)

    @property
    def reference(self) -> Json:
        return self.key.reference(self.api_version)


class ObjectStore:
    def __init__(self) -> None:
        self._by_kind: defaultdict[GroupKind, dict[ObjectKey, TrackedObject]] = defaultdict(dict)
        self._by_key: dict[ObjectKey, TrackedObject] = {}
        self._by_uid: dict[str, TrackedObject] = {}
        self._by_owner: dict[str, dict[ObjectKey, TrackedObject]] = {}
        self._decoded: SizedLru[TrackedObject, Json] = SizedLru(_DECODED_BYTES)
        self._unpacked: SizedLru[TrackedObject, None] = SizedLru(_UNPACKED_BYTES)
        self._exemplars: dict[GroupKind, bytes] = {}
        self.by_uid = self._by_uid.get
        self.drop_decoded = self._decoded.pop  # returns the object, if it was kept decoded
        self.definitions: dict[GroupKind, Definition] = {}
        self.api_versions: dict[GroupKind, str] = {}

    def __iter__(self) -> Iterator[TrackedObject]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def get(self, key: ObjectKey) -> TrackedObject | None:
        return self._by_key.get(key)

    def reference(self, key: ObjectKey) -> Json:
        """Also for an object that only a log names, with a group but no version."""
        return key.reference(self.api_versions.get(key.group_kind, f"{key.group}/" if key.group else ""))

    def is_custom(self, kind: GroupKind) -> bool:
        """Without its CRD, by its group: those of built-in kinds have no dot, or end in `.k8s.io`."""
        return kind in self.definitions or ("." in kind.group and not kind.group.endswith(".k8s.io"))

    def kinds(self) -> list[GroupKind]:
        return [kind for kind, members in self._by_kind.items() if members]

    def of_kind(self, kind: GroupKind) -> Mapping[ObjectKey, TrackedObject]:
        return self._by_kind.get(kind, {})

    def children(self, owner: TrackedObject) -> list[TrackedObject]:
        return list(self._by_owner.get(owner.uid, {}).values())

    def owners(self, tracked: TrackedObject) -> list[TrackedObject]:
        """Those that are watched, the controller first."""
        return [owner for uid in tracked.owner_uids if (owner := self._by_uid.get(uid))]

    def ancestors(self, tracked: TrackedObject) -> list[TrackedObject]:
        """Its controller, that one's controller, and so on."""
        chain = [tracked]
        while (owners := self.owners(chain[-1])) and owners[0] not in chain:
            chain.append(owners[0])
        return chain[1:]

    def owners_edited_at(self, tracked: TrackedObject) -> float:
        return max((owner.since.edited for owner in self.ancestors(tracked)), default=0.0)

    def read(self, tracked: TrackedObject) -> Json:
        """The object itself, which the caller must not alter."""
        if (obj := self._decoded.get(tracked)) is None:
            self.keep_decoded(tracked, obj := tracked.snapshot.decoded())
        return obj

    def keep_decoded(self, tracked: TrackedObject, obj: Json) -> None:
        self._decoded.put(tracked, obj, tracked.snapshot.size)

    def keep_unpacked(self, tracked: TrackedObject) -> None:
        """Call when it has a new body. Others are packed to make room."""
        for idle in self._unpacked.put(tracked, None, tracked.snapshot.size):
            if idle.kind not in self._exemplars:
                self._exemplars[idle.kind] = idle.body[:LONGEST_EXEMPLAR]
            idle.snapshot = idle.snapshot.packed(self._exemplars[idle.kind])

    def add(self, tracked: TrackedObject) -> None:
        self._by_key[tracked.key] = self._by_kind[tracked.kind][tracked.key] = tracked
        if tracked.uid:
            self._by_uid[tracked.uid] = tracked
        for uid in tracked.owner_uids:
            self._by_owner.setdefault(uid, {})[tracked.key] = tracked
        self.keep_unpacked(tracked)

    def remove(self, tracked: TrackedObject) -> None:
        del self._by_key[tracked.key], self._by_kind[tracked.kind][tracked.key]
        self._by_uid.pop(tracked.uid, None)
        self._decoded.pop(tracked)
        self._unpacked.pop(tracked)
        for uid in tracked.owner_uids:
            del self._by_owner[uid][tracked.key]
            if not self._by_owner[uid]:
                del self._by_owner[uid]
