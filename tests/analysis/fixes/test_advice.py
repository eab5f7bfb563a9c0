import ast
import json
import re
from pathlib import Path
from random import Random

import pytest

from rca.analysis import fixes
from rca.analysis.translation import catalogue
from tests.analysis.fixes.conftest import START_NS

WRONG_TOOL = {"fault_type": "semantic_mismatch"}
UPSTREAM = {"layer": "external", "fault_type": "unavailable"}


@pytest.mark.parametrize(
    ("written", "meant"), [("getWeather", "get_weather"), ("weather", "get_weather"), ("get", None), ("dance", None)]
)
def test_a_made_up_tool_by_its_spelling(history, written, meant):
    fix = history.bad(tool=written, candidates=["get_weather", "get_order"], **WRONG_TOOL).fix()
    assert (fix and fix.tools[0].name) == meant


@pytest.mark.parametrize(("city", "meant"), [("Oslo", "get_weather"), ("Lima", None)])
def test_a_made_up_tool_by_what_the_model_did_next(history, city, meant):
    history.bad({"place": "Oslo"}, tool="forecast", **WRONG_TOOL).then({"city": city}, tool="get_weather")
    assert ((fix := history.fix()) and fix.tools[0].name) == meant


def test_a_made_up_parameter(history):
    history.offer({"properties": {"query": {}, "limit": {}}, "required": ["query"]})
    fix = history.good({"query": "a"}).bad({"text": "a", "limit": 1}).fix()
    assert fix.summary.startswith("The model wrote text for the parameter query in 1 of") and fix.patch is None


def test_confused_tools_come_with_their_masked_descriptions(history):
    history.offer(description="Book a trip. Ask ann@example.com.")
    history.offer(tool="reserve", description="Hold a seat.")
    for _ in range(3):
        history.bad(expected_tool="reserve", candidates=["book", "reserve"], **WRONG_TOOL)
    fix = history.fix()
    assert "chose book where reserve was expected, in 3 of 3" in fix.summary
    assert [tool.description for tool in fix.tools] == ["Book a trip. Ask [masked].", "Hold a seat."]


def test_confused_tools_without_feedback(history):
    for number in range(3):
        history.bad({"id": number}, "Not found").then({"ticket": number}, tool="get_ticket")
    assert [tool.name for tool in history.fix().tools] == ["book", "get_ticket"]


def test_a_patch_does_not_hide_the_tool_that_the_values_were_for(history):
    for number in range(1000, 1030):
        history.good({"ref": f"INV-{number}"})
    for ref in ("EST-1001", "EST-1002", "EST-1003"):
        history.bad({"ref": ref}, f"No invoice {ref} found").then({"ref": ref}, tool="get_estimate")
    fix = history.fix()
    assert fix.patch and [tool.name for tool in fix.tools] == ["book", "get_estimate"]
    assert "the same values worked with get_estimate" in fix.summary


def cut_off(history, durations):
    for duration in durations:
        if duration < 2000:
            history.good(duration_ms=duration)
        else:
            history.bad(message="Timed out", layer="tool", fault_type="timeout", duration_ms=2003.0)


def test_a_deadline_is_raised_to_where_most_cut_calls_would_finish(history):
    chance = Random(0)
    durations = [chance.lognormvariate(7.1, 0.5) for _ in range(2000)]
    cut_off(history, durations)
    wanted = 1000 * float(re.match(r"Raise the deadline from 2 s to ([\d.]+) s", history.fix().summary)[1])
    late = [duration for duration in durations if duration >= 2000]
    assert 0.85 < sum(duration < wanted for duration in late) / len(late) < 0.99


def test_calls_that_hang_get_no_longer_deadline_unless_slower_ones_have_finished(history):
    chance = Random(0)
    cut_off(history, [chance.choice((chance.lognormvariate(6, 0.6), 1e9)) for _ in range(2000)])
    assert history.fix() is None
    for number in range(10):
        history.good(duration_ms=2500.0 + 40 * number)
    assert history.fix().summary.startswith("Raise the deadline from 2 s to 3 s.")


def test_a_rate_limit_is_read_from_the_busy_minutes(history):
    for minute in range(12):
        for number in range((8, 30)[minute % 2]):
            at = {"time_ns": START_NS + (60 * minute + number) * 10**9}
            if number < 20:
                history.good(**at)
            else:
                history.bad(message="Slow down, retry after 7s", upstream_status=429, **UPSTREAM, **at)
    summary = history.fix().summary
    assert "Keep it to 20 calls a minute: 60 of 60 refusals" in summary and "wait of up to 7 s" in summary


def test_an_allowance_that_is_used_up_is_no_rate_limit(history):
    for _ in range(5):
        history.bad(message="429: insufficient_quota, check your billing", **UPSTREAM)
    assert history.fix() is None


@pytest.mark.parametrize(("cured", "same", "advised"), [(8, True, True), (4, True, False), (8, False, False)])
def test_a_retry_is_advised_only_if_the_same_call_usually_works(history, cured, same, advised):
    for number in range(10):
        history.bad({"id": number}, "503", **UPSTREAM)
        history.then({"id": number if same else -1}, outcome="ok" if number < cured else "failed")
    fix = history.fix()
    assert bool(fix) == advised
    assert not fix or "after 10 of the latest 10 failures, and 8 then succeeded" in fix.summary


@pytest.mark.parametrize("most_steps", [1000, 15])
def test_problems_have_the_same_sequels_whether_read_together_or_apart(history, monkeypatch, most_steps):
    monkeypatch.setattr(fixes.case, "MAX_FOLLOWING", most_steps)
    elsewhere = json.dumps({"service.name": "other"})
    for number in range(10):
        for tool in ("book", "rent"):
            history.bad({"id": number}, "503", tool=tool, **UPSTREAM)
            history.then({"id": number}, tool=tool, **({"dimensions": elsewhere} if number < 2 else {}))
    assert "after 8 of the latest 10 failures, and 8 then succeeded" in history.fix().summary


def test_every_sentence_is_translated():
    nodes = [
        node for path in Path(fixes.__file__).parent.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    said = [node.args[0] for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "say"]
    said += [
        node.value for node in nodes if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "text"
    ]
    texts = {node.value for node in said if isinstance(node, ast.Constant)}
    assert len(texts) > 25
    assert texts - catalogue("zh").keys() == set()
