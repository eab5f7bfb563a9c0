"""The guard before every route: who may ask, from where, and with how large a body."""

from urllib.parse import quote, urlsplit

import sqlalchemy as sa
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rca.server.errors import OTLP_PREFIXES, BodyTooLarge, answer_error, error_reply, wants_page
from rca.server.tokens import SESSION_COOKIE, Grant, Tokens
from rca.settings import MEGABYTE, Settings, is_loopback

MAX_API_BODY_BYTES = 4 * MEGABYTE

_READING = ("GET", "HEAD")
_OPEN_PATHS = ("/healthz", "/sign-in", "/sign-out")


class Access:
    def __init__(self, app: ASGIApp, settings: Settings, state: sa.Engine) -> None:
        self._app, self._settings, self._tokens = app, settings, Tokens(settings, state)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, path = Request(scope), scope["path"]
        limit = self._settings.max_request_mb * MEGABYTE if path.startswith(OTLP_PREFIXES) else MAX_API_BODY_BYTES
        refusal = self._other_site(request)
        if self._settings.has_tokens and path not in _OPEN_PATHS and not path.startswith("/static/"):
            refusal = refusal or await self._without_grant(request)
            send = _never_stored(send)
        length = request.headers.get("content-length", "")
        if refusal is None and length.isdecimal() and int(length) > limit:
            refusal = error_reply(request, 413, BodyTooLarge(limit).detail)
        await (refusal or self._app)(scope, _capped(receive, limit), send)

    def _other_site(self, request: Request) -> Response | None:
        headers = request.headers
        host, origin, site = headers.get("host", ""), headers.get("origin"), headers.get("sec-fetch-site")
        name, port = _address(f"//{host}")
        if not self._settings.has_tokens and not is_loopback(name):
            return error_reply(
                request, 403, "Without tokens, only a loopback Host is answered. See docs/guides/access.md."
            )
        # A browser knows that a page is ours even where a proxy has changed the Host.
        if origin is None or site == "same-origin":
            # Following a link from elsewhere is fine; loading a reply into another site's page is not.
            own = site in (None, "none", "same-origin") or (
                request.method in _READING and headers.get("sec-fetch-dest") == "document"
            )
        else:
            origin_name, origin_port = _address(origin)
            same_name = origin_name == name or (is_loopback(origin_name) and is_loopback(name))
            own = (same_name and origin_port == port) or (origin_name, origin_port) == _address(
                self._settings.public_url
            )
        return None if own else error_reply(request, 403, "Requests from another web site are refused.")

    async def _without_grant(self, request: Request) -> Response | None:
        path = request.scope["path"]
        grants = self._tokens.grants_of_header(request.headers.get("authorization", ""))
        if not grants and (cookie := request.cookies.get(SESSION_COOKIE)):
            try:
                grants = await run_in_threadpool(self._tokens.grants_of_session, cookie)
            except sa.exc.OperationalError as error:
                return answer_error(request, error)
        request.state.grants = grants
        needed = _needed(request.method, path)
        if grants.intersection(needed):
            return None
        if grants:
            return answer_error(request, HTTPException(403, f"This needs a token with {' or '.join(needed)} access."))
        if request.method == "GET" and not path.startswith(("/api/", "/metrics", "/openapi.json", *OTLP_PREFIXES)):
            wanted = f"{path}?{request.scope['query_string'].decode('latin-1')}".removesuffix("?")
            return RedirectResponse(f"/sign-in?next={quote(wanted, safe='')}", 303)
        if wants_page(request):
            # The page that held the form, without its origin.
            back = "/" + request.headers.get("referer", "").partition("//")[2].partition("/")[2]
            return RedirectResponse("/sign-in" if back == "/" else f"/sign-in?next={quote(back, safe='')}", 303)
        message = "Send a valid token as `Authorization: Bearer TOKEN`; commands take it from RCA_TOKEN."
        return error_reply(request, 401, message, {"WWW-Authenticate": "Bearer"})


def _needed(method: str, path: str) -> tuple[Grant, ...]:
    """An ingest token allows what an agent does: send spans, feedback and contracts, and read the policy."""
    if path.startswith(OTLP_PREFIXES):
        return ("ingest",)
    if method in _READING:
        return ("read", "ingest") if path == "/api/v1/policy" else ("read",)
    if path == "/api/v1/feedback" or (method == "PUT" and path.startswith("/api/v1/tools/")):
        return ("ingest",)
    return ("admin",)


def _address(url: str) -> tuple[str, int | None]:
    try:
        parts = urlsplit(url)
        return parts.hostname or "", parts.port
    except ValueError:
        return "", -1


def _never_stored(send: Send) -> Send:
    """Otherwise the browser's Back button shows pages and replies from its cache after a sign-out."""

    async def send_uncached(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Cache-Control"] = "no-store"
        await send(message)

    return send_uncached


def _capped(receive: Receive, limit: int) -> Receive:
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise BodyTooLarge(limit)
        return message

    return receive_within_limit
