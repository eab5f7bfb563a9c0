"""One HTTP exchange with a destination, with each failure sorted by whether to try again."""

import logging
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from rca.masking import mask_credentials
from rca.remediation.destinations.base import Missing, Refused, TryLater
from rca.remediation.destinations.text import printable

LONGEST_WAIT_SECONDS = 6 * 3600
MAXIMUM_MOVES = 5

_MOVED = (301, 302, 307, 308)

# httpx logs each address at INFO, and a webhook's address is a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)

T = TypeVar("T")


def exchange(
    method: str,
    url: str,
    *,
    timeout: float,
    secret: str | None,
    follow_moves: bool = False,
    check: Callable[[httpx.Response], None] = lambda reply: None,
    **request: Any,
) -> httpx.Response:
    """A refusal is quoted with `secret` removed from it; with None, it is not quoted at all.

    `check` sees the reply before its status is judged, for an API whose status can mislead.
    """
    reply = _send(method, url, timeout, request)
    for _ in range(MAXIMUM_MOVES if follow_moves else 0):
        if reply.status_code not in _MOVED or reply.next_request is None:
            break
        # httpx would repeat a moved POST as a GET, and would follow it to any host.
        old, new = reply.url, reply.next_request.url
        if (new.scheme, new.netloc) != (old.scheme, old.netloc):
            where = printable(f"{new.scheme}://{new.netloc.decode()}")[:200]
            raise Refused(f"redirected to {where}, where the token is not sent; if that is right, put it in the url")
        reply = _send(method, new, timeout, request)
    check(reply)
    if reply.is_success:
        return reply
    status = reply.status_code
    seconds = _asked_wait(reply.headers)
    if status == 429 or (status == 403 and (seconds is not None or "rate limit" in reply.text.lower())):
        raise TryLater(f"throttled (HTTP {status})", seconds=60 if seconds is None else seconds)
    if status >= 500 or status == 408:
        raise TryLater(f"HTTP {status}", seconds=seconds or 0, may_have_arrived=True, status=status)
    said = ""
    if secret is not None:
        text = reply.text[:4000]
        said = " " + printable(mask_credentials(text.replace(secret, "…") if secret else text))[:200].strip()
    message = f"HTTP {status}{said}; check the destination's settings and permissions"
    raise Missing(message, status) if status in (404, 410) else Refused(message)


def _send(method: str, url: str | httpx.URL, timeout: float, request: dict[str, Any]) -> httpx.Response:
    try:
        return httpx.request(method, url, timeout=timeout, follow_redirects=False, **request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise TryLater("could not connect; check the destination's url") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError):
        raise Refused("the destination's url or token is malformed; correct it in the config file") from None
    except httpx.HTTPError as error:
        raise TryLater(f"no answer ({type(error).__name__})", may_have_arrived=True) from None


def parsed(reply: httpx.Response, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.content, type=shape)
    except msgspec.DecodeError:
        raise TryLater("the reply is not this API's; check the destination's url", may_have_arrived=True) from None


def _asked_wait(headers: httpx.Headers) -> float | None:
    try:
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - time.time()
        elif headers.get("x-ratelimit-remaining") == "0":
            seconds = int(headers.get("x-ratelimit-reset", "")) - time.time()
        else:
            return None
    except ValueError:
        return None
    return float(min(max(seconds, 0), LONGEST_WAIT_SECONDS))
