"""Everything that happens after a detector has spoken, behind one object."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from datetime import UTC, datetime

import sqlalchemy as sa

from rca.contracts.registry import ContractRegistry
from rca.detectors.run import Detectors
from rca.model.errors import RcaError
from rca.model.findings import DETECTORS
from rca.remediation import audit, erasure
from rca.remediation.destinations.configured import read_destinations
from rca.remediation.findings.life_cycle import Findings, preview
from rca.remediation.findings.tickets import Recompute, Tickets
from rca.remediation.policy.changes import Policies
from rca.remediation.policy.experiments import Experiments
from rca.remediation.policy.governance import Governance
from rca.remediation.records import AuditEvent, Clock, DetectorRun
from rca.remediation.workflows.definitions import watch_workflows
from rca.remediation.workflows.delivery import Courier
from rca.remediation.workflows.dispatcher import Dispatcher
from rca.remediation.workflows.runs import Runs
from rca.remediation.workflows.stepper import Stepper
from rca.settings import Settings
from rca.storage.engine import Engine


def _wall_clock() -> datetime:
    return datetime.now(UTC)


class Remediation:
    def __init__(
        self,
        engine: Engine,
        state: sa.Engine,
        contracts: ContractRegistry,
        settings: Settings,
        recompute: Recompute,
        clock: Clock = _wall_clock,
    ) -> None:
        self._state = state
        self._clock = clock
        destinations = read_destinations(settings.destinations)
        self.workflows = watch_workflows(settings.rules, destinations)
        self.runs = Runs(state, clock, self.workflows)
        self.findings = Findings(state, clock, self.runs)
        self.tickets = Tickets(state, clock, self.findings, contracts, recompute)
        self.policy = Policies(state, clock)
        self.experiments = Experiments(engine, state, clock, self.findings)
        self.governance = Governance(engine, state, clock, self.findings)
        self._detectors = Detectors(engine, contracts, settings.rules)
        # Two runs of one detector that overlap would each miss what the other opens.
        self._detecting = {name: threading.Lock() for name in DETECTORS}
        self._stepper = Stepper(state, clock, Courier(state, clock, destinations, settings.public_url))
        self._dispatcher = Dispatcher(state, clock, self.runs, self._stepper)

    def start(self) -> None:
        self._dispatcher.start()

    def stop(self) -> None:
        self._dispatcher.stop()

    @property
    def problems(self) -> list[str]:
        return self.workflows.problems

    def run_detectors(
        self, now: datetime | None = None, apply: bool = True, only: Collection[str] | None = None
    ) -> DetectorRun:
        """Without `apply`, say what would fire at that time, and store nothing."""
        run = DetectorRun(now or self._clock(), apply, [], [])
        for name in DETECTORS:
            if only is None or name in only:
                with self._detecting[name]:
                    self._run_detector(name, run)
        run.problems = list(dict.fromkeys(run.problems + self.problems))
        return run

    def due_steps(self) -> int:
        """Steps that could run now: not those that await approval, a retry or the end of a silence."""
        return len(self.runs.due())

    def run_due_steps(self) -> None:
        """Run what is due in this thread, for a program that does not `start`."""
        while due := self.runs.due():
            for run in due:
                while self._stepper.advance(run.id, run.leg):
                    pass

    def audit_trail(self, limit: int = 1000) -> list[AuditEvent]:
        return audit.trail(self._state, limit=limit)

    def erase_user(self, user_id: str) -> None:
        """Call this once the user's calls are gone, or the next detector run quotes them again."""
        with ExitStack() as held:
            for lock in self._detecting.values():
                held.enter_context(lock)
            erasure.erase_user(self._state, user_id, self._clock())

    def _run_detector(self, name: str, run: DetectorRun) -> None:
        now = run.now
        if run.applied and name == "preference_skew":
            try:
                self.experiments.read(now)
            except RcaError as error:
                run.problems.append(f"experiments: {error}")
        unresolved = [finding for finding in self.findings.unresolved(now) if finding.detector == name]
        detection = self._detectors.detect(now, unresolved, self.governance.registered(), only=[name])
        run.problems += [f"{source}: {error}" for source, error in detection.errors.items()]
        reports = self.governance.undecided(detection.reports, now)
        if not run.applied:
            run.items += [preview(report, now) for report in reports]
        elif reports or detection.recovered:
            fingerprints = {finding.fingerprint for finding in unresolved}
            run.items += self.findings.observe(now, reports, detection.recovered, fingerprints)
            self._dispatcher.wake()
