from pathlib import Path

import msgspec
import pytest

from benchmarks.accuracy.conversations import calls_of, found, scorable_sessions, shuffled_traces, wanted
from rca.contracts.book import ContractBook
from rca.model.time import MINUTE_NS
from rca.pipeline.leases import Leases
from rca.queries.lookups.stages import staged_calls
from rca.queries.lookups.traces import find_trace, read_trace
from rca.storage import deletion
from rca.storage.state import dirty
from tests.assembly.spans import asks, chat, fed_back, raised, says, span, tool, user
from tests.pipeline.conftest import Pipeline

FOLDERS = sorted(path.parent for path in (Path(__file__).parents[1] / "data" / "conversations").glob("*/expected.json"))
APPROVALS = {"A": ["approved"], "B": ["approved"], "C": ["denied"], "D": ["edited"], "E": ["pending"], "F": [""]}
APPROVALS |= {"G": ["", ""], "H": ["", "denied"]}
LISTED_AS_THEY_RAN = {("mastra", "G_parallel_one_denied")}
"""The suspended step has no reply, so its two calls are not in the model's order."""
REFUND = ("call_0", "refund", {"amount": 999})


def turn(number, *spans, session="s", minutes=None, extra=None):
    """One trace of a session, under the application's own span."""
    root = span("request", 0, 100, {"session.id": session, **(extra or {})})
    shift = (number if minutes is None else minutes) * MINUTE_NS
    return [
        msgspec.structs.replace(
            one,
            trace_id=f"{number:032x}",
            parent_span_id=one.parent_span_id or ("" if one is root else root.span_id),
            start_ns=one.start_ns + shift,
            end_ns=one.end_ns + shift,
        )
        for one in (root, *spans)
    ]


def asking(number, call=REFUND, **options):
    return turn(number, chat(10, [user("Refund it")], asks(call)), **options)


def resuming(number, result, *spans, call=REFUND, **options):
    history = [user("Refund it"), asks(call), fed_back(call[0], result)]
    return turn(number, *spans, chat(50, history, says("Done")), **options)


def running(amount=999):
    return tool("refund", 5, 9, "call_0", {"amount": amount}, {"refunded": amount})


def looking_up(number, fails, **options):
    ending = {"events": raised("ConnectionError", "refused"), "error": "refused"} if fails else {"result": {"id": 1}}
    return turn(
        number, chat(10, [user("Find it")], asks(("c", "find", {}))), tool("find", 30, 40, "c", {}, **ending), **options
    )


def summary(pipeline):
    return [(int(call.trace_id, 16), call.outcome, call.approval) for call in pipeline.calls()]


def approvals_in(folder, session):
    if "approval" in session["calls"][0]:
        return [call["approval"] or "" for call in session["calls"]]
    approvals = APPROVALS[session["scenario"][0]]
    # This application asks in its own code, and records nothing of it.
    return [""] if folder.name == "openai_otel_v2_logs" and approvals == ["approved"] else approvals


def test_recorded_sessions_are_right_when_shuffled_sent_twice_and_recomputed(pipeline):
    traces = shuffled_traces(FOLDERS, 1)
    for start in range(0, len(traces), 120):
        pipeline.drain(*traces[start : start + 120])
    calls = pipeline.calls()
    for folder in FOLDERS:
        for session in scorable_sessions(folder):
            name = folder.name, session["scenario"]
            if name in LISTED_AS_THEY_RAN:
                session["calls"].reverse()
            assert found(session, calls) == wanted(session), name
            assert [call.approval for call in calls_of(session, calls)] == approvals_in(folder, session), name
            for call, expected in zip(calls_of(session, calls), session["calls"], strict=True):
                assert "recovered" not in expected or bool(call.recovered_by) == expected["recovered"], name
            assert all(call.query for call in calls_of(session, calls)), name
    assert pipeline.counts()[1] == len(calls)
    with pipeline.state.begin() as connection:
        dirty.mark_dirty(connection, {spans[0].trace_id for spans in traces})
    pipeline.drain()
    assert pipeline.calls() == calls


@pytest.mark.parametrize("order", [1, -1])
def test_an_edited_call_is_listed_once_where_it_was_asked_for(pipeline, order):
    for spans in [asking(1), resuming(2, {"refunded": 10}, running(10))][::order]:
        pipeline.drain(spans)
    [call] = pipeline.calls()
    assert summary(pipeline) == [(1, "ok", "edited")]
    assert (msgspec.json.decode(call.arguments), int(call.answered_in, 16)) == ({"amount": 10}, 2)


@pytest.mark.parametrize(
    ("result", "approval"),
    [("Sorry, the finance manager declined this refund", "denied"), ("The card was declined", "")],
)
def test_a_call_that_never_ran_is_denied_if_its_result_speaks_of_a_person_refusing(pipeline, result, approval):
    pipeline.drain(asking(1), resuming(2, result))
    assert [call.approval for call in pipeline.calls()] == [approval]


def test_the_pages_of_both_traces_lead_to_each_other(pipeline):
    pipeline.drain(asking(1), resuming(2, {"refunded": 999}, running()))
    reading = read_trace(pipeline.engine, f"{1:032x}")
    [staged] = staged_calls(reading, reading.trace.calls, ContractBook())
    assert (staged.call.query, staged.answer, staged.call.answered_in) == ("Refund it", "Done", f"{2:032x}")
    later = find_trace(pipeline.engine, f"{2:032x}")
    assert (later.calls, later.resumes) == ([], [f"{1:032x}"])


def test_two_workers_each_write_their_own_trace_of_a_session(pipeline, tmp_path):
    (tmp_path / "other").mkdir()
    other = Pipeline(pipeline.engine, pipeline.state, tmp_path / "other")
    other.writer.leases = Leases(pipeline.state, "other", lambda: 0.0)
    for _ in range(3):
        other.writer.leases.renew()
        pipeline.writer.leases.renew()
    first = int(min(pipeline.writer.leases.buckets()), 16) + 16
    second = int(min(other.writer.leases.buckets()), 16) + 32
    pipeline.send(resuming(second, {"refunded": 10}, running(10)))
    other.send(asking(first))
    while pipeline.inbox.backlog() + other.inbox.backlog() + dirty.count_dirty(pipeline.state):
        pipeline.run_round()
        other.run_round()
    assert summary(pipeline) == [(first, "ok", "edited")]


def test_an_id_links_nothing_across_sessions_or_environments(pipeline):
    staging = {"deployment.environment.name": "staging"}
    pipeline.drain(
        asking(1), resuming(2, "ok", running(), session="other"), resuming(3, "ok", running(), extra=staging)
    )
    assert summary(pipeline) == [(1, "interrupted", "pending"), (2, "ok", ""), (3, "ok", "")]


def test_a_new_turn_of_a_long_session_recomputes_only_what_it_answers(pipeline, recomputed):
    results = ["User rejected the tool call", {"refunded": 999}] * 15
    pipeline.drain(
        *(one for at, result in enumerate(results) for one in (asking(2 * at + 1), resuming(2 * at + 2, result)))
    )
    assert [approval for _, _, approval in summary(pipeline)] == ["denied", ""] * 15
    recomputed.clear()
    pipeline.drain(asking(61))
    assert not recomputed
    pipeline.drain(resuming(62, "Error: no such order"))
    assert recomputed == [f"{61:032x}"]
    assert summary(pipeline)[-1] == (61, "failed", "")


def test_a_trace_whose_spans_arrive_one_by_one_ends_the_same(pipeline):
    pipeline.drain(asking(1))
    for one in resuming(2, {"refunded": 999}, running())[::-1]:
        pipeline.drain([one])
    assert summary(pipeline) == [(1, "ok", "")]
    assert pipeline.calls()[0].span_id


def test_a_call_that_its_own_late_spans_answer_takes_no_later_execution(pipeline):
    root, asked, *rest = turn(1, chat(10, [user("Refund it")], asks(REFUND)), *resuming(0, "ok")[1:])
    pipeline.drain([root, asked], turn(2, running()))
    assert summary(pipeline) == [(1, "ok", "")]
    pipeline.drain(rest)
    assert summary(pipeline) == [(1, "ok", ""), (2, "ok", "")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_later_turn_recovers_a_failure(pipeline, recomputed, order):
    for spans in [looking_up(1, True), looking_up(2, False)][::order]:
        pipeline.drain(spans)
    failure, success = pipeline.calls()
    assert (failure.recovered_in, failure.recovered_by) == (success.trace_id, success.call_key)
    recomputed.clear()
    pipeline.drain(looking_up(3, False))
    assert not recomputed


def test_a_success_that_is_earlier_much_later_or_elsewhere_recovers_nothing(pipeline, recomputed):
    pipeline.drain(looking_up(1, False), looking_up(2, True))
    others = {"service.name": "other"}
    pipeline.drain(
        looking_up(3, False, minutes=40), looking_up(4, False, session="t"), looking_up(5, False, extra=others)
    )
    assert [call.recovered_by for call in pipeline.calls() if call.outcome == "failed"] == [""]
    assert not recomputed


def test_retention_takes_loose_ends_with_their_traces(pipeline):
    pipeline.drain(asking(1), resuming(2, "ok", running()))
    assert pipeline.engine.rows("SELECT uniqExact(trace_id) FROM loose_ends") == [(2,)]
    deletion.delete_expired(pipeline.writer.shards, 2**62)
    assert pipeline.engine.rows("SELECT count() FROM loose_ends") == [(0,)]
