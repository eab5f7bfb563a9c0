"""A correction for all calls like one, from saving it to taking it back, on a running service."""

import itertools
import re
import time

import pytest

from tests.assembly.spans import asks, chat, tool, user
from tests.running import running_service

HELD = {"outcome": "failed", "layer": "external", "fault_type": "unavailable"}
_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    return tmp_path_factory.mktemp("rules")


@pytest.fixture(scope="module")
def shop(tmp_path_factory, rules):
    with running_service(tmp_path_factory.mktemp("data"), env={"RCA_RULES": str(rules)}) as service:
        yield service


def send(shop, name, result=None, error=None, service="shop", who="ann"):
    now = time.time() * 1000 - 100
    offer = f'[{{"name": "{name}", "description": "Books a room."}}, {{"name": "find_train"}}]'
    extra = {"user.id": who, "gen_ai.tool.definitions": offer}
    spans = [chat(now, [user("Get me to Oslo")], asks(("c1", name, {})), extra)]
    spans.append(tool(name, now + 10, now + 20, "c1", {}, result, error=error))
    trace_id = f"{next(_numbers):032x}"
    for span in spans:
        span.trace_id, span.resource = trace_id, {"service.name": service}
    shop.send(spans)
    return trace_id


def calls(shop, *trace_ids):
    shop.settle()
    return [shop.http.get(f"/api/v1/traces/{trace_id}").json()["calls"][0] for trace_id in trace_ids]


def verdicts(shop, *trace_ids):
    return [(call["outcome"], call["basis"] == "person") for call in calls(shop, *trace_ids)]


def key_of(shop, trace_id):
    return {"trace_id": trace_id, "call_key": calls(shop, trace_id)[0]["call_key"]}


def correct(shop, trace_id, **body):
    return shop.http.post("/api/v1/corrections", json=key_of(shop, trace_id) | body)


def listed(shop, name):
    return [item for item in shop.http.get("/api/v1/corrections").json()["items"] if item["tool"] == name]


def test_a_result_taken_for_a_success_is_taught_once_and_taken_back(shop):
    taught, past, own = (send(shop, "book", f"Request {number} sits in the tray") for number in (11, 207, 9))
    others = [send(shop, "book", "Room 4 is yours"), send(shop, "hold", "Request 5 sits in the tray")]
    others.append(send(shop, "book", "Request 5 sits in the tray", service="billing"))
    correct(shop, own, outcome="ok").raise_for_status()
    reach = shop.http.get(
        f"/api/v1/traces/{taught}/reach", params={"call_key": key_of(shop, taught)["call_key"]}
    ).json()
    assert reach == {"template": "Request <value> sits in the tray", "calls": 1, "failures": 0}

    correct(shop, taught, **HELD, all_like_it=True).raise_for_status()
    future = send(shop, "book", "Request 31 sits in the tray")
    assert verdicts(shop, taught, past, future) == [("failed", True)] * 3
    assert verdicts(shop, own, *others) == [("ok", True)] + [("ok", False)] * 3
    assert {call["error_template"] for call in calls(shop, taught, past)} == {reach["template"]}

    correct(shop, taught, **HELD, all_like_it=True, note="Again").raise_for_status()
    newest, _ = listed(shop, "book")
    assert (newest["note"], newest["original"]["outcome"], newest["all_like_it"]) == ("Again", "ok", True)

    assert shop.http.delete("/api/v1/corrections", params=key_of(shop, past)).status_code == 404
    shop.http.delete("/api/v1/corrections", params=key_of(shop, taught)).raise_for_status()
    assert verdicts(shop, taught, past, future) == [("ok", False)] * 3
    assert [item["trace_id"] for item in listed(shop, "book")] == [own]


def test_the_exported_rules_give_the_same_verdicts(shop, rules):
    errors = [send(shop, "pay", error=f"Drill {number} isn't over \\o/") for number in (1, 22)]
    results = [send(shop, "pay", f'{{"tray": {number}}}') for number in (1, 22)]
    others = [send(shop, "pay", '{"tray": 0}'), send(shop, "pay", '{"tray": 3}', service="billing")]
    correct(shop, errors[0], outcome="ok", all_like_it=True, note="Ask ann@example.org {now}").raise_for_status()
    correct(shop, results[0], **HELD, all_like_it=True).raise_for_status()
    wanted = [("ok", True)] * 2 + [("failed", True)] * 2 + [("ok", False)] * 2
    assert verdicts(shop, *errors, *results, *others) == wanted

    exported = shop.http.get("/api/v1/exports/corrections").text
    assert "ann@" not in exported
    (rules / "taught.yaml").write_text(exported)
    time.sleep(1.5)
    for trace_id in (errors[0], results[0]):
        shop.http.delete("/api/v1/corrections", params=key_of(shop, trace_id)).raise_for_status()
    assert verdicts(shop, *errors, *results, *others) == wanted
    assert all(call["rule"].startswith("taught_") for call in calls(shop, *errors, *results))


def test_erasing_a_user_takes_back_what_their_call_taught(shop):
    taught, other = send(shop, "ship", "Parked at dock 7", who="bob"), send(shop, "ship", "Parked at dock 8")
    correct(shop, taught, **HELD, all_like_it=True).raise_for_status()
    assert verdicts(shop, other) == [("failed", True)]
    shop.http.delete("/api/v1/users/bob").raise_for_status()
    assert (verdicts(shop, other), listed(shop, "ship")) == ([("ok", False)], [])


def test_the_form_reopens_with_what_was_saved_and_takes_only_known_tools(shop):
    trace_id = send(shop, "reserve", "Done")
    wrong = key_of(shop, trace_id) | {"outcome": "failed", "layer": "llm", "fault_type": "semantic_mismatch"}

    def save(**fields):
        return shop.http.post(f"/traces/{trace_id}/corrections", data=wrong | fields, follow_redirects=True)

    assert save(expected_tool="anything").status_code == 400
    assert "find_train" in correct(shop, trace_id, outcome="failed", expected_tool="find_trian").json()["detail"]
    page = save(expected_tool=" find_train ", note="By rail", all_like_it="true").text
    assert re.search('value="find_train" selected.*value="By rail".*value="true" checked', page, re.DOTALL)
    assert "gives a training triplet." in page
    assert "gives no training triplet" in save(expected_tool="find_train", fault_type="timeout").text
    save(expected_tool="find_train", outcome="ok")
    assert listed(shop, "reserve")[0]["expected_tool"] is None

    assert "reserve" in shop.http.get("/corrections").text
    assert "reserve" not in shop.http.post("/corrections", data=wrong, follow_redirects=True).text
