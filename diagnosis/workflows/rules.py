"""The rules of this package, in the order in which they run."""

from diagnosis.context import Context
from diagnosis.rule import Rule


def workflow_rules(context: Context) -> list[Rule]:
    return []
