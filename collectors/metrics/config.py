"""The `metrics` section of the configuration file."""

from diagnosis.section import Section


class MetricsConfig(Section):
    pass
