"""Pieces reconciles together from an operator's own lines, with the help of `logs.patterns`."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, NamedTuple

from collectors.logs.entry import Entry
from collectors.logs.passes import UNTIL_SILENT, Pass, Passes, Recent
from diagnosis.observations.logs import Reconciled

if TYPE_CHECKING:
    from collectors.logs.config import LinePattern

_SLOWEST_STEP = 60.0
_LONGEST_MATCHED = 4000


class Meaning(NamedTuple):
    means: str
    values: dict[str, str]


class Inference:
    def __init__(self, passes: Passes, patterns: list[LinePattern]) -> None:
        self._passes = passes
        self._patterns = [(re.compile(pattern.match), pattern) for pattern in patterns]
        self._patience = _SLOWEST_STEP if any(each.means == "reconcile-end" for each in patterns) else UNTIL_SILENT
        self._delimited: Recent[str, bool] = Recent()  # controllers whose start a pattern marks
        self._openers: Recent[Hashable, tuple[str, float]] = Recent()

    def meaning(self, entry: Entry) -> Meaning | None:
        for expression, pattern in self._patterns:
            if match := expression.search(entry.message[:_LONGEST_MATCHED]):
                found = {group: value for group, value in match.groupdict().items() if value}
                return Meaning(pattern.means, {"controller": pattern.controller, "kind": pattern.kind} | found)
        return None

    def read(self, key: Hashable, entry: Entry, known: Reconciled, detail: object = None) -> Pass | None:
        """Take a line into the reconcile under `key`: a thread, or an object. `known` is what the line's fields say."""
        current = self._passes.open.get(key)
        if meaning := self.meaning(entry):
            return self.apply(meaning, key, entry, known)
        if current is None or current.ended or (current.guessed and _begins_another(current, entry, known)):
            if known.controller in self._delimited or (not current and self._is_a_late_step(key, entry)):
                return None
            current = self._passes.begin(key, entry, known)
            current.guessed, current.opener, known.inferred = True, entry.message[:500], True
            self._openers[key] = (_first_word(entry), entry.at)
        current.step(entry, detail)
        return current

    def apply(self, meaning: Meaning, key: Hashable, entry: Entry, known: Reconciled) -> Pass | None:
        if meaning.means == "ignore":
            return None
        current = self._passes.open.get(key)
        if meaning.means == "reconcile-start":
            if current and current.guessed and known.controller not in self._delimited:
                current.counts = False  # the lines that lead up to the start
            self._delimited[known.controller] = True
            if current is None or current.ended or current.guessed or current.opener:
                current = self._passes.begin(key, entry, known, self._patience)
                current.opener = meaning.means
            current.result.inferred = False
        elif current is None or (current.ended and meaning.means in current.marks):
            current = self._passes.begin(key, entry, known)
            known.inferred = True
        current.marks.add(meaning.means)
        _fill_in(current.result, meaning.values)
        if meaning.means == "reconcile-error":
            self._passes.fail(current, entry, meaning.values.get("error") or entry.message)
        elif meaning.means == "reconcile-end" and (current.guessed or current.opener or current.result.inferred):
            current.end(entry, "success")
        return current

    def _is_a_late_step(self, key: Hashable, entry: Entry) -> bool:
        """After a silence, only a line like the one that began the last reconcile begins another."""
        word, at = self._openers.get(key, ("", 0.0))
        return entry.at - at < _SLOWEST_STEP and _first_word(entry) != word


def _begins_another(current: Pass, entry: Entry, known: Reconciled) -> bool:
    result = current.result
    if known.name and (known.name, known.resource_version) != (result.name, result.resource_version):
        return True
    if entry.message[:500] != current.opener:
        return False
    went_on = any(message != entry.message for message, _ in current.steps)
    return current.silence_before(entry) > 1 or went_on or "reconcil" in current.opener.lower()


def _first_word(entry: Entry) -> str:
    return entry.message[:40].partition(" ")[0]


def _fill_in(result: Reconciled, values: dict[str, str]) -> None:
    namespace, _, name = values.get("name", "")[:400].rpartition("/")
    result.name = result.name or name
    result.namespace = result.namespace or values.get("namespace", namespace)[:100]
    result.kind = result.kind or values["kind"][:100]
    result.controller = values["controller"][:100] or result.controller or result.kind.lower()
    result.resource_version = result.resource_version or values.get("resourceVersion", "")[:100]
