from typing import Literal

import pytest

from rca.detectors.registry import EVIDENCE
from rca.model.findings import Evidence, Report, SchemaSuggestion
from rca.model.spans import MASK
from rca.remediation.tables import findings
from tests.remediation.timeline import Timeline


@pytest.fixture
def t(engine, state, tmp_path):
    return Timeline(engine, state, tmp_path)


def test_only_the_erased_traces_quotes_and_samples_go(t):
    errors = [
        {"template": f"{name} failed", "count": 1, "example": name, "trace_id": name} for name in ("own", "other")
    ]
    t.fire(errors=errors)
    suggestion = SchemaSuggestion(["mine", "theirs"], {}, [], {}, sample_traces=["own", "other"])
    drift = t.fire(detector="schema_drift", suggestion=suggestion)
    t.erase_user("u-17", ["own"])
    (incident,) = (finding for finding in t.findings.items() if finding.id != drift.id)
    assert [error.example for error in incident.evidence.errors] == ["other"]
    assert [t.tickets.get(ticket.id).samples for ticket in t.tickets.items() if ticket.finding_id == drift.id] == [
        ["theirs"]
    ]


def test_samples_that_were_stored_without_their_traces_all_go(t):
    t.fire(detector="schema_drift", suggestion=SchemaSuggestion(["anyone's"], {}, [], {}))
    t.erase_user("u-17")
    assert [t.tickets.get(ticket.id).samples for ticket in t.tickets.items()] == [[]]


def test_an_id_is_masked_in_field_names_and_beside_chinese_text(t, state):
    schema = {"properties": {"u-17": {"type": "string"}}}
    suggestion = SchemaSuggestion([], schema, [{"op": "add", "path": "/properties/u-17"}], {})
    t.fire(detector="schema_drift", summary="用户u-17的调用", fields=["balances.u-17"], suggestion=suggestion)
    t.erase_user("u-17")
    with state.connect() as connection:
        assert "u-17" not in str(connection.execute(findings.select()).one())


def test_a_user_who_has_a_tools_name_is_masked_and_the_tool_is_not(t):
    cohort = {"where": {"user.id": "search"}, "alike": {"user.id": "search"}}
    t.fire(summary="search fails for user search.", cohorts=[cohort])
    t.erase_user("search")
    (finding,) = t.findings.items()
    assert (finding.summary, finding.evidence.tools) == (f"search fails for user {MASK}.", ["search"])
    assert finding.evidence.cohorts[0].where == finding.evidence.cohorts[0].alike == {"user.id": MASK}


class NewEvidence(Evidence, frozen=True):
    kind: str
    mood: Literal["gloomy"] | None


def test_a_new_detectors_text_is_masked_under_any_name_and_its_fixed_words_are_not(t, monkeypatch):
    monkeypatch.setitem(EVIDENCE, "new", NewEvidence)
    t.findings.observe(t.now, [Report("new", "new", "a", "", "", t.now, t.now, NewEvidence("gloomy", "gloomy"))], [])
    t.erase_user("gloomy")
    assert t.findings.items()[0].evidence == NewEvidence(MASK, "gloomy")
