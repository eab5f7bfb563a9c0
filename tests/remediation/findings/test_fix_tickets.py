import json

import pytest

from rca.model.errors import Conflict
from rca.model.rows import CallRow
from rca.model.time import END_OF_TIME, nanoseconds
from rca.storage.selection import Selection
from tests.remediation.timeline import START

PLAIN = {"type": "object", "properties": {"priority": {"type": "string"}}}
STRICT = {"type": "object", "properties": {"priority": {"type": "string", "enum": ["low", "high"]}}}


@pytest.fixture
def t(begin, hook, store_rows):
    t = begin(hook.settings)
    t.contracts.put("file", {"input_schema": PLAIN}, START.replace(year=2025))
    error = "priority must be one of low, high; ask ann@example.com"
    failed = {"outcome": "failed", "error_message": error, "error_template": error}
    store_rows(
        [
            CallRow(f"{number:032x}", "0", nanoseconds(START) - 10**9, tool, arguments=json.dumps(given), **verdict)
            for number, (tool, given, verdict) in enumerate(
                [
                    ("file", {"priority": "low"}, {"outcome": "ok"}),
                    ("file", {"priority": "top"}, failed),
                    ("x", {}, failed),
                ]
            )
        ]
    )
    return t


def problem_id(t, tool):
    return next(problem.id for problem in t.problems.listed(Selection(), 5) if problem.tool == tool)


def test_a_fix_becomes_one_ticket_and_one_masked_notice(t, hook):
    ticket = t.ticket_fix(problem_id(t, "file"), Selection())
    assert t.ticket_fix(problem_id(t, "file"), Selection()).id == ticket.id
    t.run_due_steps()
    assert (ticket.kind, ticket.title) == ("fix", "file: Add this enum to priority: low, high")
    assert [it.id for it in t.tickets.items()] == [ticket.id]
    (sent,) = (json.dumps(request.json) for request in hook.requests)
    assert "/properties/priority/enum" in sent and "ann@" not in sent + ticket.body


def test_accepting_registers_the_input_schema_and_reopening_undoes_it(t, hook):
    ticket = t.ticket_fix(problem_id(t, "file"), Selection())
    t.run_due_steps()
    t.wait(minutes=1)
    t.tickets.accept(ticket.id, ticket.version)
    t.run_due_steps()
    assert t.contracts.in_force("file", END_OF_TIME) == {"input_schema": STRICT}
    assert t.contracts.in_force("file", START.replace(hour=1)) == {"input_schema": PLAIN}
    assert hook.events() == ["opened", "resolved"]
    t.tickets.reopen(ticket.id)
    assert t.contracts.in_force("file", END_OF_TIME) == {"input_schema": PLAIN}


def test_accepting_does_not_overwrite_a_newer_schema(t):
    ticket = t.ticket_fix(problem_id(t, "file"), Selection())
    t.contracts.put("file", {"input_schema": PLAIN | {"required": ["priority"]}})
    with pytest.raises(Conflict, match="input schema of file has changed"):
        t.tickets.accept(ticket.id)


def test_a_problem_without_a_fix_makes_no_ticket(t):
    with pytest.raises(Conflict, match="imply no fix"):
        t.ticket_fix(problem_id(t, "x"), Selection())
