"""The `retention` section of the configuration file."""

from diagnosis.section import Section


class RetentionConfig(Section):
    pass
