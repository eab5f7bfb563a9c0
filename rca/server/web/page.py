"""What every page shares: the reader's preferences, the security headers, and the calls that the URL selects."""

from contextlib import ExitStack
from datetime import UTC, tzinfo
from typing import Annotated, Any
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from fastapi import Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from msgspec.structs import replace
from starlette.types import Receive, Scope, Send

from rca.analysis.translation import LANGUAGES
from rca.queries.facets import known_deployments
from rca.queries.periods import lacks_offset
from rca.server.selection import AsOf, AttributesDep, From, Last, To, Tool, attributes_in, selection_in
from rca.server.tokens import SESSION_COOKIE
from rca.server.web.links import Links
from rca.server.web.rendering import templates
from rca.server.web.switch import IN_FORCE, Switch
from rca.storage.derived import stored_until
from rca.storage.selection import Selection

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


# One finding, ticket or trace is in its own deployment, so choosing another leads to the list.
_LISTS = {"/problems": "/problems", "/incidents": "/incidents", "/tickets": "/tickets", "/traces": "/calls"}


def page(
    request: Request, template: str, /, status_code: int = 200, switch: Switch | None = None, **values: Any
) -> Response:
    """A page that must not read the store, or show its names to a stranger, gives its own `switch`."""
    switch, links = switch or switch_of(request), values.get("links")
    section, query = "/" + request.url.path.split("/")[1], request.query_params
    given = {} if section in _LISTS and request.url.path != "/problems" else {key: query.getlist(key) for key in query}
    theme, grants = request.cookies.get("rca_theme"), getattr(request.state, "grants", ())
    may_read = status_code == 200 and section != "/sign-in"
    frame = {
        "section": section,
        "options": switch.options(_LISTS.get(section, quote(request.scope["path"])), given),
        "theme": theme if theme in ("light", "dark") else None,
        "period": links.chosen_period if links and request.query_params else {},
        "signed_in": SESSION_COOKIE in request.cookies,
        "role": next((grant for grant in ("admin", "read") if grant in grants), None),
        "stalled": len(request.app.state.service.runs.stalled(switch.where)) if may_read else 0,
        "searched": request.query_params.get("q", "") if request.url.path == "/search" else "",
    }
    with ExitStack() as rendering:
        rendering.callback(IN_FORCE.reset, IN_FORCE.set(switch))
        html = templates(language_of(request), zone_of(request)).get_template(template).render(values, frame=frame)
    response = HTMLResponse(html, status_code, _HEADERS)
    if request.query_params.get("lang") in LANGUAGES:
        response.set_cookie("rca_language", language_of(request))
    return response


class _Redirect(RedirectResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A script cannot read where a redirect leads, so console.js is given the address in a plain reply.
        if "rca-form" in Request(scope).headers:
            self.status_code = 200
        await super().__call__(scope, receive, send)


def redirect(path: str) -> Response:
    return _Redirect(path, 303)


def switch_of(request: Request) -> Switch:
    return Switch(chosen_in(request), known_deployments(request.app.state.service.engine))


def chosen_in(request: Request) -> Selection:
    query = request.query_params
    return attributes_in(query.get("service"), query.get("environment"), query.getlist("where")).of_deployments()


def link_from(request: Request, path: str, name: str = "", /, **params: Any) -> str:
    """A link that keeps the request's service and environment."""
    return Switch(chosen_in(request)).href(path, name, **params)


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


class Moved(Exception):
    """The page has a better address, which is the one argument."""


def _links(
    request: Request,
    where: AttributesDep,
    start: From = None,
    to: To = None,
    last: Last = None,
    tool: Tool = None,
    as_of: AsOf = None,
) -> Links:
    query, zone = request.query_params, zone_of(request)
    given: dict[str, Any] = {key: value for key, value in query.items() if value or key == "template"}
    given["except"] = query.getlist("except")
    calls = selection_in(zone, start, to, last, tool, where, as_of)
    # Every number on a page is of the same calls, and its link names them.
    calls = replace(calls, as_of=calls.as_of or stored_until(request.app.state.service.engine))
    links = Links(quote(request.scope["path"]), given, calls)
    # A form sends times in its reader's zone, which a colleague who is given the address may not share.
    if request.method == "GET" and any(time and lacks_offset(time) for time in (start, to)):
        raise Moved(links.here())
    return links


LinksDep = Annotated[Links, Depends(_links)]
