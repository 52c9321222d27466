framework: josdk
# The timer's series outlive their object; the `reconciliations_*` counters are removed with it.
reconciles: operator_sdk_controllers_execution_reconcile_seconds_count{controller="<controller>",resource_group="<group>",resource_kind="<kind>"}
errors: operator_sdk_controllers_execution_reconcile_failure_total{controller="<controller>"}
perObject: operator_sdk_controllers_execution_reconcile_seconds_count{controller="<controller>",resource_namespace="<namespace>",resource_name="<name>"}
duration: operator_sdk_controllers_execution_reconcile_seconds{controller="<controller>"}
retries: operator_sdk_reconciliations_started_total{kind="<kind>",reconciliations_retries_number!="0"}
activeWorkers: operator_sdk_reconciliations_executions_<controller>{group="<group>",kind="<kind>"}
queueDepth: operator_sdk_reconciliations_queue_size_<controller>
queueIncludesActive: true
