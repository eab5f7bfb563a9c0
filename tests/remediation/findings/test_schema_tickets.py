"""Accepting, rejecting and undoing schema tickets, with a second person and a second drift."""

import json
from datetime import timedelta

import pytest
import sqlalchemy as sa
from msgspec.structs import replace

from rca.model.deployment import Deployment
from rca.model.errors import Conflict
from rca.remediation.tables import tickets
from tests.remediation.test_with_detectors import SCHEMA, nanoseconds, responses
from tests.remediation.timeline import START

DAY = timedelta(days=1)


@pytest.fixture
def t(begin, store_rows, hook):
    t = begin(hook.settings)

    def drift(**result):
        """Has the tool answer like this for a while, and returns the newest ticket."""
        t.wait(minutes=1)
        store_rows(responses(t.now, 12, **result))
        t.detect()
        return t.tickets.get(t.tickets.items()[0].id)

    t.drift = drift
    t.schema = lambda time=None: json.loads(
        t.contracts.book().at("weather", nanoseconds(time or t.now)).output_schema or "null"
    )
    store_rows(responses(START - timedelta(minutes=10), 150, temp=3))
    return t


@pytest.fixture
def declared(t):
    t.contracts.put("weather", {"output_schema": SCHEMA}, START - DAY)
    return t


def test_a_decision_applies_only_to_the_version_that_was_read(declared):
    t = declared
    read = t.drift(temp=3, wind=9)
    assert t.drift(temp=4, wind=8).version == read.version
    current = t.drift(wind=9)
    for version in (read.version, None):
        with pytest.raises(Conflict, match="Read it again"):
            t.tickets.accept(read.id, version)
    with pytest.raises(Conflict, match="Read it again"):
        t.tickets.close(read.id, wont_fix=True, version=read.version)
    assert t.schema() == SCHEMA
    assert t.tickets.accept(read.id, current.version).proposed_schema == t.schema()


def test_accepting_without_a_version_works_while_nothing_breaking_has_joined(declared):
    declared.drift(wind=9)
    assert declared.tickets.accept(declared.drift(wind=9, rain=1).id).state == "accepted"


def test_accepting_never_overwrites_a_schema_that_someone_registered_meanwhile(declared):
    t = declared
    ticket, theirs = t.drift(temp=3, wind=9), SCHEMA | {"description": "Theirs"}
    t.contracts.put("weather", {"output_schema": theirs}, t.now)
    with pytest.raises(Conflict, match="has changed since"):
        t.tickets.accept(ticket.id, ticket.version)
    t.tickets.accept(t.drift(temp=3, wind=9).id)
    assert (t.schema()["description"], "wind" in t.schema()["properties"]) == ("Theirs", True)
    earlier = t.schema(ticket.first_seen)
    assert ("description" in earlier, "wind" in earlier["properties"]) == (False, True)


def test_accepting_covers_the_calls_from_before_the_contract_was_registered(t):
    t.contracts.put("weather", {"output_schema": SCHEMA}, START + timedelta(minutes=1))
    ticket = t.tickets.accept(t.drift(temp="3").id)
    assert t.schema(ticket.first_seen) == t.schema() == ticket.proposed_schema
    assert t.schema(START - DAY) == SCHEMA


@pytest.mark.parametrize("original", [SCHEMA, None])
def test_acceptances_are_undone_in_reverse_order(t, original):
    if original:
        t.contracts.put("weather", {"output_schema": original}, START - DAY)
    first = t.tickets.accept(t.drift(temp=3, wind=9).id)
    second = t.tickets.accept(t.drift(wind=9).id)
    assert t.tickets.get(first.id) == first
    with pytest.raises(Conflict, match="later ticket first"):
        t.tickets.reopen(first.id)
    t.tickets.reopen(second.id)
    assert t.schema() == first.proposed_schema
    t.tickets.reopen(first.id)
    assert t.schema() == t.schema(first.first_seen) == original
    again = t.drift(wind=9)
    assert [ticket.id for ticket in t.tickets.items("open")] == [first.id]
    assert t.tickets.accept(again.id, again.version).proposed_schema == t.schema()


def test_another_drift_after_a_rejection_gets_its_own_ticket_and_notice(declared, hook):
    t = declared
    rejected = t.tickets.close(t.drift(temp=3, wind=9).id, wont_fix=True)
    assert (t.drift(temp=3, wind=9), hook.events()) == (rejected, ["opened"])
    second = t.drift(temp="3", wind=9)
    assert (second.state, second.breaking, hook.events()) == ("open", True, ["opened", "reopened"])
    assert t.findings.get(second.finding_id).state == "open"
    assert "wind" not in second.title
    t.tickets.accept(second.id)
    assert t.schema()["properties"] == {"temp": {"type": ["number", "string"], "description": "Celsius"}}
    t.drift(temp="3", wind=9)
    assert [ticket.state for ticket in t.tickets.items()] == ["accepted", "wont_fix"]
    assert (t.tickets.get(rejected.id), hook.events()) == (rejected, ["opened", "reopened"])


def test_a_later_ticket_counts_the_responses_that_a_rejected_change_still_fails(declared):
    t = declared
    t.contracts.put("weather", {"output_schema": SCHEMA | {"required": ["temp", "wind"]}}, START)
    t.tickets.close(t.drift(temp="3", wind=9).id, wont_fix=True)
    second = t.drift(temp="3")
    assert second.still_refused == sum(sample["temp"] == "3" for sample in second.samples) > 0


def test_reopening_the_finding_of_an_accepted_ticket_files_nothing(declared):
    ticket = declared.tickets.accept(declared.drift(temp=3, wind=9).id)
    declared.findings.reopen(ticket.finding_id)
    assert [ticket.state for ticket in declared.tickets.items()] == ["accepted"]


def test_a_proposal_that_an_earlier_release_widened_is_narrowed_when_accepted(declared, state):
    ticket = declared.drift(temp=3, wind=9)
    wide = {"type": "object", "properties": {"temp": {}, "wind": {"type": "integer"}}, "required": []}
    stored = {"samples": [], "proposed_schema": wide, "patch": [], "current_schema": SCHEMA}
    with state.begin() as connection:
        connection.execute(sa.update(tickets).values(suggestion=stored))
    assert declared.tickets.accept(ticket.id).proposed_schema == declared.schema() == ticket.proposed_schema


def test_accepting_changes_the_contract_of_the_tickets_service_alone(begin, store_rows):
    t, shop, other = begin(), Deployment("shop", "production"), Deployment("other", "production")
    t.contracts.put("weather", {"output_schema": SCHEMA, "timeout_ms": 50}, START - DAY)
    t.wait(minutes=1)
    rows = responses(START - timedelta(minutes=10), 150, temp=3) + responses(t.now, 12, temp="3")
    store_rows([replace(row, dimensions=json.dumps(shop.where)) for row in rows])
    t.detect()

    def in_force(deployment):
        return t.contracts.in_force("weather", t.now, deployment)

    ticket = t.tickets.accept(t.tickets.items(kind="schema_update_suggestion")[0].id)
    assert in_force(shop) == {"output_schema": ticket.proposed_schema, "timeout_ms": 50}
    assert in_force(other)["output_schema"] == SCHEMA != ticket.proposed_schema
    t.tickets.reopen(ticket.id)
    assert in_force(shop) == in_force(other)
