reconciles: strimzi_reconciliations_total{kind="<kind>"}
errors: strimzi_reconciliations_failed_total{kind="<kind>"}
duration: strimzi_reconciliations_duration_seconds{kind="<kind>"}
objectCount: strimzi_resources{kind="<kind>"}
