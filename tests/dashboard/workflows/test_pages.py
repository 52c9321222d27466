import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.dashboard.workflows.fleet import MARKUP, Fleet
from tests.diagnosis.workflows.stage import kustomization
from tests.support.loopscope import store_scenario

pytestmark = pytest.mark.django_db


def cards(response):
    return re.findall(r'class="card ([^"]*)".*?class="clip[^>]*>([^<]*)<', response.text, re.DOTALL)


def test_the_list_puts_blocked_graphs_first_and_filters(client):
    fleet = Fleet()
    fleet.add(kustomization("fine", metadata={"namespace": "aaa"}, sourceRef={}))
    fleet.wait(2)
    store_scenario(fleet)

    def names(**parameters):
        return re.findall(r'<a class="clip" href="/workflows/[^>]*>([^<]*)<', client.get("/workflows", parameters).text)

    assert names() == ["ring", "a", "run", "shop", "aaa"]
    assert names(state="healthy") == names(q="AAA") == ["aaa"]
    assert names(dialect="josdk") == ["a"]


def test_the_list_takes_the_same_queries_at_any_length(client):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            client.get("/workflows")
        return len(captured)

    fleet = Fleet()
    few = queries()
    fleet.add_all(kustomization("app", metadata={"namespace": f"team-{number}"}) for number in range(60))
    fleet.wait(2)
    store_scenario(fleet)
    assert queries() == few


def test_the_graph_marks_the_root_and_its_path_and_links_its_finding(client):
    fleet = Fleet()
    response = client.get(fleet.url("shop"))
    looks = {name: look for look, name in cards(response)}
    assert (looks["cert-manager"], looks["ingress"], looks["crds"]) == ("critical root", "warning on-path", "ok")
    assert response.text.count('class="edge holding"') == 2
    assert f"/findings/{next(each.id for each in fleet.ours if each.root.name == 'cert-manager')}" in response.text
    assert MARKUP not in response.text
    assert "&lt;img src=x" in response.text


def test_two_hundred_nodes_are_drawn_and_more_are_a_table_with_the_root_first(client):
    fleet = Fleet(sizes=(200, 201))
    assert len(cards(client.get(fleet.url("size-200")))) == 200
    table = client.get(fleet.url("size-201"))
    assert cards(table) == []
    assert re.search(r'class="link"[^>]*>([^<]*)<', table.text)[1] == "n1"
    assert len(cards(client.get(fleet.url("size-201"), {"show": "blocked"}))) == 173


def test_no_graph_is_not_an_all_clear_for_a_cluster_never_seen(client):
    assert "No cluster has been seen" in client.get("/workflows").text
    assert client.get("/workflows/test/0123").status_code == 404
