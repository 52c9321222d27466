like: controller-runtime
requires: gotk_reconcile_duration_seconds_count
perObject: gotk_reconcile_duration_seconds_count{kind="<kind>",namespace="<namespace>",name="<name>"}
