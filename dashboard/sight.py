"""How much of each cluster is being seen. No page may look calm about one that is not."""

import time
from collections import Counter
from dataclasses import dataclass

from django.http import HttpRequest

from dashboard.viewport import Window
from history import queries
from history.models import Cluster

_LEAST_FITTED, _MOST_FITTED = 120, 3600


@dataclass
class Sight:
    clusters: list[queries.Coverage]

    @property
    def names(self) -> list[str]:
        return [each.cluster.name for each in self.clusters]

    @property
    def _seen(self) -> list[Cluster]:
        """Whoever browses an import with no kubeconfig also has a cluster that was never reached."""
        return [each.cluster for each in self.clusters if each.watches or each.state != "unreachable"]

    @property
    def is_imported(self) -> bool:
        return {cluster.origin for cluster in self._seen} == {"import"}

    @property
    def now(self) -> float:
        """The present, or the end of the recordings when there is nothing else."""
        end = max((cluster.observed_until or 0 for cluster in self._seen), default=0)
        return end if end and self.is_imported else time.time()

    @property
    def began(self) -> float:
        return min((cluster.observed_from or self.now for cluster in self._seen), default=self.now)

    @property
    def impaired(self) -> list[queries.Coverage]:
        return [each for each in self.clusters if each.state not in ("watching", "recorded")]

    @property
    def problems(self) -> int:
        return sum(len(each.problems) for each in self.clusters)

    @property
    def watches(self) -> Counter[str]:
        return sum((each.watches for each in self.clusters), Counter())

    def only(self, name: str | None) -> "Sight":
        return Sight([each for each in self.clusters if name in (None, each.cluster.name)])

    def window(self, request: HttpRequest) -> Window:
        """Unless the URL says otherwise, the last hour, or as much of it as was watched."""
        now = self.now
        return Window.of(request, now, (now - min(max(now - self.began, _LEAST_FITTED), _MOST_FITTED), now))


def sight_of(request: HttpRequest) -> Sight:
    """Read once a request, for the page and its frame."""
    if "sight" not in vars(request):
        vars(request)["sight"] = Sight(queries.coverage())
    sight: Sight = vars(request)["sight"]
    return sight
