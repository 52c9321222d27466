"""Observations in, changes and findings out. Plain Python: no Django, no I/O, no clock."""
