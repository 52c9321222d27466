"""Keeps the database within its age and its size, beside a collector that goes on writing."""

from history.retention.policy import keep_bounded

__all__ = ["keep_bounded"]
