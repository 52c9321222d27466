"""The observations from which the engine arrives at one finding again."""

from diagnosis.observations.base import Observation
from history.models import StoredFinding


def replay(stored: StoredFinding) -> list[Observation]:
    """In order of time, ending with `End`."""
    raise NotImplementedError
