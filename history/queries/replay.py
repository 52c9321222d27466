"""The observations from which the engine arrives at one finding again."""

from diagnosis.observations.base import Observation
from diagnosis.observations.recording import to_line
from history.encoding import compress
from history.models import StoredFinding


def replay(stored: StoredFinding) -> list[Observation]:
    """In order of time, ending with `End`."""
    raise NotImplementedError


LEAD_SECONDS = 1200.0
TAIL_SECONDS = 30.0


def pack(observations: list[Observation]) -> bytes:
    return compress(b"".join(map(to_line, observations)))
