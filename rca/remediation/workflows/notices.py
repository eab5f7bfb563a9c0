"""Makes the notices that destinations are given."""

from datetime import datetime

from rca.masking import mask_personal
from rca.model.findings import MAX_LISTED
from rca.remediation.audience import Audience
from rca.remediation.destinations.base import Destination, Notice
from rca.remediation.findings.scope import deployments_of, shared
from rca.remediation.findings.wording import describe
from rca.remediation.records import Event
from rca.remediation.tables import Row, digest


def labels_of(finding: Row, destination: Destination) -> dict[str, str]:
    """Counts and rates do not belong here, since labels are what identifies an alert.

    A finding that spans several services has the label of the one that this destination is for.
    """
    own = Audience.of(destination.where).among(deployments_of(finding))
    labels = {"finding": finding.id, "detector": finding.detector, "subject": finding.subject}
    labels |= {"service": shared({at.service for at in own}), "environment": shared({at.environment for at in own})}
    labels["severity"] = finding.severity
    return {name: mask_personal(value) for name, value in labels.items() if value}


def notice_of(
    finding: Row, destination: Destination, sent: Row, event: Event, public_url: str, now: datetime
) -> Notice:
    """`sent` is the row of `deliveries` for the destination that the notice is for."""
    revision = finding.revision if event == "updated" else 0
    return Notice(
        id=f"msg_{digest(finding.id, finding.opened_at, finding.episode, event, revision, sent.destination)}",
        event=event,
        finding_id=finding.id,
        episode=finding.episode,
        detector=finding.detector,
        subject=mask_personal(finding.subject),
        service=mask_personal(finding.service),
        environment=mask_personal(finding.environment),
        severity=finding.severity,
        state=finding.state,
        title=mask_personal(finding.title),
        summary=mask_personal(finding.summary),
        body=describe(finding, lead=_scope_lines(finding)),
        link=f"{public_url}/incidents/{finding.id}",
        labels=sent.labels or labels_of(finding, destination),
        opened_at=finding.opened_at,
        silenced_until=finding.silenced_until if finding.silenced_until and now < finding.silenced_until else None,
    )


def _scope_lines(finding: Row) -> list[str]:
    deployments, lines = deployments_of(finding), []
    for label, names in (
        ("Service", sorted({at.service for at in deployments} - {""})),
        ("Environment", sorted({at.environment for at in deployments} - {""})),
    ):
        if names:
            rest = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
            lines.append(f"{label}: {', '.join(names[:MAX_LISTED])}{rest}")
    return [*lines, f"Severity: {finding.severity}"]
