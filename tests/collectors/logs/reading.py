import gzip
from contextlib import contextmanager
from pathlib import Path

from collectors.inbox import Inbox
from collectors.logs.collector import LogsCollector
from collectors.logs.config import AuditConfig, LogsConfig
from collectors.logs.parser import LogParser
from collectors.redaction import Redactor
from diagnosis.observations.base import SourceStatus, Tick
from diagnosis.observations.logs import Reconciled
from tests.support.programs import wait_until

CAPTURED = Path(__file__).parents[2] / "captured"
REDACTOR = Redactor(b"key")
NOON = 1767268800.0  # 2026-01-01T12:00:00Z


def captured(name):
    return gzip.decompress((CAPTURED / f"{name}.log.gz").read_bytes()).decode()


def make_parser(written_at=NOON, **config):
    return LogParser(LogsConfig.model_validate(config), REDACTOR, written_at)


def observe(log, parser=None, **config):
    parser = parser or make_parser(**config)
    return [each for line in log.split("\n") for each in parser.feed(line)] + parser.flush()


def reconciles(log, parser=None, **config):
    return [each for each in observe(log, parser, **config) if isinstance(each, Reconciled)]


class Following:
    def __init__(self, inbox):
        self._inbox, self._seen = inbox, []

    def take(self):
        self._seen += [each for each in self._inbox.take(0) if not isinstance(each, Tick)]
        return self._seen

    def wait_for(self, wanted):
        return wait_until(lambda: next(filter(wanted, self.take()), None), lambda: f"more than {self._seen}", 30, 0.02)

    def state(self, state):
        return self.wait_for(lambda each: isinstance(each, SourceStatus) and each.state == state)

    def names_up_to(self, name):
        self.wait_for(lambda each: isinstance(each, Reconciled) and each.name == name)
        return [each.name for each in self._seen if isinstance(each, Reconciled)]


@contextmanager
def following(logs, audit=None, connection=None):
    inbox = Inbox()
    collector = LogsCollector(logs, audit or AuditConfig(), "test", connection, inbox, REDACTOR)
    collector.start()
    try:
        yield Following(inbox)
    finally:
        collector.stop()
