"""Which steps of a workflow answer a finding, given its tools and where they run."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from rca.detectors.incidents.evidence import IncidentEvidence
from rca.detectors.registry import read_evidence
from rca.model.deployment import Deployment
from rca.remediation.audience import Audience, reached
from rca.remediation.destinations.base import Destination
from rca.remediation.findings.scope import deployments_of
from rca.remediation.tables import Row
from rca.remediation.workflows.definitions import OpenTicket, Send, Step, Workflow


class RunPlan(Struct):
    steps: list[Step]
    dry_run: bool = False
    subjects: list[str] = []
    deployments: list[Deployment] = []
    """This and `subjects` say whose policy the steps may change."""


def places_of(finding: Row) -> dict[str, list[Deployment]]:
    """Each of the finding's subjects, with the deployments in which the finding is about it."""
    deployments, evidence = deployments_of(finding), read_evidence(finding.detector, finding.evidence)
    parts = evidence.parts if isinstance(evidence, IncidentEvidence) else []
    return {
        subject: sorted({part.deployment for part in parts if part.tool == subject} or deployments)
        for subject in evidence.subjects(finding.subject)
    }


def plans_for(
    finding: Row,
    workflows: Mapping[str, Workflow],
    destinations: Mapping[str, Destination],
    answered: Sequence[Deployment] = (),
) -> dict[str, RunPlan]:
    """The plan of each workflow that has something to do beyond what it did for the `answered` deployments."""
    places = places_of(finding)
    plans = {}
    for name, workflow in workflows.items():
        subjects = workflow.answered(finding.detector, list(places))
        # A deployment that has recovered before the others is still owed the news.
        covered = {at for subject in subjects for at in places[subject]}
        covered |= set(deployments_of(finding)).difference(*places.values()) if subjects else set()
        changeable = reached(sorted(covered.difference(answered)), workflow.where)
        steps, needs_approval = [], False
        for step in workflow.steps:
            # An approval also guards the steps after its own, so it passes on when its own is left out.
            needs_approval |= step.approval
            if isinstance(step, OpenTicket):
                own = Audience.of(workflow.where).among(covered)
            elif isinstance(step, Send):
                own = reached(covered, workflow.where, destinations[step.to].where)
            else:
                own = changeable
            if own and set(own).isdisjoint(answered):
                steps.append(replace(step, approval=needs_approval))
                needs_approval = False
        if steps:
            there = [subject for subject in subjects if not set(changeable).isdisjoint(places[subject])]
            plans[name] = RunPlan(steps, workflow.dry_run, there or subjects, changeable)
    return plans
