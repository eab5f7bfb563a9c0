"""Makes the notices that destinations are given."""

from datetime import datetime

from rca.masking import mask_personal
from rca.remediation.destinations.base import Notice
from rca.remediation.findings.wording import describe
from rca.remediation.records import Event
from rca.remediation.tables import Row, digest


def labels_of(finding: Row) -> dict[str, str]:
    """Counts and rates do not belong here, since labels are what identifies an alert."""
    labels = {"finding": finding.id, "detector": finding.detector, "subject": finding.subject}
    labels |= {"service": finding.service, "environment": finding.environment, "severity": finding.severity}
    return {name: mask_personal(value) for name, value in labels.items() if value}


def notice_of(finding: Row, sent: Row, event: Event, public_url: str, now: datetime) -> Notice:
    """`sent` is the row of `deliveries` for the destination that the notice is for."""
    revision = finding.revision if event == "updated" else 0
    return Notice(
        id=f"msg_{digest(finding.id, finding.opened_at, finding.episode, event, revision, sent.destination)}",
        event=event,
        finding_id=finding.id,
        episode=finding.episode,
        detector=finding.detector,
        subject=mask_personal(finding.subject),
        state=finding.state,
        title=mask_personal(finding.title),
        summary=mask_personal(finding.summary),
        body=describe(finding),
        link=f"{public_url}/incidents/{finding.id}",
        labels=sent.labels or labels_of(finding),
        opened_at=finding.opened_at,
        silenced_until=finding.silenced_until if finding.silenced_until and now < finding.silenced_until else None,
    )
