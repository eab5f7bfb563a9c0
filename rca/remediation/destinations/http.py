"""One HTTP exchange with a destination, with each failure sorted by whether to try again."""

import logging
import time
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar

import httpx
import msgspec

from rca.masking import mask_credentials
from rca.remediation.destinations.base import Missing, Refused, TryLater
from rca.remediation.destinations.text import printable

LONGEST_WAIT_SECONDS = 6 * 3600

# httpx logs each address at INFO, and a webhook's address is a secret.
logging.getLogger("httpx").setLevel(logging.WARNING)

T = TypeVar("T")


def exchange(method: str, url: str, *, timeout: float, secret: str | None, **request: Any) -> httpx.Response:
    """A refusal is quoted with `secret` removed from it; with None, it is not quoted at all."""
    try:
        reply = httpx.request(method, url, timeout=timeout, follow_redirects=False, **request)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        raise TryLater("could not connect; check the destination's url") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError):
        raise Refused("the destination's url or token is malformed; correct it in the config file") from None
    except httpx.HTTPError as error:
        raise TryLater(f"no answer ({type(error).__name__})", may_have_arrived=True) from None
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
