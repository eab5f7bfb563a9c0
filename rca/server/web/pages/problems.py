"""What to fix first: the list of problems, and each one's page."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response

from rca.analysis.problems.records import Shown
from rca.queries.calls import first_calls
from rca.queries.facets import facets
from rca.queries.silent_failures import silent_failures
from rca.queries.timeline import timeline
from rca.server.dependencies import ServiceDep
from rca.server.web.links import href
from rca.server.web.page import LinksDep, page, redirect

router = APIRouter(include_in_schema=False)

_MOST_LISTED = 100
_MOST_EXAMPLES = 8


@router.get("/problems")
def problems_page(request: Request, service: ServiceDep, links: LinksDep, state: Shown = "open") -> Response:
    found = service.problems.at_hand(links.selected, _MOST_LISTED, state)
    return page(
        request,
        "problems.html",
        links=links,
        state=state,
        problems=found,
        silent=silent_failures(service.engine, links.selected) if state in ("open", "all") else None,
        fixes_pending=service.problems.fixes.are_pending,
        is_cut=len(found) == _MOST_LISTED,
        facets=facets(service.engine, links.unfiltered),
    )


@router.get("/problems/{problem_id}")
def problem_page(request: Request, service: ServiceDep, links: LinksDep, problem_id: str) -> Response:
    calls = service.problems.showing(problem_id, links.selected)
    if calls != links.selected:
        return redirect(href("/problems/", problem_id, from_=calls.start, to=calls.end))
    problem = service.problems.one(problem_id, calls)
    return page(
        request,
        "problem.html",
        links=links,
        problem=problem,
        timeline=timeline(service.engine, problem.calls(calls)),
        examples=first_calls(service.engine, problem.calls(calls), _MOST_EXAMPLES),
    )


@router.post("/problems/{problem_id}")
def mark_problem(
    service: ServiceDep,
    links: LinksDep,
    problem_id: str,
    action: Annotated[Literal["fixed", "ignored", "open"], Form()],
) -> Response:
    service.problems.mark(problem_id, action)
    return redirect(links.here())
