"""What a dialect is."""

from abc import ABC, abstractmethod

from collectors.logs.entry import Entry
from collectors.logs.inference import Inference
from collectors.logs.passes import Passes


class Dialect(ABC):
    def __init__(self, passes: Passes, inference: Inference) -> None:
        self.passes, self.inference = passes, inference

    @abstractmethod
    def read(self, entry: Entry) -> bool:
        """Take the entry in, and say whether it is one of this framework's."""

    @property
    def advice(self) -> str:
        """The setting that would show the reconciles which this log hides."""
        return ""
