"""Lines of no known framework, which mean what `logs.patterns` says."""

from collectors.logs.dialects.base import Dialect
from collectors.logs.entry import Entry
from collectors.logs.inference import Inference
from collectors.logs.passes import Passes, Recent
from diagnosis.observations.logs import Reconciled


class Plain(Dialect):
    def __init__(self, passes: Passes, inference: Inference) -> None:
        super().__init__(passes, inference)
        self._latest: Recent[str, tuple[str, ...]] = Recent()  # the reconcile that each thread began last

    def read(self, entry: Entry) -> bool:
        meaning = self.inference.meaning(entry)
        key = self._latest.get(entry.thread, ())
        if meaning is None:
            current = self.passes.open.get(key)
            if current and not current.ended and entry.thread:  # with no thread, the line could be anyone's
                current.step(entry)
            return False
        values = meaning.values
        if "name" in values or meaning.means == "reconcile-start":
            key = (values["controller"], values.get("namespace", ""), values.get("name", entry.thread))
        if meaning.means == "reconcile-start":
            self._latest[entry.thread] = key
        self.inference.apply(meaning, key, entry, Reconciled(time=entry.at))
        return True
