"""Reads operator logs and audit logs."""
