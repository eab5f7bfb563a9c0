"""What is stored of a new problem, and how it reads."""

from datetime import datetime
from functools import partial
from typing import ClassVar

from msgspec import Struct

from rca.analysis.explanation import ErrorTemplate
from rca.analysis.translation import translate as translate_to
from rca.model.deployment import Deployment
from rca.model.findings import Evidence, Severity, Translate, labelled
from rca.model.time import rfc3339


class NewProblem(Struct, frozen=True, kw_only=True):
    """A problem as a finding holds it. The counts run from its first occurrence."""

    tool: str
    deployment: Deployment
    id: str
    template: str
    layer: str | None
    fault_type: str | None
    first_seen: datetime
    last_seen: datetime
    failures: int
    calls: int
    earlier_calls: int
    from_first_call: bool
    returned: bool = False
    """It was marked as fixed, and the counts run from its first failure after that."""

    @property
    def name(self) -> str:
        return self.template or " / ".join(filter(None, (self.layer, self.fault_type))) or "unattributed"


class NewProblemEvidence(Evidence, frozen=True):
    next_step: ClassVar[str] = "Open an example trace, and look at what was released when the problem was first seen."

    tools: list[str]
    problems: list[NewProblem]
    """The one with the most failures comes first."""
    errors: list[ErrorTemplate]
    """An example of each of the largest problems."""
    shared_error: str | None = None
    """The error template that joins several tools in this finding."""
    guessed: bool = False
    """Most of the failures of the largest problem are guesses."""

    def affected_tools(self) -> list[str]:
        return self.tools

    def severity(self) -> Severity:
        return "critical" if any(problem.from_first_call for problem in self.problems) else "warning"

    def extent(self) -> tuple[list[str], list[str], bool | None]:
        return sorted({problem.id for problem in self.problems}), sorted(self.tools), None

    def facts(self) -> dict[str, str]:
        return labelled(tools=self.tools, failures=sum(problem.failures for problem in self.problems))

    def sections(self) -> dict[str, list[str]]:
        return {
            "Problems": [
                f"{each.tool}: {each.name} ({each.failures} of {each.calls} calls since {rfc3339(each.first_seen)}; "
                f"problem {each.id})"
                for each in self.problems
            ],
            "Examples": [f"{' '.join(error.example.split())} (trace {error.trace_id})" for error in self.errors],
        }

    @property
    def summary(self) -> str:
        return self.summary_in("en", partial(translate_to, "en"), self.tools[0])

    def summary_in(self, language: str, translate: Translate, subject: str) -> str:
        worst = self.problems[0]
        if len(self.tools) > 1:
            failures = sum(problem.failures for problem in self.problems)
            return translate(
                "{count} tools have an error that they have not had before, in {failures} calls: {error}",
                count=len(self.tools),
                failures=f"{failures:,}",
                error=self.shared_error,
            )
        values = {"tool": worst.tool, "failures": f"{worst.failures:,}", "calls": f"{worst.calls:,}"}
        if worst.returned:
            return translate(
                "{tool} fails again after being marked as fixed, in {failures} calls: {error}",
                error=worst.name,
                **values,
            )
        if worst.from_first_call:
            return translate(
                "{tool} has failed from its first call, in {failures} of {calls} calls with: {error}",
                error=worst.name,
                **values,
            )
        return translate(
            "{failures} of the last {calls} {tool} calls failed as none of the {earlier} before did: {error}",
            earlier=f"{worst.earlier_calls:,}",
            error=worst.name,
            **values,
        )
