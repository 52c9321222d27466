import gc
import os
from collections import Counter

import pytest
from hypothesis import settings

from tests.support.controlplane import ControlPlane

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # as in the product: by default, a tenth of the time goes to searching decoded JSON for cycles


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The largest files first, as xdist would have it, but for a few small ones that wait long and would end last."""
    sizes = Counter(item.path for item in items)
    items.sort(key=lambda item: (item.path.parent.name not in ("acceptance", "released"), -sizes[item.path], item.path))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True, scope="session")
def _no_ambient_cluster(tmp_path_factory):
    """No test may reach the cluster, configuration or data of whoever runs it."""
    home = tmp_path_factory.mktemp("ambient")
    os.environ["KUBECONFIG"] = str(home / "no-kubeconfig")
    os.environ["XDG_DATA_HOME"] = str(home / "data")
    for name in ("KUBERNETES_SERVICE_HOST", "LOOPSCOPE_CONFIG"):
        os.environ.pop(name, None)
    for name in ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY"):  # or `check` would annotate the job that runs these tests
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def shared_control_plane(tmp_path_factory):
    """For tests that keep to a namespace and an API group of their own, and leave the server running."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane
