"""Failures that raise no error, from the spans to the API, the pages and `rca analyze`."""

import json
import re
import subprocess
import sys
import time
from html import unescape

import pytest
from msgspec.structs import replace

from rca.ingest.otlp.encoding import encode
from tests.assembly.spans import asks, chat, fed_back, says, span, tool, user
from tests.running import running_service

LOOP, LIMITED, LIED = "1" * 32, "2" * 32, "3" * 32
MESSAGE = "Error code: 429 - <u>Rate limit</u> reached for ann@example.com"


def turn(trace_id, calls=(), answer=None, error=None, request="Refund order 7", extra=None):
    """`calls` are triples of a tool, its result and its error."""
    start, history = time.time() * 1000 - 600_000, [user(request)]
    about = {"gen_ai.operation.name": "invoke_agent", "session.id": "s", "user.id": "ann", "user.segment": "vip"}
    spans = [root := span("agent", start, start + 1000, about)]
    for number, (name, result, failure) in enumerate(calls):
        at, reply = start + 20 * number, asks((f"c{number}", name, {"q": "7"}))
        spans.append(chat(at, history, reply, extra, parent=root))
        spans.append(tool(name, at + 6, at + 9, f"c{number}", {"q": "7"}, result, parent=root, error=failure))
        history = [*history, reply, fed_back(f"c{number}", result or failure)]
    spans.append(chat(start + 900, history, answer and says(answer), parent=root, error=error))
    return [replace(one, trace_id=trace_id) for one in spans]


def traffic():
    return [
        *turn(LOOP, [("search_docs", "[]", None)] * 6, "I found nothing."),
        *turn(LIMITED, error=MESSAGE),
        *turn(LIED, [("refund", None, "503 Service Unavailable")], "Your refund is <i>on its way</i>."),
    ]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("silent") / "data") as service:
        service.send(traffic())
        service.settle()
        yield service.http


def headline(page):
    return " ".join(unescape(re.sub("<.*?>", "", re.search("<h1>(.*?)</h1>", page.text, re.S)[1])).split())


def test_a_loop_is_counted_and_listed_and_fails_no_call(http):
    assert http.get("/api/v1/heatmap?tool=search_docs").json()["failures"] == 0
    [repeats] = http.get("/api/v1/silent-failures").json()["repeats"]
    assert (repeats["tool"], repeats["calls"], repeats["traces"]) == ("search_docs", 5, 1)
    link = unescape(re.search(r'href="(/calls[^"]*repeated=true)"', http.get("/").text)[1])
    assert "Repeats of the same call" in http.get("/problems?tool=search_docs").text
    expected = "5 calls repeated an earlier one and gained nothing."
    assert headline(http.get(link)) == headline(http.get(f"/traces/{LOOP}")) == expected


def test_a_repeat_earns_nothing(http):
    rewards = map(json.loads, http.get("/api/v1/exports/rewards").text.splitlines())
    first, *repeats = (reward["total"] for reward in rewards if reward["trace_id"] == LOOP)
    assert first > 0
    assert repeats == [0] * 5


def test_a_turn_that_the_provider_ended_shows_everywhere(http):
    assert http.get(f"/api/v1/traces/{LIMITED}").json()["model_error"]["kind"] == "rate_limit"
    assert headline(http.get(f"/traces/{LIMITED}")) == "This turn ended on the model provider’s rate limit."
    ended = {one["trace_id"]: one["model_error"] for one in http.get("/api/v1/sessions/s").json()["traces"]}
    assert ended == {LOOP: None, LIMITED: "rate_limit", LIED: None}
    for path in ("/", "/sessions/s", "/model-errors?kind=rate_limit"):
        page = http.get(path)
        assert headline(page).endswith("1 turn ended because the model gave no reply.")
        assert "<u>Rate" not in page.text


@pytest.mark.parametrize(
    ("query", "total"),
    [
        ("where=user.segment=vip", 1),
        ("where=user.segment!=vip", 0),
        ("where=user.id=bob", 0),
        ("where=rca.variant=b", 0),
        ("tool=refund", 0),
        ("kind=overloaded", 0),
    ],
)
def test_ended_turns_take_filters(http, query, total):
    assert http.get(f"/api/v1/model-errors?{query}").json()["total"] == total


def test_a_failure_never_made_good_stands_beside_the_answer(http):
    trace = http.get(f"/api/v1/traces/{LIED}").json()
    answer = "Your refund is <i>on its way</i>."
    assert trace["unrecovered"] == [{"call_keys": [trace["calls"][0]["call_key"]], "answer": answer}]
    card = re.search('id="unrecovered".*?</section>', http.get(f"/traces/{LIED}").text, re.S)[0]
    assert "503 Service Unavailable" in card
    assert "&lt;i&gt;on its way" in card


def test_analyze_reports_an_ended_turn_in_a_file_with_no_call(tmp_path):
    (tmp_path / "t.pb").write_bytes(encode(turn(LIMITED, error=MESSAGE)))
    command = [sys.executable, "-m", "rca", "analyze", tmp_path / "t.pb", "--html", tmp_path / "r.html"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    report = (tmp_path / "r.html").read_text()
    assert "1 turn ended with no reply from the model (rate_limit)" in printed
    assert "ended because the model gave no reply" in report
    assert "ann@example.com" not in printed + report


def test_the_judge_is_off_by_default(http):
    assert "The judge is off" in http.post("/api/v1/judge/run").json()["detail"]
