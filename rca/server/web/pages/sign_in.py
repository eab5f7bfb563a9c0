"""The pages' sign-in: a token is exchanged for a cookie."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from rca.server.dependencies import ServiceDep
from rca.server.tokens import SESSION_COOKIE, SESSION_SECONDS, Tokens
from rca.server.web.page import page, redirect
from rca.server.web.switch import Switch

router = APIRouter(include_in_schema=False)


@router.get("/sign-in")
def sign_in_page(request: Request, service: ServiceDep, next: str = "/") -> Response:
    if not service.settings.has_tokens:
        return redirect("/")
    return page(request, "sign_in.html", switch=Switch(), next=next, refused=False)


@router.post("/sign-in")
def sign_in(
    request: Request, service: ServiceDep, token: Annotated[str, Form()] = "", next: Annotated[str, Form()] = "/"
) -> Response:
    tokens, secret = Tokens(service.settings, service.state), token.strip().encode()
    if "read" not in tokens.grants_of(secret):
        response = page(request, "sign_in.html", switch=Switch(), next=next, refused=True)
        response.status_code = 401
        return response
    # The new cookie replaces this one, which a later sign-out would then no longer reach.
    tokens.end_session(request.cookies.get(SESSION_COOKIE, ""))
    # A proxy hides from us whether the browser speaks TLS, but the browser's Origin tells.
    origin = request.headers.get("origin", "")
    address = origin if "://" in origin else service.settings.public_url
    is_ours = next.startswith("/") and next[1:2] not in ("/", "\\") and next.isprintable()
    response = redirect(next if is_ours else "/")
    response.set_cookie(
        SESSION_COOKIE,
        tokens.session(secret),
        max_age=SESSION_SECONDS,
        httponly=True,
        samesite="lax",
        secure=address.startswith("https:"),
    )
    return response


@router.post("/sign-out")
def sign_out(request: Request, service: ServiceDep) -> Response:
    Tokens(service.settings, service.state).end_session(request.cookies.get(SESSION_COOKIE, ""))
    response = redirect("/sign-in")
    response.delete_cookie(SESSION_COOKIE)
    return response
