"""Every rule's thresholds, by the names that the configuration uses. A pair is (default profile, ci profile)."""

from typing import Literal

from diagnosis.reconciles.thresholds import RECONCILE_THRESHOLDS
from diagnosis.workflows.thresholds import WORKFLOW_THRESHOLDS

Profile = Literal["default", "ci"]

THRESHOLDS: dict[str, dict[str, float | tuple[float, float]]] = {
    "transition-time-rewrite": {"quiet": 60},
    "duplicate-condition": {"quiet": 10},
    **WORKFLOW_THRESHOLDS,
    **RECONCILE_THRESHOLDS,
}
