"""A problem's fix as a finding, so that it reaches tickets and destinations as any other does."""

import hashlib
from typing import ClassVar

from rca.analysis.problems.records import Problem
from rca.analysis.translation import translate as translate_to
from rca.masking import mask_personal
from rca.model.errors import Conflict
from rca.model.findings import Evidence, Report, SchemaSuggestion, Severity, Translate, labelled
from rca.model.fixes import DescribedTool, Sentence
from rca.model.text import to_json

NAME = "proposed_fix"
MAX_TITLE = 150


class FixEvidence(Evidence, frozen=True):
    ticket_kind: ClassVar[str] = "fix"

    problem: str
    """The problem's id."""
    kind: str
    template: str
    failures: int
    unrecovered: int
    users: int
    sentences: list[Sentence]
    tools: list[DescribedTool]

    def severity(self) -> Severity:
        return "info"

    def facts(self) -> dict[str, str]:
        counts = labelled(failures=self.failures, never_made_good=self.unrecovered, users=self.users)
        return labelled(problem=self.problem, error=self.template or None) | counts

    def sections(self) -> dict[str, list[str]]:
        return {"Descriptions": [f"{tool.name}: {tool.description or '(none recorded)'}" for tool in self.tools]}

    def summary_in(self, language: str, translate: Translate, subject: str) -> str:
        return " ".join(translate(sentence.text, **sentence.values) for sentence in self.sentences)


def report_of(problem: Problem) -> Report:
    if (fix := problem.fix) is None:
        raise Conflict(f"The calls of problem {problem.id} imply no fix, so there is nothing to put in a ticket.")
    suggestion = None
    if fix.patch and (proposed := fix.proposed_schema) and (current := fix.input_schema) is not None:
        registered = current if fix.schema_source == "registered" else None
        suggestion = SchemaSuggestion([], proposed, fix.patch, current, registered_schema=registered, side="input")
    # A decision on one proposal says nothing about a different one.
    proposal = hashlib.blake2b(to_json(fix.proposed_schema).encode(), digest_size=8).hexdigest()
    first = fix.sentences[0]
    title = f"{problem.tool}: {translate_to('en', first.text.partition('. ')[0], **first.values).removesuffix('.')}"
    counts = problem.failures, problem.unrecovered, problem.users
    return Report(
        detector=NAME,
        fingerprint=f"{NAME}:{problem.id}:{fix.kind}:{proposal}",
        subject=problem.tool,
        title=title if len(title) <= MAX_TITLE else f"{title[:MAX_TITLE]}…",
        summary=fix.summary,
        first_seen=problem.first_seen,
        last_seen=problem.last_seen,
        evidence=FixEvidence(
            problem.id, fix.kind, mask_personal(problem.template), *counts, [*fix.sentences], [*fix.tools]
        ),
        suggestion=suggestion,
        deployments=(problem.deployment,),
    )
