"""The threads that answer requests. This module is also the routes that they answer."""

import asyncio
import threading

import pytest
from asgiref.testing import ApplicationCommunicator
from django.db import connection
from django.http import HttpResponse
from django.urls import path

from loopscope.handler import Handler
from tests.support.programs import wait_until

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.urls(__name__)]

PATIENCE = 30
answered_on, hanging, released = [], threading.Semaphore(0), threading.Event()


def answer(request):
    connection.ensure_connection()
    answered_on.append(threading.current_thread())
    return HttpResponse()


def hang(request):
    hanging.release()
    released.wait()
    return answer(request)


urlpatterns = [path("answer", answer), path("hang", hang)]


@pytest.fixture
def handler(settings):
    settings.MIDDLEWARE = []
    answered_on.clear()
    released.clear()
    yield Handler()
    released.set()


async def ask(handler, route):
    client = ApplicationCommunicator(handler, {"type": "http", "method": "GET", "path": route})
    await client.send_input({"type": "http.request"})
    if route == "/hang":
        assert await asyncio.to_thread(hanging.acquire, timeout=PATIENCE)
    return client


async def status_of(client):
    start = await client.receive_output(PATIENCE)
    await client.wait(PATIENCE)
    return start["status"]


def test_one_request_after_another_is_answered_on_the_same_thread(handler):
    async def browse():
        return [await status_of(await ask(handler, "/answer")) for _ in range(3)]

    assert asyncio.run(browse()) == [200] * 3
    assert len(set(answered_on)) == 1


def test_requests_that_hang_hold_up_no_other_and_leave_few_threads_behind(handler):
    async def crowd():
        stuck = [await ask(handler, "/hang") for _ in range(6)]
        assert await status_of(await ask(handler, "/answer")) == 200
        released.set()
        return [await status_of(client) for client in stuck]

    assert asyncio.run(crowd()) == [200] * 6
    wait_until(lambda: sum(thread.is_alive() for thread in answered_on) == 2, "all but two threads to end")


def test_a_request_that_hangs_after_its_client_has_left_holds_up_no_other(handler):
    async def leave():
        stuck = await ask(handler, "/hang")
        await stuck.send_input({"type": "http.disconnect"})
        await stuck.wait(PATIENCE)
        return await status_of(await ask(handler, "/answer"))

    assert asyncio.run(leave()) == 200
