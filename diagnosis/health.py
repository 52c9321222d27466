"""The health of any object, from conventions that operators share."""

from typing import Literal, NamedTuple

from diagnosis.conditions import read_conditions
from diagnosis.objects import Json, dig

State = Literal["healthy", "progressing", "degraded", "suspended", "terminating", "unknown"]


class Health(NamedTuple):
    state: State
    reason: str = ""  # the condition, phase or count that decided it, with the operator's message
    claimed_at: float | None = None  # when the object says that this began


def judge_health(obj: Json) -> Health:
    if dig(obj, "metadata", "deletionTimestamp"):
        return Health("terminating")
    if dig(obj, "spec", "suspend") is True:
        return Health("suspended")
    for condition in read_conditions(obj):
        if condition.type == "Ready":
            states: dict[str, State] = {"True": "healthy", "False": "degraded", "Unknown": "progressing"}
            return Health(states[condition.status], condition.message, condition.claimed_at)
    return Health("unknown")
