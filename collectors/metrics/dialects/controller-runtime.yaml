reconciles: controller_runtime_reconcile_total{controller="<controller>",result="<result>"}
showsPolling: true
duration: controller_runtime_reconcile_time_seconds{controller="<controller>"}
activeWorkers: controller_runtime_active_workers{controller="<controller>"}
maxWorkers: controller_runtime_max_concurrent_reconciles{controller="<controller>"}
# Work queues have had `name` from the start, and `controller` only since 0.19.
wait: workqueue_queue_duration_seconds{name="<controller>"}
queueDepth: workqueue_depth{name="<controller>"}
retries: workqueue_retries_total{name="<controller>"}
longestRunning: workqueue_longest_running_processor_seconds{name="<controller>"}
