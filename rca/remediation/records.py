"""What remediation hands to the API, the pages and the command line."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from rca.model.deployment import Deployment
from rca.model.findings import Evidence, Severity

Clock = Callable[[], datetime]

FindingState = Literal["open", "acknowledged", "resolved"]
Event = Literal["opened", "updated", "acknowledged", "resolved", "reopened"]
TicketState = Literal["open", "accepted", "closed", "wont_fix"]
RunState = Literal["due", "awaiting_approval", "done", "failed", "cancelled"]
StepState = Literal["waiting", "done", "skipped", "failed", "rejected"]
ChangeKind = Literal["freeze", "weights", "experiment", "fallback", "risk"]
ExperimentState = Literal["running", "promoted", "rolled_back", "expired"]
RuleStatus = Literal["active", "suspected_dormant", "kept", "snoozed", "retired", "unseen"]


class Finding(Struct, kw_only=True):
    id: str
    """The same trouble in the same deployment has the same id, whatever its counts."""
    detector: str
    subject: str
    service: str | None
    """This and `environment` are empty if the traces do not say, and None if the finding spans several."""
    environment: str | None
    deployments: tuple[Deployment, ...]
    severity: Severity
    state: FindingState
    title: str
    summary: str
    evidence: Evidence
    first_seen: datetime
    opened_at: datetime
    last_seen: datetime
    episode: int = 1
    """Goes up by one each time that the finding is reopened."""
    resolved_at: datetime | None = None
    resolution: str = ""
    silenced_until: datetime | None = None


class DetectorRun(Struct):
    now: datetime
    applied: bool
    items: list[Finding]
    problems: list[str]


class AuditEvent(Struct):
    time: datetime
    finding_id: str
    actor: str
    action: str
    detail: str


class ExternalLink(Struct):
    destination: str
    reference: str
    url: str


class TicketSummary(Struct, kw_only=True):
    id: str
    kind: str
    subject: str
    service: str | None
    environment: str | None
    deployments: tuple[Deployment, ...]
    severity: Severity
    finding_id: str
    title: str
    state: TicketState
    opened_at: datetime
    updated_at: datetime


class Ticket(TicketSummary, kw_only=True):
    body: str
    version: str
    """Changes whenever what there is to decide changes. A decision that names it applies to nothing else."""
    changes: list[dict[str, Any]] = []
    links: list[ExternalLink] = []
    samples: list[Any] = []
    still_refused: int = 0
    """How many of the latest responses break the proposed schema in some other way than the changes."""
    registered_schema: Any = None
    """The registered schema that the proposal replaces."""
    side: str | None = None
    """Whether the proposal is for the `input` or the `output` schema."""
    current_schema: Any = None
    """The schema that the proposal was made from."""
    proposed_schema: Any = None
    patch: list[dict[str, Any]] = []
    breaking: bool | None = None
    first_seen: datetime | None = None


class StepProgress(Struct):
    name: str
    state: StepState = "waiting"
    detail: str = ""
    attempts: int = 0
    approved_by: str = ""


class WorkflowRun(Struct, kw_only=True):
    id: int
    workflow: str
    finding_id: str
    episode: int
    event: Event
    state: RunState
    dry_run: bool
    steps: list[StepProgress]
    created_at: datetime
    due_at: datetime
    current_step: int | None = None
    """The number, from 1, of the step that an unfinished run has come to."""

    def __post_init__(self) -> None:
        unfinished = (number for number, step in enumerate(self.steps, 1) if step.state in ("waiting", "failed"))
        self.current_step = None if self.state == "cancelled" else next(unfinished, None)


class ToolPolicy(Struct):
    weight: float = 1.0
    frozen: bool = False


class ServedExperiment(Struct, kw_only=True):
    id: str
    subject: str
    state: ExperimentState
    share: float
    weights: dict[str, float]


class Fallback(Struct):
    id: str
    tool: str
    use: str
    where: dict[str, str]
    until: datetime


class Policy(Struct, omit_defaults=True):
    version: int
    tools: dict[str, ToolPolicy]
    experiments: list[ServedExperiment]
    fallbacks: list[Fallback]
    risk: list[float] | None = None
    """The coefficients with which the router adjusts its risk, once some do better than its own estimate."""
    risk_offsets: dict[str, float] = {}
    """By tool, what is added to the log-odds of the risk when that tool is first."""


class PolicyChange(Struct, kw_only=True):
    id: str
    kind: ChangeKind
    tool: str
    summary: str
    state: Literal["active", "ended", "undone"]
    finding_id: str
    made_at: datetime
    ended_at: datetime | None = None
    service: str | None = None
    """This and `environment` are empty if the traces do not say, and None for a change that counts for everyone."""
    environment: str | None = None

    @property
    def label(self) -> str:
        return Deployment(self.service or "", self.environment or "").label


class Arm(Struct):
    users: int = 0
    requests: int = 0
    success: float = 0.0
    """The mean, over users, of each user's share of successful requests."""
    variance: float = 0.0


class Reading(Struct):
    control: Arm
    candidate: Arm
    difference: float
    low: float
    high: float
    verdict: Literal["better", "worse", "undecided"]


class Experiment(ServedExperiment, kw_only=True):
    finding_id: str
    started_at: datetime
    expires_at: datetime
    ended_at: datetime | None = None
    reading: Reading | None = None
    service: str | None = None
    environment: str | None = None

    @property
    def label(self) -> str:
        return Deployment(self.service or "", self.environment or "").label


class RoutingRule(Struct, kw_only=True):
    name: str
    service: str
    environment: str
    status: RuleStatus
    owner: str = ""
    description: str = ""
    registered_at: datetime | None = None
    last_evaluated: datetime | None = None
    last_fired: datetime | None = None
    evaluations: int = 0
    firings: int = 0
    snoozed_until: datetime | None = None
    note: str = ""
    finding_id: str = ""

    @property
    def label(self) -> str:
        return Deployment(self.service, self.environment).label
