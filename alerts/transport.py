"""One HTTP request to a target. A URL can be a secret, so no error here repeats what a library or the target said."""

import asyncio
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import responses
from typing import NamedTuple

_LONGEST_RETRY_AFTER = 3600.0


class Request(NamedTuple):
    url: str
    body: bytes
    headers: dict[str, str] = {}


class Undelivered(Exception):
    def __init__(self, reason: str, *, retry: bool = True, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry, self.retry_after = retry, retry_after


def post(request: Request, timeout: float) -> None:
    status, retry_after = asyncio.run(_post(request, timeout))
    if not 200 <= status < 300:
        reason = f"HTTP {status} {responses.get(status, '')}".strip()
        raise Undelivered(
            f"{reason}; redirects are not followed" if 300 <= status < 400 else reason,
            retry=status in (408, 425, 429) or status >= 500,
            retry_after=min(_seconds(retry_after), _LONGEST_RETRY_AFTER),
        )


async def _post(request: Request, timeout: float) -> tuple[int, str]:
    import aiohttp  # slow to import, and most processes send nothing

    headers = {"Content-Type": "application/json", "User-Agent": "Loopscope", **request.headers}
    try:
        async with (
            asyncio.timeout(timeout),
            aiohttp.ClientSession(trust_env=True) as session,
            session.post(request.url, data=request.body, headers=headers, allow_redirects=False) as response,
        ):
            return response.status, response.headers.get("Retry-After", "")
    except TimeoutError:
        reason = f"no answer within {timeout:g} s"
    except aiohttp.ClientConnectorDNSError:
        reason = "its host name does not resolve"
    except aiohttp.ClientSSLError:
        reason = "TLS failed, or its certificate is not trusted"
    except aiohttp.ClientConnectorError:
        reason = "could not connect"
    except (aiohttp.ClientError, OSError, ValueError) as error:
        reason = f"the request failed ({type(error).__name__})"
    raise Undelivered(reason)


def _seconds(retry_after: str) -> float:
    if retry_after.isdecimal():
        return float(retry_after)
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return 0
