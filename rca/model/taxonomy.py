"""The words a verdict is made of, and the dimensions searched for cohorts."""

from typing import Literal, get_args

Outcome = Literal["ok", "failed", "interrupted", "unknown"]
Layer = Literal["llm", "routing", "tool", "external", "input"]
FaultType = Literal[
    "semantic_mismatch", "parameter_error", "timeout", "schema_mismatch", "business_logic", "unavailable"
]
Basis = Literal["person", "structure", "wording", "guess"]
ModelErrorKind = Literal["rate_limit", "overloaded", "context_limit", "other"]
Scope = Literal["single_user", "segment", "global"]

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
LAYERS: tuple[Layer, ...] = get_args(Layer)
FAULT_TYPES: tuple[FaultType, ...] = get_args(FaultType)
BASES: tuple[Basis, ...] = get_args(Basis)
SCOPES: tuple[Scope, ...] = get_args(Scope)

USER = "user.id"
CUSTOM_DIMENSION_PREFIX = "rca.dim."
DIMENSIONS = (
    "user.segment",
    "rca.intent",
    "service.name",
    "service.version",
    "deployment.environment.name",
    "cloud.region",
    "gen_ai.request.model",
    "gen_ai.agent.name",
    "rca.prompt.version",
    "rca.tool.version",
)
