"""The one place where errors become HTTP replies."""

import logging
from collections.abc import Mapping

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rca.ingest.otlp.values import whole_characters
from rca.model.errors import BadInput, Conflict, NotFound, RcaError, TooLarge, Unavailable
from rca.server.replies import reply
from rca.server.web.errors import error_page

log = logging.getLogger(__name__)

RETRY_AFTER = {"Retry-After": "2"}
_STATUSES = {TooLarge: 413, BadInput: 400, NotFound: 404, Conflict: 409, Unavailable: 503}


class BodyTooLarge(HTTPException):
    """FastAPI lets only an HTTPException out of reading a body."""

    def __init__(self, limit: int) -> None:
        super().__init__(413, f"The body is over {limit >> 20} MB. Send less at a time.")


def status_of(error: RcaError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def error_reply(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    response = reply({"detail": whole_characters(message)}, status)
    response.headers.update(RETRY_AFTER if status == 503 else headers or {})
    return response


def handle_errors(app: FastAPI) -> None:
    for kind in (
        RcaError,
        HTTPException,
        RequestValidationError,
        sa.exc.OperationalError,
        UnicodeEncodeError,
        ClientDisconnect,
    ):
        app.add_exception_handler(kind, _answer)


def _answer(request: Request, error: Exception) -> Response:
    headers = None
    if isinstance(error, RcaError):
        status, message = status_of(error), str(error)
    elif isinstance(error, HTTPException):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        status, message = 422, "; ".join(problems)
    elif isinstance(error, UnicodeEncodeError):
        status, message = 400, "The request holds half a surrogate pair, which is not text."
    elif isinstance(error, ClientDisconnect):
        status, message = 400, "The request ended before its body did."
    else:
        log.error("The state database failed: %s", error)
        status, message = 503, "The state database is unavailable. Try again."
    if status == 500:
        log.error("%s failed: %s", request.scope["path"], message)
    if request.scope["path"].startswith(("/api/", "/v1/")) or "text/html" not in request.headers.get("accept", ""):
        return error_reply(status, message, headers)
    return error_page(request, status, message)
