"""Recognises a written value as the resourceVersion that an object had just before."""

from collections import deque
from typing import Any

from cachetools import FIFOCache

from diagnosis.kube.objects import ObjectKey, dig, integer
from diagnosis.store.change import Change
from diagnosis.store.objects import TrackedObject

_VERSIONS_KEPT = 4096
_LOWEST_VERSION = 100  # an API server is past this when it has started, and small counts are everywhere


class RecentVersions:
    """Few writes hold a number that could be a version, so objects are indexed only when one does."""

    def __init__(self) -> None:
        self.written: deque[TrackedObject] = deque(maxlen=_VERSIONS_KEPT)  # since the last search
        self._by_version: FIFOCache[str, TrackedObject] = FIFOCache(_VERSIONS_KEPT)

    def source_of(self, value: Any, change: Change) -> ObjectKey | None:
        """The object whose version this value is, which may be the one that was written."""
        if (version := integer(value)) is None or version < _LOWEST_VERSION:
            return None
        if (wanted := str(version)) == dig(change.old, "metadata", "resourceVersion"):
            return change.key
        self._by_version.update((each.resource_version, each) for each in self.written)
        self.written.clear()
        source = self._by_version.get(wanted)
        return source.key if source and source.resource_version == wanted and source is not change.tracked else None
