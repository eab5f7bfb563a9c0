"""The one place where errors become HTTP replies."""

import logging
from collections.abc import Mapping
from contextlib import suppress

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from google.rpc.status_pb2 import Status as RpcStatus
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rca.ingest.otlp.values import whole_characters
from rca.model.errors import BadInput, Conflict, NotFound, RcaError, TooLarge, Unavailable
from rca.server.replies import reply
from rca.server.web.page import Moved, chosen_in, page, redirect
from rca.server.web.switch import Switch

log = logging.getLogger(__name__)

OTLP_PREFIXES = ("/v1/", "/api/public/otel/")
PROTOBUF_TYPES = ("application/x-protobuf", "application/protobuf")

_RETRY_AFTER = {"Retry-After": "2"}
_STATUSES = {TooLarge: 413, BadInput: 400, NotFound: 404, Conflict: 409, Unavailable: 503}


class BodyTooLarge(HTTPException):
    """FastAPI lets only an HTTPException out of reading a body."""

    def __init__(self, limit: int) -> None:
        super().__init__(413, f"The body is over {limit >> 20} MB. Send less at a time.")


def status_of(error: RcaError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500)


def content_type_of(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def wants_page(request: Request) -> bool:
    is_for_programs = request.scope["path"].startswith(("/api/", *OTLP_PREFIXES))
    return not is_for_programs and "text/html" in request.headers.get("accept", "")


def error_reply(request: Request, status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    """OTLP asks for a google.rpc.Status in the request's own content type, whatever refuses the request."""
    message = whole_characters(message)
    if (content_type := content_type_of(request)) in PROTOBUF_TYPES:
        response = Response(RpcStatus(message=message).SerializeToString(), status, media_type=content_type)
    elif request.scope["path"].startswith(OTLP_PREFIXES):
        # OTLP's readers skip fields that they do not know, and the API's readers look for `detail`.
        response = reply({"message": message, "detail": message}, status)
    else:
        response = reply({"detail": message}, status)
    response.headers.update(_RETRY_AFTER if status == 503 else headers or {})
    return response


def handle_errors(app: FastAPI) -> None:
    for kind in (
        RcaError,
        HTTPException,
        RequestValidationError,
        sa.exc.OperationalError,
        UnicodeEncodeError,
        ClientDisconnect,
        Exception,
    ):
        app.add_exception_handler(kind, answer_error)
    app.add_exception_handler(Moved, lambda _, moved: redirect(str(moved)))


def answer_error(request: Request, error: Exception) -> Response:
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
    elif isinstance(error, sa.exc.OperationalError):
        log.error("The state database failed: %s", error)
        status, message = 503, "The state database is unavailable. Try again."
    else:
        # Starlette raises the error again after this reply, so the log gets its traceback.
        return error_reply(request, 500, "The service failed unexpectedly. Its log has the cause.")
    if status == 500:
        log.error("%s failed: %s", request.scope["path"], message)
    if wants_page(request):
        switch = Switch()
        # The terms may be the very thing that was refused.
        with suppress(BadInput):
            switch = Switch(chosen_in(request))
        return page(request, "error.html", status, switch, status=status, message=message)
    return error_reply(request, status, message, headers)
