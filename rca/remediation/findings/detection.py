"""Runs the detectors, and turns what they report into findings."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from rca.detectors.run import Detectors
from rca.model.errors import RcaError
from rca.model.findings import DETECTORS
from rca.remediation.findings.life_cycle import Findings, preview
from rca.remediation.policy.experiments import Experiments
from rca.remediation.policy.governance import Governance
from rca.remediation.records import Clock, DetectorRun
from rca.remediation.workflows.definitions import WorkflowBook


class DetectorRunner:
    def __init__(
        self,
        detectors: Detectors,
        clock: Clock,
        findings: Findings,
        experiments: Experiments,
        governance: Governance,
        workflows: WorkflowBook,
        on_change: Callable[[], None],
    ) -> None:
        self._detectors = detectors
        self._clock = clock
        self._findings = findings
        self._experiments = experiments
        self._governance = governance
        self._workflows = workflows
        self._on_change = on_change
        # Two runs of one detector that overlap would each miss what the other opens.
        self._running = {name: threading.Lock() for name in DETECTORS}

    def run(self, now: datetime | None = None, apply: bool = True, only: Collection[str] | None = None) -> DetectorRun:
        """Without `apply`, say what would fire at that time, and store nothing."""
        run = DetectorRun(now or self._clock(), apply, [], [])
        for name in DETECTORS:
            if only is None or name in only:
                with self._running[name]:
                    self._run_detector(name, run)
        run.problems = list(dict.fromkeys(run.problems + self._workflows.problems))
        return run

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the detectors that are running, and starts none until the block ends."""
        with ExitStack() as held:
            for lock in self._running.values():
                held.enter_context(lock)
            yield

    def _run_detector(self, name: str, run: DetectorRun) -> None:
        now = run.now
        if run.applied and name == "preference_skew":
            try:
                self._experiments.read(now)
            except RcaError as error:
                run.problems.append(f"experiments: {error}")
        unresolved = [finding for finding in self._findings.unresolved(now) if finding.detector == name]
        detection = self._detectors.detect(now, unresolved, self._governance.registered(), only=[name])
        run.problems += [f"{source}: {error}" for source, error in detection.errors.items()]
        reports = self._governance.undecided(detection.reports, now)
        if not run.applied:
            run.items += [preview(report, now) for report in reports]
        elif reports or detection.recovered:
            fingerprints = {finding.fingerprint for finding in unresolved}
            run.items += self._findings.observe(now, reports, detection.recovered, fingerprints)
            self._on_change()
