"""The `access` section of the configuration file."""

from diagnosis.section import Section


class AccessConfig(Section):
    pass
