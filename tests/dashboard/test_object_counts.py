import time
from types import SimpleNamespace

import pytest
from django.core.cache import cache

from dashboard import object_counts as module
from dashboard.object_counts import object_counts
from tests.support.loopscope import store_scenario
from tests.support.programs import wait_until
from tests.support.scenario import Scenario

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def add(monkeypatch):
    monkeypatch.setattr(module, "_LARGE", 3)
    scenario = Scenario()

    def add(names):
        for name in names:
            scenario.create(name)
        store_scenario(scenario)

    cache.clear()
    yield add
    cache.clear()


def test_a_small_cluster_is_counted_for_each_page(add):
    add("a")
    assert object_counts(None).objects == 1
    add("b")
    assert object_counts(None).objects == 2


def test_a_large_cluster_is_counted_again_in_the_background_once_its_counts_are_stale(
    add, django_assert_num_queries, monkeypatch
):
    add("abc")
    assert object_counts(None).objects == 3
    add("d")
    with django_assert_num_queries(0):
        assert object_counts(None).objects == 3
        with monkeypatch.context() as later:  # for one call: each would start a thread, which could outlast the test
            later.setattr("django.core.cache.backends.locmem.time", SimpleNamespace(time=lambda: time.time() + 20))
            assert object_counts(None).objects == 3
    wait_until(lambda: object_counts(None).objects == 4, "the new counts")
