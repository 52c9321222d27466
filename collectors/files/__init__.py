"""Recordings, kubectl's output, operator logs and audit logs, told apart by their content."""

from collectors.files.reading import Files, read_files
from collectors.files.text import BadFile

__all__ = ["BadFile", "Files", "read_files"]
