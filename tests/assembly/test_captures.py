import random
from pathlib import Path

import pytest

from benchmarks.accuracy.captures import compare, scenarios
from rca.assembly.assembler import assemble
from rca.assembly.conversation import conversation
from rca.verdicts.judge import Judge

DATA = Path(__file__).parents[1] / "data"
CAPTURES = sorted(path.parent for path in DATA.glob("captures/*/expected.json"))
RECORDINGS = sorted(path.parent for path in DATA.glob("recordings/*/expected.json"))
every_stack = pytest.mark.parametrize("folder", CAPTURES + RECORDINGS, ids=lambda folder: folder.name)


@every_stack
def test_calls_match_with_none_extra_or_missing(folder):
    for case in scenarios(folder):
        trace = assemble(case.spans)
        expected = case.calls(len(trace.calls))
        names = ["" if "no span says which tool" in call.get("note", "") else call["tool"] for call in expected]
        assert [call.tool for call in trace.calls] == names, case.name
        assert trace.user_id == (case.expected["user_id"] or "")
        assert trace.session_id == case.expected.get("session_id", trace.session_id)
        assert len({call.call_key for call in trace.calls}) == len(names)


@every_stack
def test_span_order_changes_nothing(folder):
    chance = random.Random(7)
    for case in scenarios(folder):
        for _ in range(3):
            shuffled = chance.sample(case.spans, len(case.spans))
            assert assemble(shuffled) == assemble(case.spans)
            assert conversation(shuffled) == conversation(case.spans)


@every_stack
def test_keys_stay_valid_as_spans_arrive_in_the_order_they_end(folder):
    for case in scenarios(folder):
        spans = sorted(case.spans, key=lambda span: span.end_ns)
        final = {key: call for call in assemble(spans).calls for key in (call.call_key, *call.former_keys)}
        for count in range(1, len(spans)):
            for call in assemble(spans[:count]).calls:
                assert call.call_key in final, case.name
                assert call.span_id == "" or final[call.call_key].span_id


@pytest.mark.parametrize("folder", RECORDINGS, ids=lambda folder: folder.name)
def test_parallel_calls_to_one_tool_get_their_own_requests(folder):
    calls = assemble(next(case for case in scenarios(folder) if case.name.endswith("/parallel")).spans).calls
    statuses = [[request.status_code for request in call.upstream] for call in calls]
    # AutoGen runs tools in threads without the trace's context, so their requests are in other traces.
    assert statuses == ([[], [], []] if folder.name.startswith("autogen") else [[200], [503], [200]])
    assert [bool(call.errors) for call in calls] in ([False, True, False], [False, False, False])


def test_verdicts_on_the_captures(engine):
    judge = Judge(engine, None)
    results = [result for folder in CAPTURES for result in compare(folder, judge) if result.scorable]
    assert len(results) == 199
    assert [result.scenario for result in results if not result.right] == []


def test_outcomes_on_the_recordings(engine):
    judge = Judge(engine, None)
    results = [result for folder in RECORDINGS for result in compare(folder, judge)]
    assert len(results) > 100
    assert [r.scenario for r in results if r.found["outcome"] != ("failed" if r.expected["failed"] else "ok")] == []
