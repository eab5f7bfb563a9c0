"""The record of one routing decision: on its span, as JSON and as a tree."""

from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic_core import to_json

from rca_sdk.toolbox import Toolbox
from rca_sdk.tools import Form

Status = Literal["candidate", "blocked", "down_weighted", "replaced", "near_miss"]
REPORTED_TOOLS = 40


@dataclass(frozen=True, slots=True)
class RuleResult:
    rule: str
    result: Literal["blocked", "weighted", "widened", "passed", "error"]
    reason: str
    weight: float = 1.0
    top_k: int = 0


@dataclass(slots=True)
class Considered:
    """A tool that was recalled, and what became of it."""

    name: str
    rank: int
    """By similarity alone, from 1."""
    similarity: float
    weight: float
    """The policy's weight times those of the rules."""
    score: float
    status: Status
    blocked_by: str
    notes: list[str]
    rules: list[RuleResult]


@dataclass(frozen=True, slots=True)
class RuleSummary:
    name: str
    fired: bool
    tools: list[str]
    reason: str


@dataclass
class Decision:
    query: str
    top_k: int
    candidates: list[str]
    """Tool names, best first."""
    toolbox: Toolbox
    """The candidates, to offer and to call. Any other name is refused."""
    risk: float = 1.0
    """The probability that the first candidate is the wrong tool, and 1 if there is none."""
    risk_features: list[float] = field(default_factory=list)
    tools: list[Considered] = field(default_factory=list)
    rules: list[RuleSummary] = field(default_factory=list)
    blocked: list[str] = field(default_factory=list)
    policy_version: int | None = None
    experiment: str = ""
    variant: str = ""
    frozen: list[str] = field(default_factory=list)
    fallbacks: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def definitions(self, form: Form = "openai") -> list[dict[str, Any]]:
        return self.toolbox.definitions(form)

    def report(self) -> str:
        """The decision as JSON."""
        names = ("query", "top_k", "candidates", "risk", "policy_version", "experiment", "variant", "rules", "problems")
        return to_json({**{name: getattr(self, name) for name in names}, "tools": self._reported()}).decode()

    def attributes(self) -> dict[str, Any]:
        always = {
            "rca.routing.query": self.query,
            "rca.routing.candidates": self.candidates,
            "rca.routing.rules_evaluated": [rule.name for rule in self.rules],
            "rca.routing.rules_fired": [rule.name for rule in self.rules if rule.fired],
            "rca.routing.blocked": self.blocked,
            "rca.routing.risk": self.risk,
            "rca.routing.risk_features": self.risk_features,
            "rca.routing.report": self.report(),
        }
        if self.policy_version is None:
            return always
        policy = {
            "rca.experiment": self.experiment,
            "rca.variant": self.variant,
            "rca.policy.frozen": self.frozen,
            "rca.policy.fallbacks": self.fallbacks,
        }
        return {**always, "rca.policy.version": self.policy_version, **{k: v for k, v in policy.items() if v}}

    def __str__(self) -> str:
        branches: list[tuple[str, list[str]]] = [(f"problem: {problem}", []) for problem in self.problems]
        if self.policy_version is not None:
            arm = f", experiment {self.experiment}: {self.variant}" if self.experiment else ""
            branches.append((f"policy version {self.policy_version}{arm}", []))
        for tool in self._reported():
            weighted = f" × {tool.weight:g} = {tool.score:.3f}" if tool.weight != 1 else ""
            status = f"blocked by {tool.blocked_by}" if tool.status == "blocked" else tool.status.replace("_", " ")
            results = [f"{rule.rule}: {rule.result} ({rule.reason})" for rule in tool.rules]
            branches.append(
                (f"{tool.rank}. {tool.name}  {tool.similarity:.3f}{weighted}  {status}", results + tool.notes)
            )
        lines = [f"route {self.query!r}"]
        for title, leaves in branches:
            lines.append(f"├─ {title}")
            lines += [f"│  {'└' if i == len(leaves) else '├'}─ {leaf}" for i, leaf in enumerate(leaves, 1)]
        return "\n".join([*lines, f"└─ candidates: {', '.join(self.candidates) or 'none'} (risk {self.risk:.0%})"])

    def _reported(self) -> list[Considered]:
        """A rule may block hundreds of tools. All are named in `blocked`; only the best are described."""
        return [tool for i, tool in enumerate(self.tools) if i < REPORTED_TOOLS or tool.status == "candidate"]
