"""The rules that work from a watch alone."""
