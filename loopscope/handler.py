"""Answers HTTP requests on threads that outlive them, so that their database connections can too."""

from concurrent.futures import ThreadPoolExecutor

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIHandler
from django.db import close_old_connections, connections
from django.http import HttpRequest, HttpResponseBase

_MOST_IDLE = 2


class Handler(ASGIHandler):
    """Django's own starts a thread and a connection for each request, which is a fifth of the cost of a page.

    A request never waits for a thread, so one that hangs holds up no other.
    """

    def __init__(self) -> None:
        self.load_middleware(is_async=False)
        self._idle: list[ThreadPoolExecutor] = []

    async def get_response_async(self, request: HttpRequest) -> HttpResponseBase:
        thread = self._idle.pop() if self._idle else ThreadPoolExecutor(1, "request")
        response = None
        try:
            response = await sync_to_async(self._respond, thread_sensitive=False, executor=thread)(request)
            return response
        finally:
            # With no response, the client has left and the thread may still be at work.
            if response is not None and len(self._idle) < _MOST_IDLE:
                self._idle.append(thread)
            else:
                thread.submit(connections.close_all)
                thread.shutdown(wait=False)

    def _respond(self, request: HttpRequest) -> HttpResponseBase:
        close_old_connections()  # Django's signals do this on another thread
        try:
            return self.get_response(request)
        finally:
            close_old_connections()
