"""`loopscope check` on a live cluster: for a time, or while a command runs."""
