"""Works out the deployments of findings that were stored by version 0.1.0, which knew a tool by its name alone."""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from rca.detectors.registry import DETECTORS, read_evidence
from rca.model.deployment import Deployment
from rca.model.findings import Evidence, Report
from rca.remediation.database import Database
from rca.remediation.findings.scope import extent_of, scope_columns
from rca.remediation.tables import Row, findings
from rca.storage.engine import Engine
from rca.storage.selection import BY_DEPLOYMENT, Selection

_LEAD_IN = timedelta(days=8)

Replay = Callable[[str, datetime], Sequence[Report]]
"""What a detector reports as of a time, when no finding is open."""


def place_findings(database: Database, engine: Engine, replay: Replay) -> None:
    """Each keeps its id and state. One with trouble in several deployments spans them, so nothing is filed anew."""
    for (finding_id,) in database.rows(sa.select(findings.c.id).where(findings.c.deployments.is_(None))):
        finding = database.require(findings, finding_id)
        evidence = read_evidence(finding.detector, finding.evidence)
        deployments = _running(engine, finding, evidence) or {Deployment()}
        if len(deployments) > 1:
            deployments = _troubled(replay, finding, evidence) or deployments
        values = scope_columns(deployments, evidence)
        if len(deployments) > 1:
            values["extent"] = extent_of(evidence, deployments)
        with database.changing() as transaction:
            # Another process may have placed it meanwhile, and its detectors may have gone on from there.
            if transaction.require(findings, finding_id).deployments is None:
                transaction.change(findings, finding_id, **values)


def _running(engine: Engine, finding: Row, evidence: Evidence) -> set[Deployment]:
    """Where the finding's tools or rule ran at the time or, if those traces have expired, since."""
    subjects, start = evidence.subjects(finding.subject), min(finding.first_seen, finding.last_seen) - _LEAD_IN
    about_rules = finding.detector in DETECTORS and DETECTORS[finding.detector].about == "routing_rules"
    for period in Selection(start, max(finding.as_of, finding.last_seen) + timedelta(seconds=1)), Selection():
        if about_rules:
            named = period.only("hasAny(arrayConcat(rules_evaluated, rules_fired), $names)", names=subjects)
            queries = [named.select(by=BY_DEPLOYMENT, view="decisions")]
        else:
            named = period.only("tool IN $names", names=subjects)
            queries = [named.select(by=BY_DEPLOYMENT), named.select(by=BY_DEPLOYMENT, view="definitions")]
        if found := {Deployment(*row) for query in queries for row in engine.rows(*query)}:
            return found
    return set()


def _troubled(replay: Replay, finding: Row, evidence: Evidence) -> set[Deployment]:
    """Where the detector sees the trouble when it runs again for the times at which it saw it before."""
    if finding.detector not in DETECTORS:
        return set()
    tools = set(evidence.affected_tools())
    return {
        deployment
        for time in {finding.opened_at, finding.as_of}
        for report in replay(finding.detector, time)
        if report.fingerprint == finding.fingerprint or tools & set(report.evidence.affected_tools())
        for deployment in report.deployments
    }
