"""The rules of this package, in the order in which they run."""

from diagnosis.context import Context
from diagnosis.reconciles.error_loop import ErrorLoop
from diagnosis.reconciles.join import Join
from diagnosis.reconciles.repeated_work import RepeatedWork
from diagnosis.reconciles.stale_read import StaleRead
from diagnosis.reconciles.stalled import StalledController
from diagnosis.reconciles.storm import ReconcileStorm
from diagnosis.reconciles.timeline import Timeline
from diagnosis.rule import Rule


def reconcile_rules(context: Context) -> list[Rule]:
    join = Join(context)
    readers = Timeline, ErrorLoop, ReconcileStorm, StaleRead, RepeatedWork, StalledController
    return [join, *(reader(join) for reader in readers)]
