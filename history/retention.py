from threading import Event

from history.config import RetentionConfig


def keep_bounded(config: RetentionConfig, stop: Event) -> None:
    stop.wait()
