"""What failed in a range, whose fault it was, and who is affected."""

from typing import Literal

from fastapi import APIRouter, Response
from msgspec import Struct

from rca.analysis.explanation import Explanation, explain
from rca.analysis.heatmap.cells import Heatmap, heatmap
from rca.analysis.sentence import sentence
from rca.queries.facets import Facets, facets
from rca.queries.incidents import recorded_changes
from rca.queries.overview import Overview, overview
from rca.queries.tools import Choice, ToolHealth, selection, tool_health
from rca.server.dependencies import ServiceDep
from rca.server.replies import Listing, documented, reply
from rca.server.selection import CallsDep

router = APIRouter(prefix="/api/v1", tags=["failures"])


class Answer(Struct):
    sentence: str
    explanation: Explanation


@router.get("/heatmap", responses=documented(Heatmap))
def get_heatmap(service: ServiceDep, calls: CallsDep) -> Response:
    """Failures by layer, fault type and scope, with the cohorts that stand out."""
    return reply(heatmap(service.engine, calls))


@router.get("/explanation", responses=documented(Answer))
def get_explanation(service: ServiceDep, calls: CallsDep, language: Literal["en", "zh"] = "en") -> Response:
    """The most notable problem: since when, whose fault, who is affected and what changed."""
    explanation = explain(service.engine, calls, recorded_changes(service.contracts, service.policy, calls))
    return reply(Answer(sentence(explanation, language), explanation))


@router.get("/overview", responses=documented(Overview))
def get_overview(service: ServiceDep, calls: CallsDep) -> Response:
    """The heatmap, failures over time, each tool's health, the worst problems and the instrumentation gaps."""
    return reply(overview(service.engine, service.problems.listed, calls, apart=True))


@router.get("/tool-health", responses=documented(Listing[ToolHealth]))
def get_tool_health(service: ServiceDep, calls: CallsDep) -> Response:
    """Each tool's volume, failure rate, baseline and latency in each deployment, those with most failures first."""
    return reply(Listing(tool_health(service.engine, calls, apart=True)))


@router.get("/selection", responses=documented(Listing[Choice]))
def get_selection(service: ServiceDep, calls: CallsDep, candidate: str) -> Response:
    """What the model chose when the tool `candidate` was one of several."""
    return reply(Listing(selection(service.engine, calls, candidate)))


@router.get("/facets", responses=documented(Facets))
def get_facets(service: ServiceDep, calls: CallsDep) -> Response:
    """The tools and attribute values seen in the range, to filter by."""
    return reply(facets(service.engine, calls))
