"""Detectors, findings, and the workflows that answer them."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from msgspec import Struct
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from rca.detectors.registry import EVIDENCE, known_name
from rca.model.time import END_OF_TIME, EPOCH
from rca.remediation.records import AuditEvent, DetectorRun, Finding, FindingState, RunState, WorkflowRun
from rca.remediation.workflows.definitions import Workflow
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply

router = APIRouter(prefix="/api/v1", tags=["findings"])


def _in_range(time: datetime) -> datetime:
    if not EPOCH.year < time.year < END_OF_TIME.year:
        raise ValueError(f"the year must be after {EPOCH.year} and before {END_OF_TIME.year}")
    return time.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_in_range)]
Note = Annotated[str, Field(max_length=2000)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
RunId = Annotated[int, Path(ge=1, lt=2**63)]


class StrictBody(BaseModel):
    """A misspelt key must not pass for an absent one."""

    model_config = ConfigDict(extra="forbid")


class DetectorRequest(StrictBody):
    now: Moment | None = None
    apply: bool = True


class Silence(StrictBody):
    until: Moment | None


class Remark(StrictBody):
    note: Note = ""


class StepChoice(StrictBody):
    step: Annotated[int, Field(ge=1, strict=True)] | None = None


class WorkflowsInForce(Struct):
    workflows: dict[str, Workflow]
    problems: list[str]


@router.post("/detectors/run", responses=documented(DetectorRun))
def run_detectors(service: ServiceDep, request: DetectorRequest | None = None) -> Response:
    """Run every detector as of `now`. With `apply` false, nothing is stored."""
    request = request or DetectorRequest()
    return reply(service.detection.run(request.now, request.apply))


@router.get("/findings", responses=documented(Listing[Finding]))
def list_findings(
    service: ServiceDep,
    where: DeploymentsDep,
    state: FindingState | None = None,
    detector: Annotated[str | None, AfterValidator(known_name), Query(json_schema_extra={"enum": [*EVIDENCE]})] = None,
    subject: str | None = None,
    limit: Limit = 1000,
    offset: Offset = 0,
) -> Response:
    """Unresolved first, and among those the ones in production; then newest first."""
    return reply(Listing(service.findings.items(state, detector, subject, limit, offset, where)))


@router.get("/findings/{finding_id}", responses=documented(Finding))
def get_finding(service: ServiceDep, finding_id: str) -> Response:
    return reply(service.findings.get(finding_id))


@router.get("/findings/{finding_id}/history", responses=documented(Listing[AuditEvent]))
def get_finding_history(service: ServiceDep, finding_id: str) -> Response:
    return reply(Listing(service.findings.history(finding_id)))


@router.post("/findings/{finding_id}/acknowledge", responses=documented(Finding))
def acknowledge_finding(service: ServiceDep, finding_id: str) -> Response:
    return reply(service.findings.acknowledge(finding_id))


@router.post("/findings/{finding_id}/silence", responses=documented(Finding))
def silence_finding(service: ServiceDep, finding_id: str, silence: Silence) -> Response:
    """Mute deliveries until then. A null `until` lifts the silence."""
    return reply(service.findings.silence(finding_id, silence.until))


@router.post("/findings/{finding_id}/resolve", responses=documented(Finding))
def resolve_finding(service: ServiceDep, finding_id: str, remark: Remark | None = None) -> Response:
    return reply(service.findings.resolve(finding_id, remark.note if remark else ""))


@router.post("/findings/{finding_id}/reopen", responses=documented(Finding))
def reopen_finding(service: ServiceDep, finding_id: str) -> Response:
    return reply(service.findings.reopen(finding_id))


@router.post("/findings/{finding_id}/dry-run", responses=documented(Listing[WorkflowRun]))
def dry_run_workflows(service: ServiceDep, finding_id: str) -> Response:
    """What the workflows in force would do if this finding opened now."""
    return reply(Listing(service.runs.dry_run(finding_id)))


@router.get("/audit", responses=documented(Listing[AuditEvent]))
def get_audit_trail(service: ServiceDep, where: DeploymentsDep, limit: Limit = 1000) -> Response:
    return reply(Listing(service.findings.history(limit=limit, where=where)))


@router.get("/workflows", responses=documented(WorkflowsInForce))
def list_workflows(service: ServiceDep) -> Response:
    return reply(WorkflowsInForce(service.workflows.current(), service.workflows.problems))


@router.get("/workflow-runs", responses=documented(Listing[WorkflowRun]))
def list_workflow_runs(
    service: ServiceDep,
    where: DeploymentsDep,
    finding_id: str | None = None,
    state: RunState | None = None,
    limit: Limit = 1000,
) -> Response:
    return reply(Listing(service.runs.items(finding_id, state, limit, where)))


@router.post("/workflow-runs/{run_id}/approve", responses=documented(WorkflowRun))
def approve_step(service: ServiceDep, run_id: RunId, choice: StepChoice | None = None) -> Response:
    """Name the run's `current_step`. That may be left out until one of the run's steps has been approved."""
    return reply(service.runs.approve(run_id, step=choice.step if choice else None))


@router.post("/workflow-runs/{run_id}/reject", responses=documented(WorkflowRun))
def reject_step(service: ServiceDep, run_id: RunId, choice: StepChoice | None = None) -> Response:
    return reply(service.runs.reject(run_id, step=choice.step if choice else None))


@router.post("/workflow-runs/{run_id}/retry", responses=documented(WorkflowRun))
def retry_step(service: ServiceDep, run_id: RunId, choice: StepChoice | None = None) -> Response:
    return reply(service.runs.retry(run_id, step=choice.step if choice else None))
