"""What makes a view a live page."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import wraps
from typing import Any

from django.core.exceptions import BadRequest
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.gzip import gzip_page
from django.views.decorators.http import require_safe

from dashboard.access.callers import caller_of
from dashboard.viewport import zone
from history.queries import BadCursor

View = Callable[..., HttpResponse]

REFRESH_HEADER = "Loopscope-Refresh"  # carries the version of the invalidation that prompted the request


class SharedRenders:
    """Every browser on one page asks for it at the same moment. One renders, and the rest get a copy."""

    def __init__(self, most: int = 32, seconds: float = 2.0) -> None:
        self._most, self._seconds = most, seconds
        self._lock = threading.Lock()
        self._renders: OrderedDict[Hashable, tuple[float, Future[HttpResponse]]] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], HttpResponse]) -> HttpResponse:
        now, mine = time.monotonic(), Future[HttpResponse]()
        with self._lock:
            started, shared = self._renders.setdefault(key, (now, mine))
            if now - started > self._seconds:
                self._renders[key], shared = (now, mine), mine
            if len(self._renders) > self._most:
                self._renders.popitem(last=False)
        if shared is mine:
            try:
                mine.set_result(make())
            except Exception as error:
                mine.set_exception(error)
        response = shared.result()
        return HttpResponse(response.content, status=response.status_code)


_renders = SharedRenders()


def live_page(*topics: str) -> Callable[[View], View]:
    """The page is fetched again, and merged into what is on screen, whenever one of `topics` changes."""

    def decorate(view: View) -> View:
        def respond(request: HttpRequest, **arguments: Any) -> HttpResponse:
            with timezone.override(zone(request)):
                try:
                    return view(request, **arguments)
                except (BadRequest, BadCursor) as error:
                    return problem(request, 400, "This link cannot be read", str(error))
                except Http404 as error:
                    return problem(request, 404, "Not found", str(error))

        @wraps(view)
        def page(request: HttpRequest, **arguments: Any) -> HttpResponse:
            version = request.headers.get(REFRESH_HEADER)
            vars(request).update(topics=" ".join({*topics, "findings", "sources"}), is_refresh=version is not None)
            if not version:
                return respond(request, **arguments)
            viewer = caller_of(request)
            return _renders.get((request.get_full_path(), version, viewer), lambda: respond(request, **arguments))

        return never_cache(require_safe(gzip_page(page)))

    return decorate


def problem(request: HttpRequest, status: int, title: str, detail: str) -> HttpResponse:
    return render(request, "problem.html", {"title": title, "detail": detail}, status=status)


def parameter(request: HttpRequest, name: str) -> str | None:
    """Text from the URL that is fit for a query: PostgreSQL refuses NUL."""
    return request.GET.get(name, "").replace("\0", "").strip()[:500] or None


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 404, "Not found", "There is nothing at this address.")
