"""The list of rules, and of the analyzers that no rule asks for."""

from diagnosis.analysis.base import Analyzer
from diagnosis.analysis.convergence import ConvergenceTracker
from diagnosis.analysis.object_activity import ObjectActivityRecorder
from diagnosis.analysis.operators.recorder import OperatorRecorder
from diagnosis.analysis.workflows.checkpoint import BlockageCheckpoint
from diagnosis.analysis.workflows.dialects.josdk.log import JosdkLog
from diagnosis.rules.base import Rule
from diagnosis.rules.blocked_node.rule import BlockedNode
from diagnosis.rules.duplicate_condition import DuplicateCondition
from diagnosis.rules.error_loop.rule import ErrorLoop
from diagnosis.rules.loops.rule import WriteLoops
from diagnosis.rules.not_ready import NotReady
from diagnosis.rules.order_violation import OrderViolation
from diagnosis.rules.reconcile_storm import ReconcileStorm
from diagnosis.rules.repeated_work import RepeatedWork
from diagnosis.rules.stale_generation import StaleGeneration
from diagnosis.rules.stale_read import StaleRead
from diagnosis.rules.stalled_controller.rule import StalledController
from diagnosis.rules.stuck_deletion.rule import StuckDeletion
from diagnosis.rules.unbounded_growth import UnboundedGrowth

# Causes before effects, so that a cause is open by the time that its effects are assessed.
RULES: tuple[type[Rule], ...] = (
    WriteLoops,
    DuplicateCondition,
    UnboundedGrowth,
    StuckDeletion,
    OrderViolation,
    BlockedNode,
    ErrorLoop,
    ReconcileStorm,
    StaleRead,
    RepeatedWork,
    StalledController,
    StaleGeneration,
    NotReady,
)

ANALYZERS: tuple[type[Analyzer], ...] = (ConvergenceTracker, JosdkLog)

# No finding depends on these. What they emit or save is only of use in the database.
HISTORY_ANALYZERS: tuple[type[Analyzer], ...] = (ObjectActivityRecorder, OperatorRecorder, BlockageCheckpoint)

THRESHOLDS = {name: defaults for rule in RULES for name, defaults in rule.thresholds.items()}
