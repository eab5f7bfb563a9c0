"""Which deployments a finding covers: how they are stored, matched with reports, and filtered."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa
from msgspec.structs import replace

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from rca.model.errors import BadInput
from rca.model.findings import Evidence, Report, key_of
from rca.remediation.database import Database
from rca.remediation.tables import Row, digest, findings, storable
from rca.storage.selection import Selection

EVERYWHERE = Selection()


def deployments_of(finding: Row) -> tuple[Deployment, ...]:
    return tuple(Deployment(**stored) for stored in finding.deployments or [{}])


def stored_key(finding: Row) -> str:
    return key_of(finding.fingerprint, deployments_of(finding))


def in_production(deployments: Iterable[Deployment]) -> bool:
    return any(deployment.is_production for deployment in deployments)


def scope_columns(deployments: Iterable[Deployment], evidence: Evidence) -> dict[str, Any]:
    covered = sorted(set(deployments))
    return {
        "deployments": [{"service": at.service, "environment": at.environment} for at in covered],
        "service": shared({at.service for at in covered}),
        "environment": shared({at.environment for at in covered}),
        "severity": evidence.severity() if in_production(covered) else "info",
    }


def extent_of(evidence: Evidence, deployments: Iterable[Deployment]) -> str:
    """A digest of what is affected. It changes when the finding spreads, so that the next team is told."""
    covered = sorted(set(deployments))
    return digest(*evidence.extent(), *(covered if len(covered) > 1 else ()))


def shared(names: set[str]) -> str | None:
    return storable(min(names)) if len(names) == 1 else None


class KnownFindings:
    """The stored findings without their evidence, read once for all the reports of a run."""

    def __init__(self, connection: sa.Connection) -> None:
        heads = sa.select(*findings.c["id", "fingerprint", "state", "deployments"]).order_by(
            findings.c.state == "resolved", findings.c.opened_at.desc(), findings.c.id
        )
        self._by_fingerprint: dict[str, list[Row]] = {}
        self._ids: set[str] = set()
        self.unresolved: dict[str, str] = {}
        """The id of each unresolved finding, by its key."""
        for head in connection.execute(heads):
            self._by_fingerprint.setdefault(head.fingerprint, []).append(head)
            self._ids.add(head.id)
            if head.state != "resolved":
                self.unresolved[stored_key(head)] = head.id

    def by_id(self, reports: Iterable[Report]) -> dict[str, Report]:
        """One report for each finding. Where several continue one finding, one from production speaks for them all."""
        grouped: dict[str, list[Report]] = {}
        for report in reports:
            grouped.setdefault(self._id_for(report), []).append(report)
        return {
            finding_id: replace(
                max(own, key=lambda report: in_production(report.deployments)),
                deployments=tuple(at for report in own for at in report.deployments),
                last_seen=max(report.last_seen for report in own),
            )
            for finding_id, own in grouped.items()
        }

    def _id_for(self, report: Report) -> str:
        """The id of the finding that the report continues, or else of the one that it would open."""
        for head in self._by_fingerprint.get(report.fingerprint, ()):
            covered = deployments_of(head)
            joins = report.common_cause and head.state != "resolved"
            if set(covered) & set(report.deployments) or (
                joins and in_production(covered) == in_production(report.deployments)
            ):
                return str(head.id)
        # A finding keeps its id when it turns out to be elsewhere, so the usual one may be taken.
        key = digest(report.key)
        while key in self._ids:
            key = digest(key)
        return key


def findings_within(database: Database, where: Selection, finding_id: sa.Column[Any]) -> list[sa.ColumnElement[bool]]:
    """The conditions, if any are needed, for rows about a finding that has a deployment which `where` allows."""
    if not where.has_where:
        return []
    heads = database.rows(sa.select(findings.c.id, findings.c.deployments))
    allowed = [head.id for head in heads if any(where.allows(at.where) for at in deployments_of(head))]
    # Written into the statement, since there may be more ids than a statement can have parameters.
    return [finding_id.in_(sa.bindparam("allowed", allowed, expanding=True, literal_execute=True))]


def page_of(
    database: Database,
    heads: sa.Executable,
    shown: sa.Select[*tuple[Any, ...]],
    where: Selection,
    limit: int,
    offset: int,
) -> list[Row]:
    """A page of the `shown` rows that have a deployment which `where` allows.

    `heads` gives each row's `id`, its `deployments` and whether it is `done`. Its order is kept, except that the rows
    that are done come last, and before them those outside production.
    """
    if name := min(where.other_attributes(), default=""):
        raise BadInput(f"Findings and tickets cannot be filtered by {name[:60]!r}. Use {SERVICE} or {ENVIRONMENT}.")
    allowed = [head for head in database.rows(heads) if any(where.allows(at.where) for at in deployments_of(head))]
    allowed.sort(key=lambda head: (bool(head.done), not head.done and not in_production(deployments_of(head))))
    ids = [head.id for head in allowed[offset : offset + limit]]
    rows = {row.id: row for row in database.rows(shown.where(shown.selected_columns.id.in_(ids)))}
    return [rows[key] for key in ids if key in rows]
