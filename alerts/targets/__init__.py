"""One module for each type of target: it shapes a message into a request, and states the target's limits."""

from typing import Any, Protocol

from alerts.targets import alertmanager, pagerduty, slack, webhook
from alerts.transport import Request


class Dialect(Protocol):
    INTERVAL: float  # the least time between two requests
    WANTS_DIGESTS: bool  # a person reads each message; one that does not is never given a digest

    def request(self, target: Any, message_id: str, message: Any, /) -> Request: ...


DIALECTS: dict[str, Dialect] = {
    "alertmanager": alertmanager,
    "pagerduty": pagerduty,
    "slack": slack,
    "webhook": webhook,
}
