"""The same gate for the WebSocket."""

import time
from collections.abc import Awaitable, Callable, MutableMapping
from importlib import import_module
from typing import Any

from channels.db import database_sync_to_async
from django.conf import settings
from django.contrib.auth import get_user
from django.core.exceptions import DisallowedHost
from django.core.files.base import ContentFile
from django.core.handlers.asgi import ASGIRequest

from dashboard.access.callers import identify, is_own_origin

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

RECHECK_SECONDS = 30  # how long a connection can outlive its session or token
_POLICY_VIOLATION = 1008


def guard(application: Application) -> Application:
    """Wrap the WebSocket application so that only those who may read the pages hear from it."""

    async def guarded(scope: Message, receive: Receive, send: Send) -> None:
        is_welcome = database_sync_to_async(_is_welcome)
        if not await is_welcome(scope):
            await receive()
            await send({"type": "websocket.close"})
            return
        checked_at, welcome = time.monotonic(), True

        async def send_while_welcome(message: Message) -> None:
            nonlocal checked_at, welcome
            if welcome and time.monotonic() - checked_at >= RECHECK_SECONDS:
                checked_at, welcome = time.monotonic(), await is_welcome(scope)
                if not welcome:
                    await send({"type": "websocket.close", "code": _POLICY_VIOLATION})
            if welcome:
                await send(message)

        await application(scope, receive, send_while_welcome)

    return guarded


def _is_welcome(scope: Message) -> bool:
    request = ASGIRequest({**scope, "method": "GET"}, ContentFile(b""))
    try:
        host = request.get_host()
    except DisallowedHost:
        return False
    sessions = import_module(settings.SESSION_ENGINE)
    request.session = sessions.SessionStore(request.COOKIES.get(settings.SESSION_COOKIE_NAME))
    return (
        is_own_origin(request.headers.get("Origin"), host)
        and identify(request.headers.get("Authorization", ""), get_user(request)) is not None
    )
