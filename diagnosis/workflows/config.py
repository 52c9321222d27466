"""Graphs declared in the configuration file."""

from diagnosis.section import Section


class DeclaredWorkflow(Section):
    pass
