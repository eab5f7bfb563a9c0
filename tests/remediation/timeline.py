"""Remediation on a clock that the test moves, told of findings directly."""

from datetime import UTC, datetime, timedelta

from rca.contracts.registry import ContractRegistry
from rca.model.findings import Report
from rca.remediation.facade import Remediation
from rca.settings import Settings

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
        evidence=evidence,
        suggestion=suggestion,
    )


class Timeline:
    def __init__(self, engine, state, folder, destinations=None, workflows=None, now=START):
        self.now = now
        self.recomputed = []
        self.contracts = ContractRegistry(state)
        if workflows is not None:
            (folder / "workflows.yaml").write_text(workflows)
        settings = Settings(data=folder, rules=folder, destinations=destinations or {})
        self.remediation = Remediation(
            engine, state, self.contracts, settings, lambda *call: self.recomputed.append(call), lambda: self.now
        )

    def __getattr__(self, name):
        return getattr(self.remediation, name)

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
        run = self.run_detectors(self.now)
        assert run.problems == []
        self.run_due_steps()
        return run.items

    def run_of(self, workflow):
        return next(run for run in self.runs.items() if run.workflow == workflow)
