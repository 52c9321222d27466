like: josdk-v2
requires: reconciliations_execution_duration_milliseconds_count
duration: reconciliations_execution_duration_milliseconds{controller_name="<controller>"}
durationUnit: ms
