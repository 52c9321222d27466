controller: argocd-application-controller
kind: Application.argoproj.io
reconciles: argocd_app_reconcile_count
duration: argocd_app_reconcile
wait: workqueue_queue_duration_seconds{name="app_reconciliation_queue"}
queueDepth: workqueue_depth{name="app_reconciliation_queue"}
retries: workqueue_retries_total{name="app_reconciliation_queue"}
longestRunning: workqueue_longest_running_processor_seconds{name="app_reconciliation_queue"}
