import pytest
from django.test import Client

from tests.api.support import fill_database


@pytest.fixture
def data(db, settings):
    return fill_database(settings)


@pytest.fixture
def client():
    return Client(headers={"Host": "localhost"}, enforce_csrf_checks=True)


@pytest.fixture
def get(client):
    def get(path, **params):
        response = client.get(path if "://" in path else f"/api/v1{path}", params)
        assert response.status_code == 200, response.text
        return response.json()

    return get
