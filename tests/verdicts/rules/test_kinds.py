"""What must not change a verdict, and what must not pass for a success."""

import json

import pytest

from rca.model.calls import ToolDefinition
from tests.verdicts.judging import call, label, request, verdicts

MODEL, TOOL, DOWN = "llm/parameter_error", "tool/business_logic", "external/unavailable"


def labels(judge, *calls):
    return [label(verdict) for verdict in verdicts(judge, *calls)]


@pytest.mark.parametrize("error", ["KeyError: 'rate'", "gave up, timed out after 9 s", "we do not serve that county"])
def test_the_tools_name_does_not_decide_blame(judge, error):
    names = ("get_tax", "calculate_tax", "tax_calculator", "eval_tax", "sql_tax_report", "fetch_web_tax", "send_tax")
    got = labels(judge, *(call(name, {"amount": 5, "region": "EU"}, error=error) for name in names))
    assert len(set(got)) == 1
    assert got[0] == TOOL or "KeyError" not in error


def test_code_in_the_arguments_does(judge):
    calls = [call(name, {"code": "rates()['EU']"}, error="KeyError: 'EU'") for name in ("get_tax", "calculate_tax")]
    assert labels(judge, *calls) == [MODEL, MODEL]


def test_ordinary_prose_is_a_success(judge):
    prose = [
        ("recommend_book", "Dune is a classic you must read"),
        ("place_order", "Your order 18 is on its way and does not need a signature"),
        ("book_tour", "The guide meets you at nine and you do not have to bring anything"),
        ("add_plant", "The fern is in your list and must be watered weekly"),
    ]
    assert labels(judge, *(call(tool, {"id": 18}, text) for tool, text in prose)) == ["ok"] * len(prose)


@pytest.mark.parametrize(
    "command", [["bash", "-lc", "rg prisma"], ["rg", "prisma"], "bash -c 'grep -r prisma .'", 'rg "a|b" src 2>&1']
)
def test_a_search_that_finds_nothing_is_a_success_however_it_was_run(judge, command):
    silent = {"output": "", "metadata": {"exit_code": 1, "duration_seconds": 0.1}}
    calls = [
        call("shell", {"command": command}, silent),
        call("shell", {"command": command}, "Exit code: 1\nWall time: 0.1 seconds\nOutput:\n"),
        call("shell", {"command": command}, "Exit code 1", error="Exit code 1"),
        call("shell", {"command": command}, silent | {"output": "rg: regex parse error"}),
    ]
    assert labels(judge, *calls) == ["ok", "ok", "ok", MODEL]


@pytest.mark.parametrize("schema", [None, {"type": "object"}, {"type": "object", "properties": {}}])
def test_a_keyword_that_the_model_sent_is_the_models_fault(judge, schema):
    definition = schema and ToolDefinition("page_down", "", json.dumps(schema))
    error = "TypeError: PageDownTool.forward() got an unexpected keyword argument 'page_down'"
    sent = ({"page_down": ""}, {"page_down": "page_down"}, {"note": "page_down"}, {})
    calls = [call("page_down", arguments, error=error, definition=definition) for arguments in sent]
    assert labels(judge, *calls) == [MODEL, MODEL, TOOL, TOOL]


@pytest.mark.parametrize(
    ("error", "status", "verdict"),
    [
        ("RuntimeError: 503: db unavailable", 503, DOWN),
        ("RuntimeError: 503: db unavailable", 200, DOWN),
        ("Refund window of 30 days has expired", 422, TOOL),
        ("HTTP 422: Refund window of 30 days has expired", 422, TOOL),
        ("Refund window of 30 days has expired", 403, TOOL),
        ("Members may hold only three loans at a time", 400, TOOL),
        ("You exceeded your current quota", 400, DOWN),
        ("amount must be greater than 0", 422, MODEL),
    ],
)
def test_an_upstream_span_does_not_make_a_verdict_worse(judge, error, status, verdict):
    calls = [call("refund", {"order": "A7"}, error=error, upstream=spans) for spans in ((), (request(status),))]
    assert labels(judge, *calls) == [verdict, verdict]


def test_errors_that_do_not_announce_themselves(judge):
    challenge = f"<html><head><title>Just a moment...</title><style>{'p{}' * 900}</style></head></html>"
    cases = [
        ("get_tax", "name 'x' is not defined", TOOL),
        ("search_tax", "'int' object is not callable", TOOL),
        ("get_tax", {"success": True, "data": {"error": "rate limit exceeded"}}, DOWN),
        ("get_tax", {"status": "success", "region": "EU", "result": "Error: connection refused"}, DOWN),
        ("get_tax", {"ok": True, "message": "KeyError: 'rate'"}, TOOL),
        ("fetch", challenge, DOWN),
        ("visit_page", "example.com\nVerifying you are human. This may take a few seconds.", DOWN),
        ("fetch", f"<html><title>Bots</title>{'Some sites ask: are you a robot? ' * 50}</html>", "ok"),
        ("get_tax", {"success": True, "data": [{"error": "timeout"}]}, "ok"),
    ]
    got = labels(judge, *(call(tool, {"region": "EU"}, result) for tool, result, _ in cases))
    assert got == [verdict for _, _, verdict in cases]


def test_a_guess_says_so_and_shows_its_words(judge):
    (verdict,) = verdicts(judge, call("lend_book", {"id": 7}, "Sorry, members may hold only three loans at a time"))
    assert (label(verdict), verdict["basis"], verdict["rule"]) == (TOOL, "guess", "text_model")
    assert "only" in verdict["evidence"].partition(":")[0]


def test_advice_after_a_complaint_does_not_hide_it(judge):
    advised = call("read", {"path": "a/b.md"}, "Folder does not exist. Your session started in /home/kim/notes.")
    coped = call("write_file", {"path": "a/b.md"}, "Folder did not exist. Created it and saved the file.")
    assert labels(judge, advised, coped) == [MODEL, "ok"]


def test_a_text_block_needs_no_type_unless_it_may_be_a_search_hit(judge):
    block = [{"text": "Error: connection refused"}]
    assert labels(judge, call("node_stats", {}, block), call("search_docs", {"q": "db"}, block)) == [DOWN, "ok"]


def test_a_framework_may_report_an_error_in_the_first_person(judge):
    said = "We hit an exception when running this tool. Details follow, with the tool's inputs: 429 Too Many Requests"
    assert labels(judge, call("web_search", {"q": "tides"}, said)) == [DOWN]


def test_what_the_runner_stopped_is_not_the_models_fault(judge):
    blocked = call("bash", {"command": "make"}, {"error": "BLOCKED: nobody is here to confirm", "exit_code": -1})
    slow = call("find_files", {"pattern": "*.md"}, error="grep failed: timeout")
    assert labels(judge, blocked, slow) == [TOOL, "tool/timeout"]


def test_amounts_that_do_not_agree_are_no_guess(judge):
    errors = (
        "Error: the amount paid does not match the price",
        "Error: splits don't add up",
        "错误：支付金额与订单不一致",
    )
    got = verdicts(judge, *(call("pay", {"parts": [3, 4]}, error) for error in errors))
    assert {(label(one), one["basis"]) for one in got} == {(MODEL, "wording")}
