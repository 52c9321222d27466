"""The objects in these tests are our own. Where the projects' real CRDs are at hand, they have to accept them."""

from pathlib import Path

import pytest
import yaml

from tests.diagnosis.workflows.runs import RUNS
from tests.diagnosis.workflows.stage import AT_WORK, BROKEN, certificate, condition, kustomization
from tests.support.controlplane import CRDS
from tests.support.programs import wait_until

FOLDER = Path(__file__).parents[4] / "shared/corpus/crds"
__test__ = FOLDER.is_dir()

OBJECTS = [
    kustomization("healthy"),
    kustomization("at-work", status=AT_WORK),
    kustomization("broken", status=BROKEN, suspend=True),
    kustomization("blocked", "broken"),
    certificate("issuing"),
    certificate("issued", "ca", condition(), isCA=True),
    *(obj for objects, *_ in RUNS.values() for obj in objects),
]


def install(plane, kind):
    found = next(FOLDER.glob(f"*_{kind.lower()}s.yaml"))
    crd = yaml.load(found.read_text(), yaml.CSafeLoader)
    crd["spec"].pop("conversion", None)  # its webhook does not run here
    plane.create(CRDS, crd)
    version = next(each for each in crd["spec"]["versions"] if each["storage"])
    path = f"/apis/{crd['spec']['group']}/{version['name']}/namespaces/default/{crd['spec']['names']['plural']}"
    wait_until(lambda: plane.api.get(path).is_success, f"{kind} to be served")
    return path, "status" in version.get("subresources", {})


@pytest.mark.slow
def test_the_real_crds_accept_every_field(control_plane):
    served = {kind: install(control_plane, kind) for kind in {obj["kind"] for obj in OBJECTS}}
    strict = {"fieldValidation": "Strict"}
    for number, obj in enumerate(OBJECTS):
        path, has_status_subresource = served[obj["kind"]]
        response = control_plane.api.post(path, json=obj | {"metadata": {"name": f"n{number}"}}, params=strict)
        if response.is_success and has_status_subresource:
            whole = response.json() | {"status": obj["status"]}
            response = control_plane.api.put(f"{path}/n{number}/status", json=whole, params=strict)
        assert response.is_success, response.text
        assert response.json()["status"] == obj["status"]
