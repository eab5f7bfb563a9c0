from datetime import timedelta

import pytest

from rca.model.errors import BadInput, Conflict, NotFound
from rca.model.findings import SchemaSuggestion
from rca.model.spans import MASK
from rca.remediation.tables import findings
from tests.remediation.timeline import START, report


def test_one_finding_and_one_ticket_through_a_whole_life(begin, hook):
    t = begin(hook.settings)
    first = t.fire(failures=10)
    t.wait(hours=1)
    assert t.fire(failures=500).id == first.id
    assert hook.events() == ["opened"]
    t.fire(tools=["search", "fetch"])
    t.recover()
    assert [ticket.state for ticket in t.tickets.items()] == ["closed"]
    t.wait(hours=1)
    assert t.fire().episode == 2
    assert [ticket.state for ticket in t.tickets.items()] == ["open"]
    assert hook.events() == ["opened", "updated", "resolved", "reopened"]
    assert len({request.headers["webhook-id"] for request in hook.requests}) == 4
    actions = [event.action for event in t.findings.history(first.id) if event.actor == "detectors"]
    assert actions == ["opened", "updated", "resolved", "reopened"]


def test_updates_are_spaced_out_and_stop_once_acknowledged(begin, hook):
    t = begin(hook.settings)
    finding = t.fire()
    t.wait(minutes=14)
    t.fire(tools=["a"])
    assert hook.events() == ["opened"]
    t.wait(minutes=1)
    t.fire(tools=["a"])
    t.findings.acknowledge(finding.id)
    t.wait(hours=1)
    assert t.fire(tools=["a", "b"]).state == "acknowledged"
    t.recover()
    assert hook.events() == ["opened", "updated", "resolved"]
    with pytest.raises(Conflict):
        t.findings.acknowledge(finding.id)


def test_an_older_run_neither_resolves_nor_reopens(begin):
    t = begin()
    finding = t.fire()
    t.findings.observe(START - timedelta(seconds=1), [], ["failure_spike:search"])
    assert t.findings.get(finding.id).state == "open"
    assert t.findings.unresolved("failure_spike", START - timedelta(seconds=1)) == []
    t.wait(hours=1)
    t.recover()
    between = START + timedelta(minutes=10)
    t.findings.observe(between, [report(between)], [])
    assert t.findings.get(finding.id).state == "resolved"


def test_only_new_evidence_reopens_what_a_person_resolved(begin):
    t = begin()
    finding = t.fire()
    t.findings.resolve(finding.id, "restarted it")
    t.wait(minutes=1)
    assert t.findings.observe(t.now, [report(START)], [])[0].resolution == "restarted it"
    assert t.fire().state == "open"


def test_a_run_that_began_before_a_person_resolved_does_not_reopen(begin):
    t = begin()
    t.findings.resolve(t.fire().id)
    t.wait(seconds=1)
    assert t.findings.observe(t.now, [report(t.now)], [], {"failure_spike:search"})[0].state == "resolved"


@pytest.mark.parametrize(("recovers", "sent"), [(False, ["opened"]), (True, [])])
def test_a_silence_mutes_delivery_only_and_expires(begin, hook, recovers, sent):
    t = begin(hook.settings)
    (finding,) = t.findings.observe(t.now, [report(t.now)], [])
    t.findings.silence(finding.id, t.now + timedelta(hours=1))
    t.wait(minutes=59)
    assert (hook.events(), len(t.tickets.items()), len(t.runs.due())) == ([], 1, 0)
    if recovers:
        t.recover()
    t.wait(minutes=1)
    assert hook.events() == sent
    assert t.findings.get(finding.id).silenced_until is None


def test_lifting_a_silence_delivers_what_it_held(begin, hook):
    t = begin(hook.settings)
    finding = t.fire()
    t.findings.silence(finding.id, t.now + timedelta(days=1))
    t.recover()
    assert hook.events() == ["opened"]
    t.findings.silence(finding.id, None)
    t.run_due_steps()
    assert hook.events() == ["opened", "resolved"]
    with pytest.raises(BadInput):
        t.findings.silence(finding.id, t.now)
    with pytest.raises(NotFound):
        t.findings.silence("nothing", None)


def test_a_ticket_closed_as_wont_fix_stays_closed_on_a_relapse(begin):
    t = begin()
    finding = t.fire()
    (ticket,) = t.tickets.items()
    t.tickets.close(ticket.id, wont_fix=True)
    assert t.findings.get(finding.id).state == "acknowledged"
    t.recover()
    t.wait(hours=1)
    assert t.fire().state == "open"
    assert [ticket.state for ticket in t.tickets.items()] == ["wont_fix"]
    assert t.tickets.reopen(ticket.id).state == "open"
    with pytest.raises(Conflict, match="proposes no schema"):
        t.tickets.accept(ticket.id)
    t.tickets.close(ticket.id)
    assert t.findings.get(finding.id).state == "resolved"


def test_personal_data_is_masked_in_tickets_and_notices(begin, hook):
    t = begin(hook.settings)
    cohort = {"where": {"user.id": "ann@example.com"}, "calls": 9, "failures": 9}
    t.fire(summary="It fails for ann@example.com.", cohorts=[cohort])
    assert "user.id=[masked]: 9 of 9 calls" in t.tickets.get(t.tickets.items()[0].id).body
    assert b"ann@" not in hook.requests[0].body


def test_erasing_a_user_leaves_nothing_of_them(begin, state):
    t = begin(
        workflows="workflows: {w: {detectors: [failure_spike], subjects: [search], steps: [{do: fallback, use: b}]}}"
    )
    cohorts = [{"where": {"user.id": user}, "calls": 9, "failures": 9} for user in ("u-17", "u-170")]
    t.fire(summary="It fails for u-17 and u-170.", cohorts=cohorts, failures=18)
    t.fire(detector="schema_drift", suggestion=SchemaSuggestion([{"said": "my own words"}], {}, [], {}))
    version = t.policy.current().version
    t.erase_user("u-17")
    with state.connect() as connection:
        kept = "\n".join(connection.connection.driver_connection.iterdump())
    assert "u-170" in kept
    assert "u-17" not in kept.replace("u-170", "")
    assert "my own words" not in kept
    assert [fallback.where for fallback in t.policy.current().fallbacks] == [{"user.id": "u-170"}]
    assert t.policy.current().version > version


def test_erasing_a_numeric_user_leaves_other_numbers_alone(begin, state):
    t = begin()
    text = "42 of 1,042 calls (0.42) failed for user 420 and user {0}; 用户 {0} 的调用"
    t.fire(summary=text.format(42), cohorts=[{"where": {"user.id": "42"}, "calls": 42, "failures": 9}])
    t.erase_user("42")
    with state.connect() as connection:
        found = connection.execute(findings.select()).one()
    assert found.summary == text.format(MASK)
    assert [(it["where"], it["calls"]) for it in found.evidence["cohorts"]] == [({"user.id": MASK}, 42)]


def test_an_erased_user_is_in_no_file_of_the_database(begin, tmp_path):
    t = begin()
    t.fire(summary="It fails for user-9247. " * 2000)
    t.erase_user("user-9247")
    assert not [file for file in tmp_path.glob("state.db*") if b"user-9247" in file.read_bytes()]
