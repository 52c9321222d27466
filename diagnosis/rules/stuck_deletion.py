"""stuck-deletion: a finalizer holds a deletion."""

from diagnosis.changes import Change
from diagnosis.diff import Delta
from diagnosis.frameworks import advise, framework_of
from diagnosis.inventory import Tracked
from diagnosis.managers import managed_fields, writers_of
from diagnosis.objects import Json, ObjectKey, dig
from diagnosis.prose import duration, listed, objects_phrase
from diagnosis.rules.lingering import Account, LingeringState, Spell

_WAITS_FOR_CHILDREN = "foregroundDeletion"
_FIX = (
    "Check that the controller behind the finalizer still runs, and read its log for a clean-up that fails. Remove "
    "the finalizer by hand only after cleaning up what it guards."
)
_SPECIFICS = {
    "controller-runtime": "Treat NotFound as cleaned up, then call controllerutil.RemoveFinalizer and Update.",
    "josdk": "cleanup() has to return DeleteControl.defaultDelete(), and every deletePostcondition has to hold.",
    "kopf": "Every @kopf.on.delete handler has to succeed or raise PermanentError, and every daemon has to exit.",
}


class StuckDeletion(LingeringState):
    names = ("stuck-deletion",)

    def spell_of(self, change: Change, before: Spell | None) -> Spell | None:
        if change.tracked.health.state == "terminating" and (finalizers := _finalizers(change.new)):
            return Spell(change.time, ",".join(finalizers))
        return None

    def began_at(self, tracked: Tracked, spell: Spell) -> float:
        return tracked.since.health

    def is_symptom(self, tracked: Tracked, overdue: dict[Tracked, float]) -> bool:
        waits = self._spells[tracked].cause == _WAITS_FOR_CHILDREN
        return waits and any(child in self._spells for child in self.context.inventory.children(tracked))

    def account_of(self, longest: Tracked, keys: list[ObjectKey], lasted: float) -> Account:
        obj = self.context.inventory.read(longest)
        finalizers, fields = _finalizers(obj), managed_fields(obj)
        managers = list(writers_of(Delta("change", ("metadata", "finalizers")), fields, fields))
        subject = (
            f"The finalizer {finalizers[0]} has"
            if len(finalizers) == 1
            else f"The finalizers {listed(finalizers)} have"
        )
        return Account(
            summary=f"{subject} held the deletion of {objects_phrase(keys)} for {duration(lasted)}.",
            fix=advise(_FIX, _SPECIFICS, framework_of(self.context, longest.kind, managers)),
            fields=["metadata.finalizers"],
            managers=managers,
            evidence={"finalizer": ", ".join(finalizers)},
        )


def _finalizers(obj: Json) -> list[str]:
    finalizers = dig(obj, "metadata", "finalizers")
    return sorted(map(str, finalizers)) if isinstance(finalizers, list) else []
