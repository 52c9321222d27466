reconciles: prometheus_operator_reconcile_operations_total{controller="<controller>"}
errors: prometheus_operator_reconcile_errors_total{controller="<controller>"}
duration: prometheus_operator_reconcile_duration_seconds{controller="<controller>"}
# Each controller has a second queue, for status.
wait: prometheus_operator_workqueue_latency_seconds{controller="<controller>",name!="*status"}
queueDepth: prometheus_operator_workqueue_depth{controller="<controller>",name!="*status"}
retries: prometheus_operator_workqueue_retries_total{controller="<controller>",name!="*status"}
longestRunning: prometheus_operator_workqueue_longest_running_processor_seconds{controller="<controller>",name!="*status"}
