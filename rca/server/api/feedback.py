"""What people and agents know about a call that its spans do not show."""

from typing import Annotated

from fastapi import APIRouter, Response
from msgspec import Struct, convert
from pydantic import Field

from rca.model.calls import Feedback
from rca.model.errors import BadInput
from rca.queries.lookups.traces import trace_id_in
from rca.server.api.findings import StrictBody
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply

router = APIRouter(prefix="/api/v1", tags=["feedback"])

Name = Annotated[str, Field(max_length=1000)]


class FeedbackBody(StrictBody):
    trace_id: Name
    task_success: bool | None = None
    expected_tool: Name | None = Field(None, description="The tool that should have been called.")
    call_key: Name | None = Field(None, description="The call that `expected_tool` is about. Default: the first.")
    score: float | None = Field(None, allow_inf_nan=False)
    subtask: Name | None = Field(None, description="A part of the task that was finished.")


class Recorded(Struct):
    trace_id: str


@router.post("/feedback", responses=documented(Recorded))
def post_feedback(service: ServiceDep, body: FeedbackBody) -> Response:
    """Say how a task went, or which tool was right. It may arrive before its trace."""
    trace_id = trace_id_in(body.trace_id)
    if trace_id is None:
        raise BadInput(f"`trace_id` is {body.trace_id[:80]!r}. Give the trace's 32 hexadecimal digits.")
    given = {name: value for name, value in body if value != ""}
    service.add_note(convert(given | {"trace_id": trace_id}, Feedback))
    return reply(Recorded(trace_id))
