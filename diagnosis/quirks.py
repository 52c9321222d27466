"""All that Loopscope knows about particular projects. The `quirks` of the configuration add to it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from diagnosis.config import Quirk
from diagnosis.objects import GroupKind, Json
from diagnosis.paths import Path, format_path, matches_field

_KNOWN: list[Json] = [
    # These keep a log of past states in their list of conditions.
    {"kind": "*.pxc.percona.com", "repeats": ["status.conditions"]},
    {"kind": "*.psmdb.percona.com", "repeats": ["status.conditions"]},
    {"kind": "Notebook.kubeflow.org", "repeats": ["status.conditions"]},
    # Leader election from before Leases, and kopf's peering, renew a timestamp as a Lease does.
    {"kind": "*", "measurements": ['metadata.annotations["control-plane.alpha.kubernetes.io/leader"]']},
    {"kind": "*KopfPeering.*", "measurements": ["status*"]},
    # Running one child after another is what these are for.
    {"kind": "*Job.batch", "spawns": True},
    {"kind": "*Workflow.argoproj.io", "spawns": True},
    {"kind": "*Run.tekton.dev", "spawns": True},
    {"kind": "ScaledJob.keda.sh", "spawns": True},
    {"kind": "EphemeralRunner*.actions.github.com", "spawns": True},
]


class Quirks:
    def __init__(self, configured: Sequence[Quirk]) -> None:
        self._all = [*(Quirk.model_construct(None, **known) for known in _KNOWN), *configured]
        self._by_kind: dict[GroupKind, list[Quirk]] = {}

    def repeats(self, kind: GroupKind, path: Path) -> bool:
        return any(matches_field(format_path(path), field) for quirk in self._of(kind) for field in quirk.repeats)

    def is_measurement(self, kind: GroupKind, path: Path) -> bool:
        return any(matches_field(format_path(path), field) for quirk in self._of(kind) for field in quirk.measurements)

    def spawns(self, kind: GroupKind) -> bool:
        return any(quirk.spawns for quirk in self._of(kind))

    def _of(self, kind: GroupKind) -> list[Quirk]:
        if kind not in self._by_kind:
            self._by_kind[kind] = [
                quirk for quirk in self._all if kind.is_named(quirk.kind) or fnmatchcase(str(kind), quirk.kind)
            ]
        return self._by_kind[kind]
