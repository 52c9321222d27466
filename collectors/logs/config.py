"""The `logs` and `audit` sections of the configuration file."""

from diagnosis.section import Section


class LogsConfig(Section):
    pass


class AuditConfig(Section):
    pass
