"""What must hold when the current code takes over a release's data, whichever storage holds it.

The checks of one release share a service, which is slow to start. Each can also be run alone.
"""

import re
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

import pytest

from tests.running import RunningService, running_service, wait_for
from tests.upgrade.deployment import Webhooks, get, post, run_detectors, running_webhooks, service_options


@dataclass
class Upgrade:
    service: RunningService
    webhooks: Webhooks
    recording: dict

    def take_over(self):
        """Lets the service finish what the release left undone, and keeps what it then says."""
        self.retrying = self.recorded_run("tell_owner")
        wait_for(lambda: self.run(self.retrying)["state"] == "done", f"the retry (see {self.service.log})")
        self.first_status = self.service.settle()
        self.first_answers = self.answers()
        self.first_webhooks = list(self.webhooks.received)

    def answers(self):
        return {path: get(self.service, path) for path in self.recording["answers"]}

    def recorded(self, path):
        return self.recording["answers"][path]["items"]

    def recorded_run(self, workflow):
        (run,) = (run for run in self.recorded("/workflow-runs") if run["workflow"] == workflow)
        return run

    def run(self, recorded):
        (run,) = (run for run in get(self.service, "/workflow-runs")["items"] if run["id"] == recorded["id"])
        return run

    def filed(self):
        """Everything that a detector can bring about, without the evidence, which it may refresh."""

        def listed(path, *fields):
            return sorted(tuple(item[field] for field in fields) for item in get(self.service, path)["items"])

        return {
            "findings": listed("/findings", "id", "subject", "state", "episode"),
            "tickets": listed("/tickets", "id", "subject", "state"),
            "runs": listed("/workflow-runs", "id", "workflow", "event", "state"),
            "policy changes": listed("/policy/changes", "id", "state"),
            "experiments": listed("/experiments", "id", "state"),
            "audit": listed("/audit", "time", "finding_id", "action"),
            "webhooks": list(self.webhooks.received),
        }

    def news_since(self, count):
        return [(sent["to"], sent["type"], sent["finding_id"]) for sent in self.webhooks.received[count:]]


@contextmanager
def upgraded(release, recording, data, env=None):
    assert any((data / "inbox").iterdir()), "The release left nothing in its inbox."
    with (
        running_webhooks() as webhooks,
        running_service(data, **service_options(release, webhooks, env or {})) as service,
    ):
        upgrade = Upgrade(service, webhooks, recording)
        upgrade.take_over()
        yield upgrade


def differences(recorded, current, place):
    """Where `current` no longer says what was recorded. An object may have gained fields."""
    if isinstance(recorded, dict) and isinstance(current, dict):
        for key, value in recorded.items():
            if key in current:
                yield from differences(value, current[key], f"{place}.{key}")
            else:
                yield f"{place}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(current, list):
        if len(recorded) != len(current):
            yield f"{place} had {len(recorded)} items and has {len(current)}"
        else:
            for number, (before, after) in enumerate(zip(recorded, current, strict=True)):
                yield from differences(before, after, f"{place}[{number}]")
    elif place.endswith(".error_template") and recorded and current:
        # Where the release had a placeholder, a template may now keep a quoted name from the tool's code.
        if not re.fullmatch(re.escape(recorded).replace("<value>", r"(<value>|'\w+')"), current):
            yield f"{place} was {recorded!r:.300} and is {current!r:.300}"
    # The last digits of a sum depend on the order in which the engine reads its parts.
    elif current != (pytest.approx(recorded, rel=1e-9) if isinstance(recorded, float) else recorded):
        yield f"{place} was {recorded!r:.300} and is {current!r:.300}"


def assert_still_answered(recorded, current):
    found = [line for path, answer in recorded.items() for line in differences(answer, current[path], path)]
    assert not found, "\n".join([f"{len(found)} differences:", *found[:40]])


class UpgradeChecks:
    """A test class inherits these, and its module provides the fixture `upgrade`."""

    def test_everything_recorded_is_still_answered(self, upgrade):
        recorded, current, retrying = dict(upgrade.recording["answers"]), dict(upgrade.first_answers), upgrade.retrying
        # The retry has gone ahead since. It changes its own run, and adds to the end of the audit trail.
        for answers in (recorded, current):
            runs = answers["/workflow-runs"]["items"]
            answers["/workflow-runs"] = [run for run in runs if run["id"] != retrying["id"]]
        events, known = current["/audit"]["items"], len(upgrade.recorded("/audit"))
        current["/audit"] = {"items": events[:known]}

        assert_still_answered(recorded, current)
        assert {event["finding_id"] for event in events[known:]} == {retrying["finding_id"]}

    def test_the_inbox_is_drained_and_counted(self, upgrade):
        before, undrained = upgrade.recording["status"], upgrade.recording["undrained"]
        expected = {
            "spans": before["spans"] + sum(trace["spans"] for trace in undrained.values()),
            "calls": before["calls"] + sum(len(trace["calls"]) for trace in undrained.values()),
            "set_aside": 0,
            "problems": [],
        }
        assert {name: upgrade.first_status[name] for name in expected} == expected
        for trace_id, sent in undrained.items():
            trace = get(upgrade.service, f"/traces/{trace_id}")
            assert len(trace["spans"]) == sent["spans"]
            assert [{"tool": call["tool"], "outcome": call["outcome"]} for call in trace["calls"]] == sent["calls"]

    def test_traces_computed_again_from_what_was_stored_keep_their_verdicts(self, upgrade):
        traces = {path: answer for path, answer in upgrade.recording["answers"].items() if path.startswith("/traces/")}

        # Feedback that says nothing still has its trace computed again, from its spans, contracts and earlier notes.
        for trace in traces.values():
            post(upgrade.service, "/feedback", {"trace_id": trace["trace_id"]})
        status = upgrade.service.settle()

        assert_still_answered(traces, {path: get(upgrade.service, path) for path in traces})
        assert (status["spans"], status["calls"]) == (upgrade.first_status["spans"], upgrade.first_status["calls"])

    def test_the_delivery_being_retried_arrives_once_and_no_other_is_repeated(self, upgrade):
        (refused,) = (sent for sent in upgrade.recording["webhooks"] if sent["to"] == "flaky")
        # The id is the same as that of the refused try, since a receiver tells repeats by it.
        assert upgrade.first_webhooks == [refused]
        assert [sent for sent in upgrade.webhooks.received if sent["to"] == "flaky"] == [refused]
        assert [step["state"] for step in upgrade.run(upgrade.retrying)["steps"]] == ["done"]

    # After 15 minutes, a finding that seems to have changed its extent is announced again.
    @pytest.mark.parametrize("minutes_later", [0, 16])
    def test_the_detectors_file_nothing_twice(self, upgrade, minutes_later):
        before = upgrade.filed()
        now = datetime.fromisoformat(upgrade.recording["now"]) + timedelta(minutes=minutes_later)

        reported = run_detectors(upgrade.service, now)

        assert upgrade.filed() == before
        # Detectors that saw nothing at all would also file nothing.
        unresolved = {finding_id for finding_id, _, state, _ in before["findings"] if state != "resolved"}
        assert unresolved <= {finding["id"] for finding in reported}

    def test_the_waiting_run_can_be_approved_and_finishes_once(self, upgrade):
        waiting, count = upgrade.recorded_run("escalate"), len(upgrade.webhooks.received)
        assert upgrade.run(waiting)["state"] == "awaiting_approval"

        post(upgrade.service, f"/workflow-runs/{waiting['id']}/approve")
        wait_for(lambda: upgrade.run(waiting)["state"] == "done", "the approved run")
        again = upgrade.service.http.post(f"/api/v1/workflow-runs/{waiting['id']}/approve")
        upgrade.service.settle()

        assert again.status_code == 409
        assert upgrade.news_since(count) == [("pager", "finding.opened", waiting["finding_id"])]
        assert [(step["state"], step["attempts"]) for step in upgrade.run(waiting)["steps"]] == [("done", 1)] * 2

    def test_the_failed_run_can_be_retried(self, upgrade):
        failed, count = upgrade.recorded_run("archive"), len(upgrade.webhooks.received)

        post(upgrade.service, f"/workflow-runs/{failed['id']}/retry")
        wait_for(lambda: upgrade.run(failed)["state"] == "done", "the retried run")
        upgrade.service.settle()

        assert upgrade.news_since(count) == [("gone", "finding.opened", failed["finding_id"])]

    def test_what_a_silence_held_back_is_delivered_once_when_it_is_lifted(self, upgrade):
        (silenced,) = (finding for finding in upgrade.recorded("/findings") if finding["silenced_until"])
        count = len(upgrade.webhooks.received)

        post(upgrade.service, f"/findings/{silenced['id']}/silence", {"until": None})
        wait_for(lambda: upgrade.news_since(count), "the held delivery")
        upgrade.service.settle()

        assert upgrade.news_since(count) == [("chat", "finding.reopened", silenced["id"])]

    def test_a_destination_hears_the_end_of_what_the_release_announced(self, upgrade):
        (finding,) = (finding for finding in upgrade.recorded("/findings") if finding["subject"] == "block-legacy")
        count = len(upgrade.webhooks.received)

        post(upgrade.service, "/routing-rules/block-legacy/retire")
        wait_for(lambda: upgrade.news_since(count), "the end to be announced")
        upgrade.service.settle()

        assert upgrade.news_since(count) == [("chat", "finding.resolved", finding["id"])]

    def test_a_second_start_changes_nothing(self, upgrade):
        service = upgrade.service
        status, answers, filed = service.settle(), upgrade.answers(), upgrade.filed()

        assert service.stop() == 0
        service.start()

        assert service.settle() == status
        assert_still_answered(answers, upgrade.answers())
        run_detectors(service, datetime.fromisoformat(upgrade.recording["now"]) + timedelta(minutes=16))
        assert upgrade.filed() == filed
