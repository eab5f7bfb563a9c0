"""An error as a page."""

from fastapi import Request, Response

from rca.server.web.page import page


def error_page(request: Request, status: int, message: str) -> Response:
    return page(request, "error.html", status, status=status, message=message)
