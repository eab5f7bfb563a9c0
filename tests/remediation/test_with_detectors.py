"""From stored calls, through the real detectors, to tickets and the governance board."""

import json
from datetime import timedelta
from functools import partial

import pytest

from rca.contracts.shapes import shape_of
from rca.model.errors import NotFound
from rca.model.rows import CallRow, DecisionRow, DefinitionRow
from rca.runtime.schedule import Schedule
from rca.storage.state.dirty import sweeps
from tests.remediation.timeline import START

SCHEMA = {"type": "object", "properties": {"temp": {"type": "number", "description": "Celsius"}}, "required": ["temp"]}


def nanoseconds(time):
    return int(time.timestamp()) * 10**9


def responses(end, count, **result):
    times = (nanoseconds(end - timedelta(seconds=count - n)) for n in range(count))
    shown = {"result": json.dumps(result), "result_shape": shape_of(result), "outcome": "ok"}
    return [CallRow(f"{time:032x}", "c", time, "weather", **shown) for time in times]


def decisions(start, end, fired=("busy",)):
    times = range(nanoseconds(start), nanoseconds(end), 1800 * 10**9)
    rules = {"rules_evaluated": ["busy", "winter"], "rules_fired": list(fired)}
    return [DecisionRow(f"{time:032x}", "d", time, candidates=["a"], **rules) for time in times]


@pytest.fixture
def drifted(begin, store_rows):
    t = begin()
    t.contracts.put("weather", {"output_schema": SCHEMA}, START - timedelta(days=1))
    store_rows(responses(START - timedelta(minutes=10), 150, temp=3) + responses(START, 12, temp=3, wind=9))
    return t


@pytest.fixture
def dormant(begin, store_rows):
    t = begin()
    store_rows(decisions(START - timedelta(days=9), START + timedelta(days=20)))
    assert [(finding.detector, finding.subject) for finding in t.detect()] == [("dormant_rule", "winter")]
    return t


def status(t, name="winter"):
    t.detect()
    return t.governance.get(name).status


def test_accepting_a_schema_ticket_updates_the_contract_and_resolves_the_finding(drifted, store_rows):
    t = drifted
    (finding,) = t.detect()
    ticket = t.tickets.get(t.tickets.items()[0].id)
    assert (ticket.kind, len(ticket.samples), ticket.breaking) == ("schema_update_suggestion", 100, False)
    assert "/wind: added" in ticket.body
    assert t.tickets.accept(ticket.id).state == t.tickets.accept(ticket.id).state == "accepted"
    assert json.loads(t.contracts.book().at("weather", nanoseconds(t.now)).output_schema) == ticket.proposed_schema
    with t.state.connect() as connection:
        newest = connection.execute(sweeps.select().order_by(sweeps.c.id.desc())).first()
    assert (newest.tool, newest.since_ns) == ("weather", nanoseconds(ticket.first_seen))
    t.wait(minutes=1)
    store_rows(responses(t.now, 20, temp=3, wind=9))
    assert t.detect() == []
    assert t.findings.get(finding.id).state == "resolved"
    t.wait(minutes=1)
    store_rows(responses(t.now, 20, temp=3, wind=9, rain=True))
    t.detect()
    again, earlier = t.tickets.items()
    assert (again.state, earlier.id, earlier.state) == ("open", ticket.id, "accepted")
    assert "rain" in t.tickets.get(again.id).proposed_schema["properties"]


def test_a_first_accepted_schema_does_not_reach_back_before_the_change(begin, store_rows):
    t = begin()
    store_rows(responses(START - timedelta(days=1), 300, temp=3) + responses(START, 12, temp=3, wind=9))
    t.detect()
    ticket = t.tickets.accept(t.tickets.items()[0].id)
    book = t.contracts.book()
    assert "wind" in book.at("weather", nanoseconds(ticket.first_seen)).output_schema
    assert book.at("weather", nanoseconds(START - timedelta(days=1))).output_schema == ""
    assert t.detect() == []


def test_erasure_keeps_the_samples_of_other_users(drifted):
    t = drifted
    t.detect()
    (ticket,) = t.tickets.items()
    t.erase_user("somebody")
    assert len(t.tickets.get(ticket.id).samples) == 100


def traffic(bad, hours=6):
    """A call every 10 s. Those of the last 20 minutes come from a new version, and have the fields in `bad`."""
    for ago in range(0, hours * 3600, 10):
        late = ago < 1200
        fields = {"outcome": "ok", "duration_ms": 100.0 + ago % 70, "user_id": f"u{ago % 370}"} | (bad if late else {})
        dimensions = json.dumps({"service.version": "2.0" if late else "1.9"})
        yield CallRow(f"{ago:032x}", "c", nanoseconds(START) - ago * 10**9, "pay", dimensions=dimensions, **fields)


def skewed_choices():
    for ago in range(3 * 288):
        tool, outcome = ("lookup", "ok") if ago % 40 == 0 else ("search", "failed" if ago % 2 else "ok")
        time = nanoseconds(START) - (ago * 300 + 1) * 10**9
        yield CallRow(f"{ago:032x}", "c", time, tool, candidates=["search", "lookup"], outcome=outcome)


def changed_definitions():
    for hours, required in ((5, []), (1, ["unit"])):
        schema = json.dumps({"type": "object", "properties": {"unit": {"type": "string"}}, "required": required})
        yield DefinitionRow(f"offer{hours}", "weather", nanoseconds(START - timedelta(hours=hours)), "", schema)


@pytest.mark.parametrize(
    ("rows", "kind", "said"),
    [
        (
            partial(traffic, {"outcome": "failed", "layer": "external", "fault_type": "unavailable"}),
            "incident",
            "service.version 2.0 (was 1.9)",
        ),
        (partial(traffic, {"duration_ms": 4000.0}), "incident", "95th percentile"),
        (skewed_choices, "preference_review", "Rivals: lookup"),
        (changed_definitions, "definition_change", "(breaking)"),
    ],
)
def test_each_detectors_evidence_reaches_its_ticket_and_notice(begin, store_rows, hook, rows, kind, said):
    t = begin(hook.settings)
    store_rows(list(rows()))
    t.detect()
    (ticket,) = t.tickets.items(kind=kind)
    assert said in t.tickets.get(ticket.id).body
    assert said in hook.requests[-1].json["data"]["body"]
    assert {run.state for run in t.runs.items()} == {"done"}


def test_a_preview_stores_nothing(drifted):
    assert [finding.subject for finding in drifted.detection.run(START, apply=False).items] == ["weather"]
    assert (drifted.findings.items(), len(drifted.runs.due())) == ([], 0)


def test_only_the_lease_holder_runs_the_schedule(drifted):
    Schedule(drifted.detection, lambda: False).run("schema_drift")
    assert drifted.findings.items() == []
    Schedule(drifted.detection, lambda: True).run("schema_drift")
    assert len(drifted.findings.items()) == 1


def test_the_board_puts_dormant_rules_first_with_their_counts(dormant):
    dormant.governance.register("planned", owner="routing team")
    board = dormant.governance.board()
    assert [(rule.name, rule.status, rule.evaluations, rule.firings) for rule in board] == [
        ("winter", "suspected_dormant", 433, 0),
        ("busy", "active", 433, 433),
        ("planned", "unseen", 0, 0),
    ]
    assert (board[0].last_fired, board[1].last_fired) == (None, START)
    with pytest.raises(NotFound):
        dormant.governance.decide("unheard-of", "kept")


def test_a_snoozed_rule_comes_back(dormant):
    t = dormant
    t.governance.decide("winter", "snoozed", until=t.now + timedelta(days=2))
    t.wait(days=1)
    assert (status(t), t.tickets.items()[0].state) == ("snoozed", "closed")
    t.wait(days=1)
    assert (status(t), t.tickets.items()[0].state) == ("suspected_dormant", "open")


def test_a_kept_rule_is_left_alone_until_it_fires_and_goes_quiet_again(dormant, store_rows):
    t = dormant
    t.governance.decide("winter", "kept", "seasonal")
    t.wait(days=8)
    assert status(t) == "kept"
    store_rows(decisions(t.now + timedelta(minutes=1), t.now + timedelta(minutes=2), fired=["winter"]))
    t.wait(days=1)
    assert status(t) == "active"
    t.wait(days=7)
    assert status(t) == "suspected_dormant"


def test_a_retired_rule_is_never_reported_and_a_registered_one_is_once_it_is_old_enough(dormant):
    t = dormant
    t.governance.decide("winter", "retired")
    t.governance.register("planned")
    t.wait(days=6)
    assert status(t, "planned") == "unseen"
    t.wait(days=2)
    assert (status(t), status(t, "planned")) == ("retired", "suspected_dormant")


@pytest.mark.parametrize("way", ["close", "wont_fix", "resolve"])
def test_being_done_with_a_rules_ticket_keeps_the_rule(dormant, way):
    t = dormant
    (ticket,) = t.tickets.items()
    if way == "resolve":
        t.findings.resolve(ticket.finding_id)
    else:
        t.tickets.close(ticket.id, wont_fix=way == "wont_fix")
    t.wait(days=1)
    assert (status(t), t.findings.get(ticket.finding_id).state) == ("kept", "resolved")
    t.tickets.reopen(ticket.id)
    assert (status(t), t.tickets.get(ticket.id).state) == ("suspected_dormant", "open")


@pytest.mark.parametrize("ruling", ["kept", "snoozed", "retired"])
def test_reopening_a_rules_ticket_takes_the_decision_back(dormant, ruling):
    t = dormant
    (ticket,) = t.tickets.items()
    t.governance.decide("winter", ruling, until=t.now + timedelta(days=9) if ruling == "snoozed" else None)
    t.tickets.reopen(ticket.id)
    t.wait(days=1)
    assert [finding.id for finding in t.detect()] == [ticket.finding_id]
    t.tickets.close(ticket.id)
    assert status(t) == "kept"
