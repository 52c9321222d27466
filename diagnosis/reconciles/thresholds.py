"""The thresholds of the rules about reconciles. A pair is (default profile, ci profile)."""

RECONCILE_THRESHOLDS: dict[str, dict[str, float | tuple[float, float]]] = {
    "reconcile-storm": {"quiet": 60},
    "error-loop": {"quiet": 30},
    "stale-read": {"quiet": 600},
    "repeated-work": {"quiet": 600},
    "stalled-controller": {"quiet": 30},
}
