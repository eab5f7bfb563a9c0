"""The list of corrections, the forms that save one or take it back, and the judge's suspicions that ask for one."""

import time
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from rca.model.calls import Correction
from rca.model.taxonomy import FaultType, Layer, Outcome
from rca.queries.corrections import find_reach, list_corrections
from rca.runtime.service import Service
from rca.server.dependencies import ServiceDep
from rca.server.deployments import ChosenDep
from rca.server.selection import Offset
from rca.server.web.page import link_from, page, redirect
from rca.storage.deletion import waiting_traces
from rca.storage.state.suspicions import State, listed

router = APIRouter(include_in_schema=False)

_PAGE_SIZE = 50
_RECOMPUTE_SECONDS = 3.0


@router.get("/corrections")
def corrections_page(request: Request, service: ServiceDep, where: ChosenDep, offset: Offset = 0) -> Response:
    corrections = list_corrections(service.state, where)
    return page(request, "corrections.html", corrections=corrections, offset=offset, size=_PAGE_SIZE)


@router.get("/traces/{trace_id}/reach")
def reach_page(request: Request, service: ServiceDep, trace_id: str, call: str) -> Response:
    """Counting reads all of a tool's calls, so the form asks only once it is opened."""
    return page(request, "reach.html", reach=find_reach(service.engine, trace_id, call))


@router.post("/traces/{trace_id}/corrections")
def correct_verdict(
    request: Request,
    service: ServiceDep,
    trace_id: str,
    call_key: Annotated[str, Form()],
    outcome: Annotated[Outcome, Form()],
    layer: Annotated[Layer | None, Form()] = None,
    fault_type: Annotated[FaultType | None, Form()] = None,
    expected_tool: Annotated[str | None, Form(max_length=1000)] = None,
    note: Annotated[str, Form(max_length=2000)] = "",
    all_like_it: Annotated[bool, Form()] = False,
) -> Response:
    if outcome != "failed":
        # The form hides these, but a browser still sends them.
        layer = fault_type = expected_tool = None
    correction = Correction(trace_id, call_key, outcome, layer, fault_type, expected_tool, note)
    trace_id = service.corrector.save(correction, all_like_it, only_known_tools=True)
    _await_verdict(service, trace_id)
    return redirect(link_from(request, "/traces/", trace_id, call=call_key) + "#call")


@router.post("/corrections")
def take_back(
    request: Request,
    service: ServiceDep,
    trace_id: Annotated[str, Form()],
    call_key: Annotated[str, Form()],
    from_trace: Annotated[bool, Form()] = False,
) -> Response:
    trace_id = service.corrector.take_back(trace_id, call_key)
    _await_verdict(service, trace_id)
    if from_trace:
        return redirect(link_from(request, "/traces/", trace_id, call=call_key) + "#call")
    return redirect(link_from(request, "/corrections"))


@router.get("/suspicions")
def suspicions_page(
    request: Request, service: ServiceDep, where: ChosenDep, state: State | None = None, offset: Offset = 0
) -> Response:
    found, is_on = listed(service.state, where, state), bool(service.settings.judge_url)
    return page(request, "suspicions.html", suspicions=found, is_on=is_on, state=state, offset=offset, size=_PAGE_SIZE)


@router.post("/suspicions/{suspicion_id}")
def answer_suspicion(
    request: Request, service: ServiceDep, suspicion_id: str, state: Annotated[State, Form()]
) -> Response:
    found = service.corrector.answer_suspicion(suspicion_id, state)
    _await_verdict(service, found.trace_id)
    return redirect(link_from(request, "/traces/", found.trace_id, call=found.call_key) + "#suspicions")


def _await_verdict(service: Service, trace_id: str) -> None:
    """Give the worker a moment, so that the page that follows does not show the old verdict."""
    deadline = time.monotonic() + _RECOMPUTE_SECONDS
    while trace_id in waiting_traces(service.state) and time.monotonic() < deadline:
        time.sleep(0.1)
