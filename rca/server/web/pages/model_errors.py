"""The turns that ended because the model gave no reply."""

from fastapi import APIRouter, Request, Response

from rca.model.taxonomy import ModelErrorKind
from rca.queries.silent_failures import ended_turns
from rca.server.dependencies import ServiceDep
from rca.server.selection import Offset
from rca.server.web.page import LinksDep, page

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50


@router.get("/model-errors")
def model_errors_page(
    request: Request, service: ServiceDep, links: LinksDep, kind: ModelErrorKind | None = None, offset: Offset = 0
) -> Response:
    found = ended_turns(service.engine, links.selected, kind, offset, _PAGE_SIZE)
    return page(request, "model_errors.html", links=links, kind=kind, found=found, size=_PAGE_SIZE)
