"""Shows how far the reading of large files has got, from a thread of its own so that reading pays nothing."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from collectors.files import Files

_SMALLEST = 1 << 20


@contextmanager
def showing_progress(files: Files) -> Iterator[None]:
    """A terminal gets one line that is redrawn and then erased. A log gets a line now and then."""
    is_terminal, done = sys.stderr.isatty(), threading.Event()
    erase = "\r\x1b[K" if is_terminal else ""

    def show() -> None:
        while not done.wait(0.5 if is_terminal else 10):
            read, size = files.position, files.size
            line = f"Read {read / 1e6:,.1f} of {size / 1e6:,.1f} MB ({read / size:.0%})"
            print(erase + line, end="" if is_terminal else "\n", file=sys.stderr, flush=True)
        print(erase, end="", file=sys.stderr, flush=True)

    thread = threading.Thread(target=show, daemon=True)
    if files.size >= _SMALLEST:  # a pipe has no size
        thread.start()
    try:
        yield
    finally:
        done.set()
        if thread.is_alive():
            thread.join()
