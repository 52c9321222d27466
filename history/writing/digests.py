"""Rows whose id is a digest of their content."""

import time
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

TRUSTED_SECONDS = 120.0
_MOST = 20_000


class Known(dict[K, V], Generic[K, V]):
    """What has been stored lately. Forgetting it has each row stored again, with a `used_at` that retention spares."""

    _since = float("-inf")

    def expire(self) -> None:
        if len(self) > _MOST or abs(time.time() - self._since) > TRUSTED_SECONDS:
            self.clear()
            self._since = time.time()
