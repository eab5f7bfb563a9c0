import pytest

from rca.contracts.book import ContractBook
from rca.model.calls import Correction
from rca.verdicts.facts.extraction import extract
from rca.verdicts.repeats import note_repeats
from tests.verdicts.judging import call, trace_of


def search(result="[]", arguments='{"q": "refund", "top": 5}', **fields):
    return call("search_docs", arguments, result, **fields)


def poll(state):
    return call("get_job_status", {"id": 7}, {"state": state})


def shell(command, output):
    return call("bash", {"command": command}, output)


def marked(calls, corrections=()):
    trace = trace_of(*calls)
    rows = extract(trace, ContractBook(), corrections=corrections)
    note_repeats(rows, trace.calls)
    return {facts.position: facts.repeat_of for facts in rows if facts.repeat_of}


def test_every_call_of_a_loop_but_the_first_is_a_repeat():
    assert marked([search() for _ in range(6)]) == dict.fromkeys(range(1, 6), "k0")


LOOPS = {
    "arguments in another order": [search(), search(arguments='{"top":5,"q":"refund"}'), search()],
    "a result that times itself": [search({"hits": [], "took": ms, "request_id": f"r{ms}"}) for ms in (3, 9, 4)],
    "a job that never moves": [poll("queued") for _ in range(3)],
    "a command": [shell("git status", "nothing to commit") for _ in range(3)],
    "a tool whose name says nothing": [call("weather", {"city": "Oslo"}, "4 degrees") for _ in range(3)],
    "the same failure": [search(None, error=f"No index (request {number})") for number in range(3)],
    "the same refused write": [call("add_to_cart", {"sku": 1}, error="Out of stock") for _ in range(3)],
    "one that ends in an error": [search(), search(), search(), search(None, error="429 Too Many Requests")],
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_is_found(name):
    assert marked(LOOPS[name]) == {1: "k0", 2: "k0"}


def test_two_calls_in_turn_are_two_loops():
    calls = [one for _ in range(3) for one in (search(), poll("queued"))]
    assert marked(calls) == {2: "k0", 4: "k0", 3: "k1", 5: "k1"}


def with_between(between):
    return [search(), between(1), search(), between(2), search()]


SOUND = {
    "a single repeat": [search(), search(), poll("done")],
    "polling that ends in a change": [poll("running") for _ in range(5)] + [poll("done")],
    "reading again after a write": with_between(lambda _: call("update_doc", {"id": 1}, "Saved as draft")),
    "reading again after a new command": with_between(lambda number: shell(f"./reindex {number}", "12 files")),
    "waiting between": with_between(lambda _: call("sleep", {"seconds": 5}, "Slept")),
    "other arguments": [search(arguments={"q": word}) for word in "abc"],
    "the user asks again": [search(query=text) for text in ("find it", "and now?", "once more")],
    "several agents": [search(dimensions={"gen_ai.agent.name": name}) for name in "abc"],
    "calls made for their effect": [call("add_to_cart", {"sku": 1}, "Added") for _ in range(3)],
    "steps": [call("browserScrollDown", {}, "Scrolled by a page") for _ in range(3)],
    "acknowledgements": [call("turn_left", {}, {"status": "ok"}) for _ in range(3)],
    "no recorded result": [search(None) for _ in range(3)],
    "cut results": [search("long", result_cut=True) for _ in range(3)],
    "arguments recorded in part": [search(arguments_exact=False) for _ in range(3)],
    "retries that pay off": [search(None, error="down") for _ in range(3)] + [search()],
    "failing in new ways": [search(None, error=error) for error in ("down", "No index", "Bad top")],
    "failing tests with edits between": [
        one
        for number in range(3)
        for one in (call("edit_file", {"line": number}, "Saved"), shell("pytest", "Exit code 1\n1 failed"))
    ],
}


@pytest.mark.parametrize("name", SOUND)
def test_what_gains_something_or_cannot_be_told_is_not_marked(name):
    assert marked(SOUND[name]) == {}


def test_a_correction_takes_the_mark_off():
    assert marked([search() for _ in range(3)], [Correction("t1", "k1", "ok")]) == {2: "k0"}
