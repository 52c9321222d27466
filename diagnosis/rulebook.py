"""All rules, causes before symptoms: a later rule can see what an earlier one has already explained."""

from diagnosis.context import Context
from diagnosis.reconciles.rules import reconcile_rules
from diagnosis.rule import Rule
from diagnosis.workflows.rules import workflow_rules


def all_rules(context: Context) -> list[Rule]:
    return [*workflow_rules(context), *reconcile_rules(context)]
