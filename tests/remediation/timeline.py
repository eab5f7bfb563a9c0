"""Remediation on a clock that the test moves, with reports made by the test in place of a detector."""

from datetime import UTC, datetime, timedelta

from rca.contracts.registry import ContractRegistry
from rca.model.findings import Report
from rca.queries.priorities.problems import Problems
from rca.remediation import erasure
from rca.runtime.service import Service
from rca.settings import Settings
from rca.storage.state.database import drop_old_pages
from tests.detectors.samples import sample_evidence

START = datetime(2026, 3, 2, 12, tzinfo=UTC)
HOSTILE = (
    '@octocat <!channel> <@U123> <at user_id="all">x</at> #1 [pay](https://evil.example.com) '
    "<b>bold</b> *bold* www.evil.com\n```\n@octocat #1\r\nBcc: spy"
)


def report(now, subject="search", detector="failure_spike", summary="It fails.", suggestion=None, **evidence):
    return Report(
        detector=detector,
        fingerprint=f"{detector}:{subject}",
        subject=subject,
        title=f"{subject} is in trouble",
        summary=summary,
        first_seen=now - timedelta(minutes=5),
        last_seen=now,
        evidence=sample_evidence(detector, subject, **evidence),
        suggestion=suggestion,
    )


class Timeline(Service):
    """The service's own wiring of remediation, on stores that the test owns."""

    def __init__(self, engine, state, folder, destinations=None, workflows=None, now=START):
        self.now = now
        self.leading = True
        self.contracts = ContractRegistry(state)
        if workflows is not None:
            (folder / "workflows.yaml").write_text(workflows)
        self.engine, self.state = engine, state
        self.settings = Settings(rules=folder, destinations=destinations or {})
        self.problems = Problems(engine, self.contracts, state, {})
        self._wire_remediation(lambda: self.now, lambda: self.leading)

    def erase_user(self, user_id, trace_ids=()):
        erasure.mask_user(self._database, user_id)
        erasure.drop_quotes(self._database, lambda cited: cited - set(trace_ids))
        drop_old_pages(self.state)

    def run_due_steps(self):
        """Dispatches as the engine's own loop does, and waits for the steps instead of for the next poll."""
        while started := self.workflow_engine.dispatch():
            for thread in started:
                thread.join()

    def wait(self, **duration):
        self.now += timedelta(**duration)
        self.run_due_steps()

    def fire(self, **described):
        (finding,) = self.findings.observe(self.now, [report(self.now, **described)], [])
        self.run_due_steps()
        return finding

    def recover(self, subject="search", detector="failure_spike"):
        self.findings.observe(self.now, [], [f"{detector}:{subject}"])
        self.run_due_steps()

    def detect(self):
        run = self.detection.run(self.now)
        assert run.problems == []
        self.run_due_steps()
        return run.items

    def run_of(self, workflow):
        return next(run for run in self.runs.items() if run.workflow == workflow)
