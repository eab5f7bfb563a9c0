"""Wires the parts of one process together, and starts and stops them."""

import logging
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Self

import rca
from rca.contracts.registry import ContractRegistry
from rca.detectors import proposed_fix
from rca.detectors.run import Detectors
from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.set_aside import SetAside
from rca.metrics.counting import CallCounter
from rca.model.calls import Feedback
from rca.pipeline.deriving import DerivingOptions
from rca.pipeline.leases import Leases
from rca.pipeline.processes import Processes
from rca.pipeline.rule_changes import RuleSweeps
from rca.pipeline.worker import Worker
from rca.pipeline.writing import RowWriter
from rca.queries.priorities.problems import Problems
from rca.remediation.database import Database
from rca.remediation.destinations.configured import read_destinations
from rca.remediation.digests import Digests
from rca.remediation.findings.detection import DetectorRunner
from rca.remediation.findings.life_cycle import Findings
from rca.remediation.findings.placing import place_findings
from rca.remediation.findings.tickets import Tickets
from rca.remediation.policy.changes import Policies
from rca.remediation.policy.experiments import Experiments
from rca.remediation.policy.governance import Governance
from rca.remediation.policy.risk import RiskFitter
from rca.remediation.records import Clock, Ticket
from rca.remediation.workflows.definitions import watch_workflows
from rca.remediation.workflows.engine import WorkflowEngine
from rca.remediation.workflows.runs import Runs
from rca.runtime.correcting import Corrector
from rca.runtime.digests import DigestWriter
from rca.runtime.erasing import Eraser
from rca.runtime.folder import DataFolder
from rca.runtime.intake import Intake
from rca.runtime.status import Status, StoredCounts
from rca.runtime.stores import open_stores
from rca.settings import Settings
from rca.storage.rollups.building import RollupBuilder
from rca.storage.selection import Selection
from rca.storage.state import dirty, feedback
from rca.storage.state.corrections import KeptLessons
from rca.storage.state.marks import load_marks
from rca.suspicions.asking import ModelJudge
from rca.training.production.examples import KeptExamples
from rca.training.production.settings import TrainingSettings
from rca.verdicts.judge import Judge

log = logging.getLogger(__name__)

_RELOAD_SECONDS = 1.0
_UPKEEP_SECONDS = 10.0
_RETENTION_SECONDS = 3600.0
_ROLLUP_SECONDS = 1.0


class Service:
    """Opening takes the data folder and migrates the stores; `start` sets the background work going."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        TrainingSettings.parse(settings.training).load_task_trees()
        self._wake, self._stopping = threading.Event(), threading.Event()
        self._next_reload = 0.0
        with ExitStack() as closing:
            self._folder = closing.enter_context(DataFolder(settings.data))
            self._folder.keep_ballast()
            self._folder.scratch.mkdir()
            # Inserts pass through temporary files, which must be as private as the rest.
            closing.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = str(self._folder.scratch)

            self._stores = open_stores(settings, closing)
            self.engine, self.state = self._stores.engine, self._stores.state
            self.aside = SetAside(settings.data / "set-aside")
            self.contracts = ContractRegistry(self.state)
            self.corrector = Corrector(self.engine, self.state, self.contracts, self._wake.set)
            self._lessons = KeptLessons(self.state)
            self.problems = Problems(self.engine, self.contracts, self.state, settings.prices)
            closing.callback(self.problems.fixes.close)
            self.judge = Judge(self.engine, settings.rules)
            # Only one process can open an embedded store, so a restored copy has no other owner to wait for.
            identity = "embedded" if self.engine.embedded else self._folder.identity()
            self.leases = Leases(self.state, identity)
            self._wire_remediation(partial(datetime.now, UTC), self.leases.leading)
            place_findings(self._database, self.engine, self.detection.replay)
            self.intake = Intake(
                settings, self._stores, identity, self.aside, self._wake.set, self.leases.leading, closing
            )
            self._rule_sweeps = RuleSweeps(self.state, f"{rca.__version__} {sorted(settings.dimensions)}")
            writer = RowWriter(
                self.engine, self.state, self.judge, self.leases, self.aside, self._stores.shards, self._current_context
            )
            self.worker = Worker(self.intake.sources, writer, Processes(settings.processes), self._wake)
            self.model_judge = ModelJudge(settings, self.engine, self.state, self.worker.writing, self._stopping)
            self._counts = StoredCounts(self.engine)
            self.call_counter = CallCounter(self.engine, self.state, self.leases.leading)
            self.examples = KeptExamples(
                self.engine, self.state, lambda: self.worker.writes if self.engine.embedded else None
            )
            self.rollups = RollupBuilder(self.engine, self._stores.shards)
            caches = (self._detectors.forget, self.examples.forget, self.problems.forget)
            self.eraser = Eraser(
                self._stores,
                self._database,
                self.intake,
                self.worker,
                self.detection,
                self.rollups,
                settings.data / "inbox",
                self.aside.folder,
                self._folder.scratch,
                caches,
            )
            self._closing = closing.pop_all()

    def _wire_remediation(self, clock: Clock, leading: Callable[[], bool]) -> None:
        engine, settings = self.engine, self.settings
        self._database = database = Database(self.state, clock)
        destinations = read_destinations(settings.destinations)
        self.digest_writer = DigestWriter(engine, self.problems, destinations, settings.public_url)
        self.digests = Digests(database, destinations, self.digest_writer.write)
        self.workflows = watch_workflows(settings.rules, destinations)
        self.runs = Runs(database, self.workflows, destinations)
        self.workflow_engine = WorkflowEngine(database, self.runs, destinations, settings.public_url, leading)
        self.findings = Findings(database, self.runs)
        self.tickets = Tickets(database, self.findings)
        self.experiments = Experiments(engine, database, self.findings)
        self.policy = Policies(database, self.experiments.take_back)
        self.governance = Governance(engine, database, self.findings)
        self._detectors = detectors = Detectors(engine, self.contracts, settings.rules, partial(load_marks, self.state))
        self.detection = DetectorRunner(
            detectors,
            clock,
            self.findings,
            self.experiments,
            self.governance,
            RiskFitter(engine, database),
            self.workflows,
            self.workflow_engine.wake,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def start(self) -> None:
        if "worker" in self.settings.roles:
            self._run(self.leases.start, self.leases.stop)
            self._run(self.workflow_engine.start, self.workflow_engine.stop)
            if self.settings.schedule:
                from rca.runtime.schedule import Schedule

                schedule = Schedule(self.detection, self.leases.leading, self.digests.send_due)
                self._run(schedule.start, schedule.stop)
                if self.settings.judge_url:
                    # Nothing waits for this thread, since a model may take minutes to reply.
                    threading.Thread(
                        target=self.model_judge.keep_asking, args=[self.leases.leading], daemon=True
                    ).start()
        self._reload()
        self._run(self.worker.start, self.worker.stop)
        upkeep = threading.Thread(target=self._keep_up, name="upkeep", daemon=True)
        self._run(upkeep.start, upkeep.join)
        self._closing.callback(self._stopping.set)

    def accept(self, payload: Payload) -> Future[None]:
        """The future is done once the payload is durable."""
        return self.intake.append(payload)

    def ticket_fix(self, problem_id: str, calls: Selection, actor: str = "api") -> Ticket:
        """Makes a ticket of a problem's fix, which is tested again first."""
        problem = self.problems.one(problem_id, calls)
        self.problems.fixes.add_to([problem], self.problems.showing(problem_id, calls), fresh=True)
        ticket = self.tickets.request(proposed_fix.report_of(problem), actor)
        self.workflow_engine.wake()
        return ticket

    def add_note(self, note: Feedback) -> None:
        feedback.add_note(self.state, note)
        self._wake.set()

    def backlog(self) -> int:
        self.worker.hurry()
        # The stages are counted in the order that work flows, so that work moving on meanwhile is not missed.
        return self.intake.backlog() + dirty.count_dirty(self.state) + len(self.runs.due())

    def failing(self) -> dict[str, str]:
        """Why each failing part of this process fails, by the part's name."""
        return self.intake.problems | self.worker.problems

    def status(self, wait: bool = True) -> Status:
        """Without `wait`, a large store's totals are those that the upkeep last counted."""
        backlog = self.backlog()
        spans, calls = self._count(settled=not backlog) if wait or not self._counts.are_many else self._counts.last
        problems = [*self.judge.problems, *self.contracts.problems, *self.workflows.problems]
        problems += [*self.model_judge.problems, *self.digests.problems]
        return Status(
            spans,
            calls,
            backlog,
            lag_seconds=round(self.worker.lag_seconds, 1) if backlog else 0.0,
            set_aside=self.aside.count(),
            problems=[*problems, *self.failing().values(), *self._counts.problems()],
        )

    def _count(self, settled: bool) -> tuple[int, int]:
        return self._counts.read(settled, self.worker.writes if self.engine.embedded else None)

    def _run(self, start: Callable[[], None], stop: Callable[[], None]) -> None:
        start()
        self._closing.callback(stop)

    def _current_context(self) -> DerivingOptions:
        if time.monotonic() >= self._next_reload:
            self._reload()
        return DerivingOptions(
            self.contracts.book(),
            tuple(self.settings.dimensions),
            self.settings.max_spans_per_trace,
            self._lessons.read(),
        )

    def _reload(self) -> None:
        self._next_reload = time.monotonic() + _RELOAD_SECONDS
        self.judge.reload()
        if "worker" in self.settings.roles:
            self._rule_sweeps.use(self.judge)
        if self.settings.rules:
            self.contracts.load_folder(self.settings.rules / "contracts")

    def _keep_up(self) -> None:
        next_expiry, days = 0.0, self.settings.retention_days
        is_cold = self.settings.schedule and "api" in self.settings.roles
        while not self._stopping.is_set():
            try:
                self._folder.keep_ballast()
                if is_cold:
                    # These read every stored day, which the first visitor should not have to wait for.
                    is_cold = False
                    self.problems.history()
                    self._count(settled=False)
                elif self._counts.are_many:
                    self._count(settled=False)
                if days and self.leases.leading() and time.monotonic() >= next_expiry:
                    self.eraser.expire(datetime.now(UTC) - timedelta(days=days))
                    next_expiry = time.monotonic() + _RETENTION_SECONDS
                if self.leases.leading():
                    self.rollups.catch_up(_ROLLUP_SECONDS)
            except Exception:
                log.exception("Upkeep failed and will be tried again")
            self._stopping.wait(_UPKEEP_SECONDS)
