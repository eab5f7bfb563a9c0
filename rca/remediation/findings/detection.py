"""Runs the detectors, and turns what they report into findings."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from rca.detectors import preference_skew
from rca.detectors.registry import DETECTORS
from rca.detectors.run import Detectors, check_time
from rca.model.errors import RcaError
from rca.model.findings import Report
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.policy.experiments import Experiments
from rca.remediation.policy.governance import Governance
from rca.remediation.policy.risk import RiskFitter
from rca.remediation.records import Clock, DetectorRun
from rca.remediation.workflows.definitions import WorkflowBook
from rca.storage.engine import QueryError

log = logging.getLogger(__name__)


class DetectorRunner:
    def __init__(
        self,
        detectors: Detectors,
        clock: Clock,
        findings: Findings,
        experiments: Experiments,
        governance: Governance,
        risk: RiskFitter,
        workflows: WorkflowBook,
        on_change: Callable[[], None],
    ) -> None:
        self._detectors = detectors
        self._clock = clock
        self._findings = findings
        self._experiments = experiments
        self._governance = governance
        self._risk = risk
        self._workflows = workflows
        self._on_change = on_change
        # Each detector has its own lock, because two of its runs at once would each miss what the other opens.
        self._running = {name: threading.Lock() for name in DETECTORS}

    def run(self, now: datetime | None = None, apply: bool = True, only: Collection[str] | None = None) -> DetectorRun:
        """Runs the detectors as of `now`. Without `apply`, it returns what would be reported and stores nothing."""
        run = DetectorRun(now or self._clock(), apply, [], [])
        check_time(run.now)
        run.problems += [f"thresholds: {problem}" for problem in self._detectors.thresholds.problems]
        for name in DETECTORS:
            if only is None or name in only:
                with self._running[name]:
                    self._run_detector(name, run)
        if apply and (only is None or preference_skew.NAME in only):
            try:
                self._risk.refit(run.now, even_if_early=only is None)
            except RcaError as error:
                run.problems.append(f"risk: {error}")
        run.problems += self._workflows.problems
        return run

    def replay(self, name: str, now: datetime) -> list[Report]:
        """What one detector reports as of `now` when no finding is open. Nothing is stored."""
        try:
            with self._running[name]:
                return self._detectors.detect(name, now, [], {}).reports
        except QueryError:
            log.exception("The detector %s could not run as of %s", name, now)
            return []

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Waits for the detectors that are running, and starts none until the block ends."""
        with ExitStack() as held:
            for lock in self._running.values():
                held.enter_context(lock)
            yield

    def _run_detector(self, name: str, run: DetectorRun) -> None:
        now = run.now
        # Experiments answer preference skew. They are read first, because one that ends resolves its finding.
        if run.applied and name == preference_skew.NAME:
            try:
                self._experiments.read(now)
            except RcaError as error:
                run.problems.append(f"experiments: {error}")
        unresolved, rules = self._findings.unresolved(name, now), self._governance.registered()
        others = [each for other in DETECTORS[name].defers_to for each in self._findings.unresolved(other, now)]
        try:
            detection = self._detectors.detect(name, now, [*unresolved, *others], rules)
        except Exception as error:
            # A fault in one detector must not cost the findings of the others.
            log.exception("The detector %s could not run", name)
            run.problems.append(f"{name}: {type(error).__name__}: {error}")
            return
        reports = self._governance.undecided(detection.reports, now)
        if not run.applied:
            run.items += self._findings.preview(now, reports)
        elif reports or detection.recovered:
            keys = {finding.key for finding in unresolved}
            run.items += self._findings.observe(now, reports, detection.recovered, keys)
            self._on_change()
