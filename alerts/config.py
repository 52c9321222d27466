"""The `alerts` section of the configuration file."""

from diagnosis.section import Section


class AlertsConfig(Section):
    pass
