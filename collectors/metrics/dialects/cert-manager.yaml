# These counters have no `_total`, except where OpenMetrics or a collector has added it.
reconciles:
  - certmanager_controller_sync_call_count{controller="<controller>"}
  - certmanager_controller_sync_call_count_total{controller="<controller>"}
errors:
  - certmanager_controller_sync_error_count{controller="<controller>"}
  - certmanager_controller_sync_error_count_total{controller="<controller>"}
