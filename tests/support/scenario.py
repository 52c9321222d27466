"""Acts out writes against the engine on an injected clock, with the bookkeeping that an API server does."""

import copy
import itertools

from diagnosis.common.times import format_time
from diagnosis.config import DiagnosisConfig
from diagnosis.engine import Engine
from diagnosis.findings.model import FindingEvent
from diagnosis.kube.objects import GroupKind, ObjectKey
from diagnosis.observations.base import End, SourceStatus, Tick
from diagnosis.observations.cluster import ObjectSeen, Synced

START = 1_800_000_000.0


def condition(type="Ready", status="True", reason="Reconciled", message="", **more):
    return {"type": type, "status": status, "reason": reason, "message": message, **more}


class Scenario:
    def __init__(self, config=None, profile="default", shortcuts=True):
        config = DiagnosisConfig.model_validate(config or {})
        self.engine = Engine("test", config, profile, for_history=True, shortcuts=shortcuts)
        self.now = START
        self.output = []
        self._versions = itertools.count(1)
        self._watched = set()
        self._partial = set()

    @property
    def stamp(self):
        """The time as Kubernetes writes it, in whole seconds."""
        return format_time(self.now)[:19] + "Z"

    def observe(self, observation):
        self.engine.observe(observation)
        output = self.engine.drain()
        failures = [each for each in output if isinstance(each, SourceStatus) and each.source == "engine"]
        assert not failures, failures
        self.output += output

    def wait(self, seconds):
        self.now += seconds
        self.observe(Tick(self.now))

    def end(self):
        self.observe(End(self.now))

    def watch(self, kind):
        if kind not in self._watched:
            self._watched.add(kind)
            self.observe(Synced(self.now, kind))

    def create(
        self,
        name="a",
        kind="Widget",
        api_version="example.com/v1",
        *,
        by="kubectl",
        listed=False,
        owner=None,
        partial=False,
        **content,
    ):
        """Returns the object, which `write` then keeps current."""
        metadata = {"name": name, "namespace": "shop", "uid": f"uid-{next(self._versions)}", "generation": 1}
        if owner:
            reference = {key: owner["metadata"][key] for key in ("name", "uid")}
            metadata["ownerReferences"] = [
                {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "controller": True, **reference}
            ]
        metadata |= {"creationTimestamp": self.stamp, "managedFields": [], **content.pop("metadata", {})}
        obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}
        if partial:
            self._partial.add(metadata["uid"])
        if not listed:
            self.watch(GroupKind.of(obj))
        self._send("ADDED", obj, by, content, listed)
        return obj

    def write(self, obj, *, by="operator", listed=False, **patch):
        """Apply a merge patch. As on a real server, one that changes nothing makes no event."""
        before = copy.deepcopy(obj)
        _merge(obj, copy.deepcopy(patch))
        if obj != before:
            obj["metadata"]["generation"] += obj.get("spec") != before.get("spec")
            self._send("MODIFIED", obj, by, patch, listed)

    def touch(self, obj):
        """A new version in which nothing visible differs."""
        self._send("MODIFIED", obj, None, {}, False)

    def delete(self, obj):
        self._send("DELETED", obj, None, {}, False)

    def health(self, obj):
        return self.engine.context.objects.get(ObjectKey.of(obj)).health

    @property
    def events(self):
        return [each for each in self.output if isinstance(each, FindingEvent)]

    @property
    def findings(self):
        """The latest state of each finding that has opened."""
        return list({event.finding.id: event.finding for event in self.events}.values())

    @property
    def verdicts(self):
        return sorted((finding.rule, finding.severity) for finding in self.findings)

    def _send(self, event, obj, manager, written, listed):
        metadata = obj["metadata"]
        metadata["resourceVersion"] = str(next(self._versions))
        if manager and written:
            entries = {entry["manager"]: entry for entry in metadata["managedFields"]}
            entry = entries.setdefault(manager, {"manager": manager, "operation": "Update", "fieldsV1": {}})
            entry["time"] = self.stamp
            for other in entries.values():
                _own(other["fieldsV1"], written, owns=other is entry)
            metadata["managedFields"] = [entry for entry in entries.values() if entry["fieldsV1"]]
        self.observe(ObjectSeen(self.now, event, copy.deepcopy(obj), listed, metadata["uid"] in self._partial))


def _merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict) and isinstance(target.get(key), dict):
            _merge(target[key], value)
        else:
            target[key] = value


def _own(fields, written, owns):
    for key, value in written.items():
        name = f"f:{key}"
        if isinstance(value, dict) and value:
            _own(fields.setdefault(name, {}), value, owns)
            if not fields[name]:
                del fields[name]
        elif owns and value is not None:
            fields[name] = {}
        else:
            fields.pop(name, None)
