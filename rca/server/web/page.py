"""What every page shares: the reader's preferences, the security headers, and the calls that the URL selects."""

from datetime import UTC, tzinfo
from typing import Annotated, Any
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from rca.analysis.translation import LANGUAGES
from rca.server.selection import From, Last, To, Tool, Where, selection_in
from rca.server.tokens import SESSION_COOKIE
from rca.server.web.links import Links
from rca.server.web.rendering import templates

ACTOR = "console"
"""Who the audit trail says made a change from a page."""

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def page(request: Request, template: str, /, status_code: int = 200, **values: Any) -> Response:
    links = values.get("links")
    theme = request.cookies.get("rca_theme")
    frame = {
        "section": "/" + request.url.path.split("/")[1],
        "theme": theme if theme in ("light", "dark") else None,
        "period": links.period if links and request.query_params else {},
        "signed_in": SESSION_COOKIE in request.cookies,
        "searched": request.query_params.get("q", "") if request.url.path == "/search" else "",
    }
    html = templates(language_of(request), zone_of(request)).get_template(template).render(values, frame=frame)
    response = HTMLResponse(html, status_code, _HEADERS)
    if request.query_params.get("lang") in LANGUAGES:
        response.set_cookie("rca_language", language_of(request))
    return response


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


def language_of(request: Request) -> str:
    wishes = [request.query_params.get("lang", ""), request.cookies.get("rca_language", "")]
    wishes += request.headers.get("accept-language", "").lower().split(",")
    return next((code for wish in wishes if (code := wish.strip()[:2]) in LANGUAGES), "en")


def zone_of(request: Request) -> tzinfo:
    name = unquote(request.cookies.get("rca_zone", "UTC"))
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return UTC


async def _links(
    request: Request, start: From = None, to: To = None, last: Last = None, tool: Tool = None, where: Where = None
) -> Links:
    given = {key: value for key, value in request.query_params.items() if value or key == "template"}
    path = quote(request.scope["path"])
    return Links(path, given, selection_in(zone_of(request), start, to, last, tool, where))


LinksDep = Annotated[Links, Depends(_links)]
