import itertools
import json

import pytest

from rca.assembly.assembler import assemble
from rca.model.spans import KIND_CLIENT, KIND_SERVER, STATUS_OK
from tests.assembly.spans import asks, chat, fed_back, http, mcp, raised, says, span, tool, user

QUESTION = user("Is it in stock?")
BOTH = asks(("c1", "stock", {"sku": "A-1"}), ("c2", "stock", {"sku": "B-2"}))


def calls(*spans):
    return assemble(spans).calls


def statuses(found):
    return [[request.status_code for request in call.upstream] for call in found]


def test_a_call_joins_its_request_run_upstream_and_feedback():
    reply = asks(("c1", "stock", {"sku": "A-1"}))
    model = chat(0, [QUESTION], reply, {"gen_ai.tool.definitions": '[{"name": "stock"}]'})
    run = tool("stock", 10, 30, "c1", result="4 left")
    answer = chat(40, [QUESTION, reply, fed_back("c1", "Four left")], says("Yes"))
    [call] = calls(model, run, http("https://u@stock.example:8443/a", 11, 20, parent=run), answer)
    assert (call.tool, call.call_id, call.arguments) == ("stock", "c1", '{"sku":"A-1"}')
    assert (call.result, call.feedback, call.query) == ("4 left", "Four left", "Is it in stock?")
    assert (call.span_id, call.model_span_id, call.duration_ms) == (run.span_id, model.span_id, 20)
    assert [request.host for request in call.upstream] == ["stock.example"]
    assert list(call.offer.tools) == ["stock"]


def test_a_request_with_no_sign_of_its_end_has_not_ended():
    model = chat(0, [QUESTION], BOTH)
    assert [(call.ended, call.time_ns) for call in calls(model)] == [(False, model.end_ns)] * 2


def test_tool_spans_alone_are_calls_and_share_a_turn_only_if_they_overlap():
    found = calls(tool("a", 0, 10), tool("b", 2, 8), tool("a", 20, 30, "c1"), tool("a", 40, 50, "c1"))
    assert [(call.tool, call.turn) for call in found] == [("a", 0), ("b", 0), ("a", 1), ("a", 2)]
    assert len({call.call_key for call in found}) == 4


@pytest.mark.parametrize("evidence", ["id", "arguments", "url", "error text"])
def test_the_failure_among_parallel_calls_goes_to_the_right_one(evidence):
    def run(start, call_id, sku, **fields):
        arguments = {"sku": sku} if evidence == "arguments" else None
        made = tool("stock", start, 30, call_id if evidence == "id" else None, arguments, **fields)
        return [made, http(f"http://s/{sku if evidence == 'url' else ''}", 15, 20, parent=made)]

    text = "Failed: shelf is gone" if evidence == "error text" else "Failed"
    spans = [chat(0, [QUESTION], BOTH), *run(10, "c2", "B-2", error="shelf is gone"), *run(11, "c1", "A-1")]
    found = calls(*spans, chat(40, [QUESTION, BOTH, fed_back("c1", "4"), fed_back("c2", text)], says("Partly")))
    assert [(call.call_id, bool(call.errors), bool(call.span_id)) for call in found] == [
        ("c1", False, True),
        ("c2", True, True),
    ]


def test_a_run_without_an_id_is_not_given_to_a_call_already_answered():
    bad, good = asks(("c1", "stock", {"item": 1})), asks(("c2", "stock", {"sku": 1}))
    history = [QUESTION, bad, fed_back("c1", "Invalid input")]
    found = calls(chat(0, [QUESTION], bad), chat(10, history, good), tool("stock", 20, 25))
    assert [bool(call.span_id) for call in found] == [False, True]


@pytest.mark.parametrize(
    ("urls", "second_result", "expected"),
    [
        (("http://s/items/B-2", "http://s/items?sku=A-1"), "Error", [[200], [503]]),
        (("http://s/items", "http://s/items"), "Error: status 503", [[], [503]]),
        (("http://s/items", "http://s/items"), "Error", [[], []]),
    ],
)
def test_requests_of_calls_without_spans_are_placed_only_on_evidence(urls, second_result, expected):
    answer = chat(40, [QUESTION, BOTH, fed_back("c1", "4"), fed_back("c2", second_result)], says("Partly"))
    found = calls(chat(0, [QUESTION], BOTH), http(urls[0], 10, 20, 503), http(urls[1], 11, 21), answer)
    assert statuses(found) == expected


def test_the_model_apis_requests_and_mcp_transport_are_not_upstream():
    run = tool("research", 10, 50)
    model = chat(11, parent=run)
    client = mcp("research", 20, 40, KIND_CLIENT, parent=run)
    post = http("http://mcp/mcp", 21, 39, parent=client)
    server = mcp("research", 22, 38, KIND_SERVER, parent=post)
    own = http("http://s/a", 23, 30, 503, parent=server)
    spans = run, model, http("http://m/v1/chat/completions", 12, 14, 429, parent=model), client, post, server, own
    assert statuses(calls(*spans, http("http://s/a", 24, 29, 503, parent=own))) == [[503]]


@pytest.mark.parametrize("whole_history", [True, False])
@pytest.mark.parametrize("tool_spans", [True, False])
def test_an_id_reused_in_every_turn_is_a_new_call_each_time(whole_history, tool_spans):
    history, spans = [QUESTION], []
    for turn in range(30):
        reply = asks(("call_0", "stock", {"sku": "A-1"}))
        spans.append(chat(turn * 20, history if whole_history else history[-1:], reply))
        spans += [tool("stock", turn * 20 + 6, turn * 20 + 9, "call_0", result=f"r{turn}")] if tool_spans else []
        history = [*history, reply, fed_back("call_0", f"r{turn}")]
    found = calls(*spans, chat(600, history if whole_history else history[-1:], says("Done")))
    assert [(call.result, call.feedback, call.turn) for call in found] == [(f"r{n}", None, n) for n in range(30)]
    assert len({call.call_key for call in found}) == 30
    assert {call.query for call in found} == {"Is it in stock?"}


def test_history_from_earlier_traces_makes_no_calls_and_answers_none():
    past = [QUESTION, asks(("c1", "stock", {"sku": "old"})), fed_back("c1", "Error: old"), says("No"), user("And B?")]
    [call] = calls(chat(0, past, asks(("c1", "stock", {"sku": "B"}))))
    assert (call.arguments, call.result, call.query) == ('{"sku":"B"}', None, "And B?")


def test_a_request_sent_again_does_not_answer_the_discarded_reply():
    past = [QUESTION, asks(("c1", "stock", {"sku": "old"})), fed_back("c1", "Error: old")]
    [call] = calls(chat(0, past, asks(("c1", "stock", {"sku": "B"}))), chat(10, past, says("No")))
    assert call.result is None


def test_a_run_resumed_from_an_earlier_trace_takes_its_arguments_from_history():
    past = [QUESTION, asks(("c1", "refund", {"order": 7})), fed_back("c1", "done")]
    found = calls(tool("refund", 0, 5, "c1"), chat(10, past, asks(("c1", "refund", {"order": 8}))))
    assert [(call.arguments, call.result) for call in found] == [('{"order":7}', "done"), ('{"order":8}', None)]


def test_calls_of_a_reply_that_was_not_recorded_are_found_in_the_next_request():
    found = calls(chat(0, [QUESTION]), chat(10, [QUESTION, BOTH, fed_back("c1", "4"), fed_back("c2", "Error")]))
    assert [(call.call_id, call.result) for call in found] == [("c1", "4"), ("c2", "Error")]


def test_results_that_follow_each_call_are_all_found():
    one, two = ({"role": "assistant", "parts": [part]} for part in BOTH["parts"])
    found = calls(chat(0, [QUESTION], BOTH), chat(10, [QUESTION, one, fed_back("c1", "4"), two, fed_back("c2", "5")]))
    assert [call.result for call in found] == ["4", "5"]


def test_concurrent_agents_that_use_the_same_id_keep_their_own_results():
    left, right = span("left", 0, 50), span("right", 0, 50)
    a, b = asks(("c0", "stock", {"sku": "A"})), asks(("c0", "stock", {"sku": "B"}))
    found = calls(
        *(left, right, chat(1, [QUESTION], a, parent=left), chat(2, [QUESTION], b, parent=right)),
        chat(20, [QUESTION, a, fed_back("c0", "for A")], parent=left),
        chat(21, [QUESTION, b, fed_back("c0", "for B")], parent=right),
    )
    assert [call.result for call in found] == ["for A", "for B"]


def test_a_call_the_framework_runs_again_is_one_call_with_the_last_outcome():
    reply = asks(("c1", "stock", {}))
    [call] = calls(chat(0, [QUESTION], reply), tool("stock", 10, 12, "c1", error="503"), tool("stock", 20, 30, "c1"))
    assert (call.errors, call.duration_ms) == ((), 20)


@pytest.mark.parametrize("missing", [None, "client"])
def test_nested_mcp_spans_are_one_call(missing):
    run = tool("shop_stock" if missing is None else "stock", 0, 30, "c1", scope="framework")
    client = mcp("stock", 1, 29, KIND_CLIENT, parent=run)
    server = mcp("stock", 2, 28, KIND_SERVER, parent=client, events=raised("KeyError", "'gold'"))
    [call] = calls(run, server, *([] if missing else [client]))
    assert (call.span_id, [error.type for error in call.errors]) == (run.span_id, ["KeyError"])


def test_a_tool_that_calls_a_tool_is_two_calls_and_only_the_outer_is_the_models():
    router = span("route", 0, 1, {"rca.routing.candidates": ["report", "stock"]})
    reply = asks(("c1", "report", {}), ("c2", "stock", {}))
    model = chat(2, [QUESTION], reply, {"gen_ai.tool.definitions": '["report", "stock"]'})
    outer = tool("report", 10, 30, "c1")
    inner = tool("stock", 11, 20, arguments={}, parent=outer)
    found = calls(router, model, outer, inner, http("http://s/", 12, 13, parent=inner))
    assert [(c.tool, c.span_id, bool(c.offer), bool(c.decision)) for c in found] == [
        ("report", outer.span_id, True, True),
        ("stock", "", True, True),
        ("stock", inner.span_id, False, False),
    ]
    assert statuses(found) == [[], [], [200]]


def test_a_tool_that_calls_itself_is_two_calls():
    outer = tool("walk", 0, 30, arguments={"path": "/"})
    assert len(calls(outer, tool("walk", 1, 20, arguments={"path": "/a"}, parent=outer))) == 2


@pytest.mark.parametrize("nested", [True, False])
def test_one_request_recorded_by_two_instrumentors_counts_once(nested):
    usage = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 7}
    outer = chat(0, [QUESTION], BOTH, usage, scope="framework")
    inner = chat(1, [QUESTION], BOTH, usage, scope="client", end=4, parent=outer if nested else None)
    trace = assemble([outer, inner])
    assert (len(trace.calls), trace.input_tokens, trace.output_tokens) == (2, 100, 7)


def test_a_model_span_around_a_whole_loop_adds_no_calls():
    outer = chat(0, [QUESTION], BOTH, end=50)
    answer = chat(20, [QUESTION, BOTH, fed_back("c1", "4"), fed_back("c2", "5")], says("Yes"), parent=outer)
    assert [call.result for call in calls(outer, chat(1, [QUESTION], BOTH, parent=outer), answer)] == ["4", "5"]


def test_totals_repeated_by_parents_count_once():
    root = span("run", 0, 50, {"gen_ai.usage.input_tokens": 30})
    step = span("step", 0, 50, parent=root)
    models = [chat(at, extra={"gen_ai.usage.input_tokens": at}, parent=step) for at in (10, 20)]
    assert assemble([root, step, *models]).input_tokens == 30
    assert assemble([root]).input_tokens == 30


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("Unknown tool parcel, should be one of: stock", [False, True]),
        ("Argument sku has the wrong type", [True, False]),
        ("Something broke", [False, False]),
        ("Max turns (1) exceeded before parcel", [False, False]),
    ],
)
def test_a_steps_error_goes_to_the_call_it_names(message, expected):
    step = span("step", 0, 10, error=message)
    reply = asks(("c1", "stock", {"sku": 1}), ("c2", "parcel", {"code": 2}))
    assert [bool(call.errors) for call in calls(step, chat(1, [QUESTION], reply, parent=step))] == expected


def test_an_exception_under_an_ok_status_is_an_error():
    [call] = calls(tool("stock", 0, 1, status=STATUS_OK, events=raised("ValueError", "no")))
    assert [(error.type, error.message) for error in call.errors] == [("ValueError", "no")]


def test_keys_are_the_same_whichever_spans_have_arrived():
    spans = [chat(0, [QUESTION], BOTH), tool("stock", 10, 20, "c1"), tool("stock", 11, 21, "c2")]
    final = {call.call_id: call.call_key for call in calls(*spans)}
    for some in itertools.chain.from_iterable(itertools.combinations(spans, size) for size in (1, 2)):
        assert all(final[call.call_id] == call.call_key for call in calls(*some))


def test_the_key_of_a_run_without_an_id_stays_valid_when_its_request_arrives():
    run = tool("stock", 10, 20, arguments={"sku": "B-2"})
    [early] = calls(run)
    assert [early.call_key in call.former_keys for call in calls(run, chat(0, [QUESTION], BOTH))] == [False, True]


@pytest.mark.parametrize("make", [lambda at: tool("a", at, at + 1, "c1"), lambda at: chat(at, [QUESTION], BOTH)])
def test_a_late_call_with_a_reused_id_does_not_take_a_known_key(make):
    late, known = make(0), make(50)
    keys = [call.call_key for call in calls(known)]
    found = assemble([late, known], arrivals={known.span_id: 1, late.span_id: 2}).calls
    assert [call.call_key for call in found[len(keys) :]] == keys
    assert len({call.call_key for call in found}) == 2 * len(keys)


@pytest.mark.parametrize(
    ("attributes", "status"),
    [({"rpc.grpc.status_code": 4}, 504), ({"rpc.response.status_code": "NOT_FOUND"}, 404), ({}, 0)],
)
def test_a_grpc_status_is_read_as_its_http_status(attributes, status):
    run = tool("a", 0, 10)
    request = span("s.Stock/Get", 1, 2, {"rpc.system": "grpc", "rpc.service": "s.Stock", **attributes}, run, error="")
    [call] = calls(run, request)
    assert [(one.host, one.status_code) for one in call.upstream] == [("s.Stock", status)]


@pytest.mark.parametrize(("reasons", "offered"), [(None, True), (["tool_calls"], True), (["stop"], False)])
def test_an_offer_binds_the_run_after_an_unrecorded_reply(reasons, offered):
    extra = {"gen_ai.tool.definitions": '[{"name": "stock"}]', "gen_ai.response.finish_reasons": reasons}
    [call] = calls(chat(0, extra=extra), tool("other", 20, 30))
    assert (call.offer is not None) == offered


@pytest.mark.parametrize(
    ("attributes", "query"),
    [
        ({"input.value": "Is it in stock?"}, "Is it in stock?"),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps([QUESTION])}, "Is it in stock?"),
        ({"input.value": '{"state": 1}'}, ""),
    ],
)
def test_with_no_model_span_the_query_is_the_agents_input(attributes, query):
    root = span("run", 0, 50, attributes)
    assert [call.query for call in calls(root, tool("a", 1, 2, parent=root), tool("b", 3, 4, parent=root))] == [
        query
    ] * 2


@pytest.mark.parametrize(("name", "offered"), [("stock", True), ("audit", False)])
def test_with_no_model_span_the_agents_list_is_the_offer_of_its_tools(name, offered):
    root = span("run", 0, 50, {"gen_ai.tool.definitions": '[{"name": "stock"}, {"name": "parcel"}]'})
    [call] = calls(root, tool(name, 1, 2, parent=root))
    assert (call.offer is not None) == offered


@pytest.mark.parametrize(
    ("kind", "own_error", "then_more", "upstream", "messages"),
    [
        (KIND_CLIENT, "failed", False, 1, ["failed"]),
        (KIND_CLIENT, "failed", True, 0, ["failed"]),
        (KIND_CLIENT, None, False, 0, []),
        (0, "failed", False, 0, ["failed", "refused"]),
        (0, "The order has already been shipped", False, 0, ["The order has already been shipped"]),
    ],
)
def test_the_last_span_under_a_failed_tool_explains_it(kind, own_error, then_more, upstream, messages):
    run = tool("a", 0, 10, error=own_error)
    more = [span("next", 3, 4, parent=run)] if then_more else []
    [call] = calls(run, span("backend", 1, 2, parent=run, error="refused", kind=kind), *more)
    assert (len(call.upstream), [error.message for error in call.errors]) == (upstream, messages)


def test_a_decision_governs_calls_until_the_next_one():
    first = span("route", 5, 6, {"rca.routing.candidates": ["a"], "rca.routing.query": "q", "rca.variant": "B"})
    second = span("route", 25, 26, {"rca.routing.candidates": [], "rca.routing.blocked": '["a"]'})
    trace = assemble([second, first, tool("a", 0, 1), tool("a", 10, 11), tool("a", 30, 31)])
    assert [call.decision for call in trace.calls] == [None, *trace.decisions]
    assert (trace.calls[1].query, trace.decisions[0].variant, trace.decisions[1].blocked) == ("q", "B", ["a"])


def test_the_last_feedback_in_the_trace_counts():
    early = span("a", 1, 2, {"rca.task.success": True, "rca.expected_tool": "stock"})
    trace = assemble([span("b", 0, 9, {"rca.task.success": False}), early])
    assert (trace.task_success, trace.expected_tool) == (False, "stock")


def test_the_nearest_value_of_each_dimension_wins():
    resource = {"service.name": "shop", "user.segment": "free", "deployment.environment": "prod", "team": "x"}
    root = span("run", 0, 99, {"user.id": 7, "user.segment": "vip", "gen_ai.request.model": "any"}, resource=resource)
    under = {"parent": root, "resource": resource}
    spans = [
        root,
        span("classify", 1, 2, {"rca.intent": "buy"}, **under),
        chat(3, [QUESTION], BOTH, {"gen_ai.request.model": "small", "gen_ai.conversation.id": "made up"}, **under),
        tool("stock", 10, 20, "c1", extra={"rca.dim.shelf": 3, "user.segment": "staff"}, **under),
        span("classify", 21, 22, {"rca.intent": "return", "session.id": "s1"}, **under),
        tool("stock", 30, 40, "c2", extra={"rca.dim.shelf": 4}, **under),
    ]
    one, two = assemble(spans, ["team"]).calls
    both = {"service.name": "shop", "deployment.environment.name": "prod", "team": "x", "gen_ai.request.model": "small"}
    assert one.dimensions == both | {"rca.intent": "buy", "rca.dim.shelf": "3", "user.segment": "staff"}
    assert two.dimensions == both | {"rca.intent": "return", "rca.dim.shelf": "4", "user.segment": "vip"}
    assert (one.user_id, one.session_id) == ("7", "s1")


def test_cycles_orphans_and_deep_chains_keep_their_calls():
    own, left, right, orphan = (tool(name, at, at + 1) for at, name in enumerate("abcd"))
    own.parent_span_id, orphan.parent_span_id = own.span_id, "f" * 16
    left.parent_span_id, right.parent_span_id = right.span_id, left.span_id
    chain = [span("root", 9000, 9001, {"user.id": "u"})]
    for depth in range(5000):
        chain.append(span("step", 8000 - depth, 9001, parent=chain[-1]))
    found = calls(own, left, right, orphan, tool("e", 10, 11, parent=chain[-1]), *chain)
    assert [(call.tool, call.user_id) for call in found] == [(name, "u") for name in "abcde"]


def test_a_thousand_parallel_calls_without_ids_are_all_matched():
    reply = asks(*((f"c{n}", "stock", {"sku": n}) for n in range(1000)))
    runs = [tool("stock", 2000 - n, 3000, arguments={"sku": n}, result=str(n)) for n in range(1000)]
    assert [call.result for call in calls(chat(0, [QUESTION], reply), *runs)] == [str(n) for n in range(1000)]


def test_a_tools_version_is_not_given_to_other_tools():
    found = calls(tool("a", 0, 1, extra={"rca.tool.version": "2"}), tool("b", 2, 3), tool("a", 4, 5))
    assert [call.dimensions.get("rca.tool.version") for call in found] == ["2", None, "2"]


def test_a_history_cut_by_the_sender_does_not_answer_later_calls_with_the_same_id():
    reply = asks(("c0", "stock", {}))
    cut = {"gen_ai.input.messages": json.dumps([QUESTION, reply, fed_back("c0", {"rows": [1, 2, 3]})])[:-8]}
    found = calls(chat(0, [QUESTION], reply), chat(10, None, reply, cut), chat(20, None, says("Done"), cut))
    assert [(call.ended, call.result_cut) for call in found] == [(True, True), (False, False)]


def test_identical_parallel_calls_without_ids_are_told_apart_by_what_the_model_heard():
    reply = asks(*((f"c{n}", "stock", {"sku": "A"}) for n in range(3)))
    history = [
        QUESTION,
        reply,
        fed_back("c0", "Failed: no shelf"),
        fed_back("c1", "Failed: no shelf"),
        fed_back("c2", "{'n': 4}"),
    ]
    runs = [tool("stock", 10 + n, 20, arguments={"sku": "A"}, error="no shelf" if n else None) for n in range(3)]
    found = calls(chat(0, [QUESTION], reply), *runs, chat(30, history, says("Partly")))
    assert [bool(call.errors) for call in found] == [True, True, False]


def test_one_id_on_every_call_of_a_reply_is_answered_in_order():
    reply = asks(*(("call", "stock", {"sku": n}) for n in range(100)))
    found = calls(chat(0, [QUESTION], reply), chat(10, [fed_back("call", str(n)) for n in range(100)]))
    assert [call.result for call in found] == [str(n) for n in range(100)]
