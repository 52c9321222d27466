import pytest
from django.core.cache import cache

from dashboard import census
from dashboard.census import take_census
from tests.history.test_pipeline import Stored
from tests.support.programs import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def add(monkeypatch):
    monkeypatch.setattr(census, "_LARGE", 3)
    scenario = Stored()

    def add(names):
        for name in names:
            scenario.create(name)
        scenario.commit()

    cache.clear()
    yield add
    cache.clear()


def test_a_small_cluster_is_counted_for_each_page(add):
    add("a")
    assert take_census(None).objects == 1
    add("b")
    assert take_census(None).objects == 2


def test_a_large_cluster_is_counted_again_behind_the_page_that_finds_its_census_old(add, django_assert_num_queries):
    add("abc")
    assert take_census(None).objects == 3
    add("d")
    with django_assert_num_queries(0):
        assert take_census(None).objects == 3
        cache.delete(f"census-{hash(None)}-is-fresh")  # as time does
        assert take_census(None).objects == 3
    wait_until(lambda: take_census(None).objects == 4, "the new census")
