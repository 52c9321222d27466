"""Redacts objects, free text and whole observations, in standard or strict mode."""

import orjson

from collectors.redaction.credentials import CredentialRedactor
from collectors.redaction.hashing import Hasher
from collectors.redaction.masked_hashes import masked_hash_of_encoded
from collectors.redaction.seen_hashes import SeenHashes
from collectors.redaction.strict import StrictRedactor
from diagnosis.kube.objects import CRD, Json, mapping
from diagnosis.kube.redacted import HASH_PREFIX
from diagnosis.observations.base import Blind, Observation
from diagnosis.observations.cluster import ObjectSeen, WatchLost

_CLEAN_KEPT = 1 << 19  # 4 MB, in which the sections of 50,000 objects seldom displace each other
_HASH_PREFIX = HASH_PREFIX.encode()
_HEADER = ("apiVersion", "kind", "metadata")
# The fields of observations that quote the cluster. The others are names, numbers and Loopscope's own words.
_TEXT_FIELDS = ("message", "error", "detail", "advice", "frame")


class Redactor:
    def __init__(self, key: bytes, *, strict: bool = False, hashed: dict[str, str] | None = None) -> None:
        hasher = Hasher(key, hashed)
        self._clean = SeenHashes(_CLEAN_KEPT)  # of what needs no change, as a write leaves most as it was
        self._credentials = CredentialRedactor(hasher, self._clean)
        self._strict = StrictRedactor(hasher) if strict else None

    def redact(self, obj: Json, masked_hash: int | None = None) -> Json:
        """Redact `obj` in place, and return it. The `masked_hash` of its source text saves encoding it."""
        kind, metadata = obj.get("kind"), mapping(obj.get("metadata"))
        if kind == "Secret":
            self._credentials.redact_secret(obj)
        if kind == CRD.kind:  # a schema names fields, and has no values
            self._redact_sections(metadata, mapping(obj.get("spec")), ["conversion"])
        else:
            if masked_hash is None:
                values = obj | {"metadata": (metadata.get("annotations"), metadata.get("labels"))}
                masked_hash = masked_hash_of_encoded(orjson.dumps(values))
            if masked_hash not in self._clean:
                names = [name for name in obj if name not in _HEADER]
                if not self._redact_sections(metadata, obj, names):
                    self._clean.add(masked_hash)
        if self._strict:
            self._strict.redact({"metadata": metadata} if kind == CRD.kind else obj)
        return obj

    def redact_text(self, text: str) -> str:
        """For what a cluster or an operator wrote: an Event's message, or a logged error."""
        text = self._credentials.redact_text(text)
        return self._strict.redact_text(text) if self._strict else text

    def redact_credentials(self, text: str) -> str:
        """For Loopscope's own sentences, which may quote a credential and stay readable in either mode."""
        return self._credentials.redact_text(text)

    def redact_observation(self, observation: Observation) -> Observation:
        """Redact one that was recorded or stored earlier, in place."""
        if isinstance(observation, ObjectSeen):
            self.redact(observation.object)
            return observation
        for name in _TEXT_FIELDS:
            if text := getattr(observation, name, ""):
                setattr(observation, name, self.redact_text(text))
        if isinstance(observation, Blind | WatchLost):
            observation.reason = self.redact_text(observation.reason)
        if nodes := getattr(observation, "failed_nodes", None):
            nodes.update({node: self.redact_text(error) for node, error in nodes.items()})
        if steps := getattr(observation, "repeated_steps", None):
            redacted = {self.redact_text(step): count for step, count in steps.items()}
            steps.clear()
            steps.update(redacted)
        return observation

    def _redact_sections(self, metadata: Json, parent: Json, names: list[str]) -> bool:
        """Those and the metadata. Returns whether any holds a hash."""
        has_hash = False
        for holder, its_names in ((metadata, ("annotations", "labels")), (parent, names)):
            for name in its_names:
                has_hash |= name in holder and self._redact_section(holder, name)
        if has_hash and "managedFields" in metadata:
            self._redact_section(metadata, "managedFields")
        return has_hash

    def _redact_section(self, parent: Json, name: str) -> bool:
        """Whether it holds a hash."""
        content = orjson.dumps(parent[name])
        if (fingerprint := hash((name, masked_hash_of_encoded(content)))) in self._clean:
            return False
        parent |= self._credentials.redact({name: parent[name]})
        if orjson.dumps(parent[name]) != content or _HASH_PREFIX in content:
            return True
        self._clean.add(fingerprint)
        return False
