"""Why metrics could not be read."""


class ScrapeError(Exception):
    """`status` is the HTTP status, or 0 when that is not what went wrong."""

    def __init__(self, detail: str, advice: str = "", status: int = 0) -> None:
        super().__init__(detail)
        self.detail, self.advice, self.status = detail, advice, status

    @property
    def is_denial(self) -> bool:
        return self.status in (401, 403)


class NotListeningError(ScrapeError):
    """The port is closed, so whatever answers there later has only just started."""
