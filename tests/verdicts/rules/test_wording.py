"""Errors as several languages and libraries write them, and results that only look like errors."""

import pytest

from tests.verdicts.judging import call, label, verdicts

ARGUMENTS = {"id": "A-1042", "city": "Atlantis"}

FLAGGED = {
    "external/timeout": [
        "requests.exceptions.ReadTimeout: HTTPSConnectionPool(host='x.io', port=443): Read timed out. (read timeout=5)",
        "connect ETIMEDOUT 10.1.2.3:443",
        "rpc error: code = DeadlineExceeded desc = context deadline exceeded",
        "4 DEADLINE_EXCEEDED: Deadline exceeded after 2.0s",
        "java.net.http.HttpTimeoutException: request timed out",
        "canceling statement due to statement timeout",
        "Server error '504 Gateway Timeout' for url 'https://x.io/a'",
        "read tcp 10.0.0.1:3->10.0.0.2:443: i/o timeout",
        "The inventory service did not respond within 3 seconds",
        "调用上游接口超时",
    ],
    "external/unavailable": [
        "HTTPSConnectionPool(host='x.io', port=443): Max retries exceeded (Caused by NameResolutionError())",
        "ConnectionRefusedError: [Errno 111] Connection refused (timeout=5)",
        "getaddrinfo ENOTFOUND api.x.io",
        "java.net.UnknownHostException: api.x.io",
        "feign.FeignException$ServiceUnavailable: [503] during [GET] to [http://x/a]",
        "rpc error: code = Unavailable desc = transport is closing",
        "unexpected status code: 502",
        "Error code: 429 - {'error': {'message': 'Slow down'}}",
        "An error occurred (ThrottlingException) when calling the Query operation: Rate exceeded",
        "Missing bearer token",
        "InvalidApiKeyError: Incorrect API key provided",
        "HTTP Error 401: Unauthorized",
        "[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed",
        "Response status code does not indicate success: 500 (Internal Server Error).",
        "redis.exceptions.ConnectionError: Error 111 connecting to cache:6379.",
        "访问过于频繁，已被限流",
        "数据库连接失败",
    ],
    "external/schema_mismatch": [
        "requests.exceptions.JSONDecodeError: Expecting value: line 1 column 1 (char 0)",
        "json: cannot unmarshal string into Go struct field Quote.price of type float64",
        "com.fasterxml.jackson.core.JsonParseException: Unexpected character ('<' (code 60))",
        "Unexpected token < in JSON at position 0",
        "响应解析失败",
    ],
    "tool/timeout": ["TimeoutError", "Tool execution timed out after 30s", "MCP error -32001: Request timed out"],
    "tool/business_logic": [
        "AttributeError: 'NoneType' object has no attribute 'get'",
        "ZeroDivisionError: float division by zero",
        "TypeError: rates.map is not a function",
        "ReferenceError: total is not defined",
        "runtime error: index out of range [3] with length 3",
        "java.lang.ArrayIndexOutOfBoundsException: Index 5 out of bounds for length 5",
        "Object reference not set to an instance of an object.",
        "called `Option::unwrap()` on a `None` value",
        "ModuleNotFoundError: No module named 'openpyxl'",
        "Insufficient funds for this transfer",
        "The refund window has closed",
        "The quotation is no longer available",
        "Account A-1042 is frozen",
        "该订单已发货，无法取消",
    ],
    "llm/parameter_error": [
        "FileNotFoundError: [Errno 2] No such file or directory: 'Atlantis'",
        "ValueError: unknown city Atlantis",
        "No customer with id A-1042",
        "Request failed with status code 422",
        "city must be one of Oslo, Paris",
        "data must have required property 'date'",
        "Key: 'Req.Date' Error:Field validation for 'Date' failed on the 'required' tag",
        "rpc error: code = InvalidArgument desc = page_size is negative",
        "java.time.format.DateTimeParseException: Text 'Atlantis' could not be parsed at index 0",
        "缺少必填参数 date",
        "用户不存在",
    ],
    "llm/semantic_mismatch": [
        "Unknown tool: lookup",
        "ToolNotFoundError",
        "No ToolCallback found for tool name: lookup",
    ],
    "interrupted": ["GraphInterrupt: waiting for approval", "The operation was canceled."],
    "failed": ["", "Something went wrong", "E1042", "boom", "操作失败"],
}

RETURNED = [
    ({"error": "rate limit exceeded"}, "external/unavailable"),
    ("{'error': 'upstream returned 503 Service Unavailable'}", "external/unavailable"),
    ({"ok": False, "error": "channel_not_found"}, "llm/parameter_error"),
    ({"status": "error", "message": "Connection refused"}, "external/unavailable"),
    ({"errcode": 45009, "errmsg": "api freq out of limit"}, "external/unavailable"),
    ({"code": 10001, "msg": "库存不足", "data": None}, "tool/business_logic"),
    ({"statusCode": 504, "body": "{}"}, "external/timeout"),
    ({"data": None, "errors": [{"message": "Variable $id is invalid"}]}, "llm/parameter_error"),
    ({"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "Bad"}}, "llm/parameter_error"),
    ({"result": {"content": [{"type": "text", "text": "quota used up"}], "isError": True}}, "external/unavailable"),
    ({"output": '{"data": {"success": false, "message": "Card declined"}}'}, "tool/business_logic"),
    ([{"type": "text", "text": "Error: request timed out"}], "external/timeout"),
    ({"title": "Not Found", "status": 404, "detail": "No such order"}, "llm/parameter_error"),
    ({"order_id": "A-1042", "error": "order not found"}, "llm/parameter_error"),
    ({"order_id": "A-1042", "status": "failed", "error": "upstream timed out"}, "external/timeout"),
    ({"exit_code": 2, "stdout": "", "stderr": "conversion stopped"}, "tool/business_logic"),
    (
        'Traceback (most recent call last):\n  File "t.py", line 3, in f\n    get(timeout=5)\nKeyError: 3',
        "tool/business_logic",
    ),
    ("TypeError: x is undefined\n    at run (/app/timeout.js:4:9)", "tool/business_logic"),
    ("<html><head><title>502 Bad Gateway</title></head><body>nginx</body></html>", "external/unavailable"),
    ("\x1b[31mError:\x1b[0m invalid date", "llm/parameter_error"),
    ("❌ Payment failed: card declined", "tool/business_logic"),
    ("Stripe error: rate limited", "external/unavailable"),
    ("Sorry, the service is temporarily unavailable.", "external/unavailable"),
    ("查询失败：网络异常", "external/unavailable"),
    ("未知错误", "failed"),
    ("Order A-1042 cannot be cancelled once it has shipped.", "tool/business_logic"),
    ("Failed to update the order: 503", "external/unavailable"),
    ('{"error": "the upstream answered 503 and sent this page: <html><bo', "external/unavailable"),
]

SUCCESSES = [
    ("lookup", {"errors": [], "data": {"id": 1}}),
    ("lookup", {"error": None, "result": 3}),
    ("lookup", {"error_code": 0, "error_message": "", "items": []}),
    ("lookup", {"errcode": 0, "errmsg": "ok"}),
    ("lookup", {"error_code": 0, "error_msg": "success"}),
    ("lookup", {"code": 200, "msg": "操作成功", "data": []}),
    ("lookup", {"error": False, "message": "done"}),
    ("lookup", {"error": "none"}),
    ("lookup", []),
    ("lookup", ""),
    ("lookup", "No results found."),
    ("lookup", {"error": "No results found"}),
    ("weather", {"success": False, "error": "No results found for 'Atlantis'"}),
    ("search_flights", {"error": "No flights found"}),
    ("web_search", "Error: No results found."),
    ("get_settings", "Two-factor login is not enabled"),
    ("disable_integration", "The integration is disabled"),
    ("bash", 'INFO:     10.0.0.1:80 - "GET /a HTTP/1.1" 503 Service Unavailable'),
    ("bash", '10.0.0.1 - - "GET /a HTTP/1.1" 502 Bad Gateway'),
    ("lookup", "Could not find any flights for that day"),
    ("lookup", "未找到相关结果"),
    ("add", {"result": 503}),
    ("fit_model", {"error": 0.031, "epochs": 12}),
    ("fit_model", "Mean squared error: 0.031"),
    ("get_metrics", {"errors": 12, "requests": 900}),
    ("get_metrics", "Error rate: 0.2% over the last hour"),
    ("run_import", "Imported 120 rows, 0 errors"),
    ("run_tests", "12 passed, 0 failed"),
    ("run_tests", "Tests failed: 0"),
    ("run_check", "检查完成，未发现异常"),
    ("run_check", "没有错误"),
    ("validate_iban", {"valid": False, "error": "bad checksum"}),
    ("lint", {"file": "a.py", "errors": [{"line": 3, "message": "unused import"}]}),
    ("get_job", {"job_id": "j7", "status": "failed", "error": "out of memory"}),
    ("get_policy", "Basic fares cannot be changed."),
    ("get_job", "Job 42 failed with exit code 137"),
    ("get_build_status", "Build 981 failed: 3 tests are red"),
    ("list_payments", [{"id": 1, "status": "failed"}, {"id": 2, "status": "failed"}]),
    ("search_logs", {"hits": [{"level": "error", "message": "connection refused"}], "total": 1}),
    ("search_logs", {"results": [{"error": "timeout"}]}),
    ("search_logs", "ERROR connection refused\nERROR connection refused"),
    ("search_logs", "ERROR: database timed out"),
    ("search_logs", "2026-03-01T10:00:00Z ERROR request timed out"),
    ("search_logs", 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 1'),
    ("search_logs", "Found 3 lines: connection refused"),
    ("search_docs", "Error handling in Go relies on return values."),
    ("search_docs", "HTTP 503 means that the server is unavailable."),
    ("search_docs", "Error 429 is returned when a client sends too many requests."),
    ("search_docs", "How to fix ECONNREFUSED in Node.js"),
    ("create_ticket", "Ticket 88 created: login failed with 401 Unauthorized"),
    ("create_ticket", {"id": 88, "title": "Error: login failed"}),
    ("read_file", {"path": "notes.txt", "content": "Error: this is only a note"}),
    ("bash", {"exit_code": 0, "stdout": "error: none", "stderr": "warning: deprecated"}),
    ("bash", "exitcode: 0 (execution succeeded)\nCode output: Error: caught and handled"),
]


@pytest.mark.parametrize("expected", FLAGGED)
def test_flagged_errors(judge, expected):
    errors = FLAGGED[expected]
    got = verdicts(judge, *(call(arguments=ARGUMENTS, error=error) for error in errors))
    assert {error: (label(v), v["rule"]) for error, v in zip(errors, got, strict=True) if label(v) != expected} == {}


def test_errors_returned_as_results(judge):
    got = verdicts(judge, *(call("update_order", ARGUMENTS, result) for result, _ in RETURNED))
    pairs = zip(RETURNED, got, strict=True)
    assert {str(result): (label(v), v["rule"]) for (result, expected), v in pairs if label(v) != expected} == {}


def test_a_lookup_that_fails_is_not_a_record_of_failure(judge):
    results = [
        {"user_id": 7, "success": False, "status": "throttled", "error": "rate limit"},
        {"user_id": 7, "status": "503", "error": "no answer"},
        {"timestamp": "2026-03-01T10:00:00Z", "status": 503, "error": "Service Unavailable", "path": "/users/7"},
    ]
    got = verdicts(judge, *(call("get_user", ARGUMENTS, result) for result in results))
    assert {label(verdict) for verdict in got} == {"external/unavailable"}


def test_results_that_only_mention_errors(judge):
    got = verdicts(judge, *(call(tool, ARGUMENTS, result) for tool, result in SUCCESSES))
    assert [case for case, verdict in zip(SUCCESSES, got, strict=True) if verdict["outcome"] != "ok"] == []


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ({"error": "SERVICE_NOT_AVAILABLE"}, "external/unavailable"),
        ({"ok": False, "error": "token_revoked"}, "external/unavailable"),
        ("Error executing tool dns_lookup: zone not found", "llm/parameter_error"),
        ("Error: Note not found. Search for it first.", "llm/parameter_error"),
        ("Error: Search for a note first.", "tool/business_logic"),
        ("Error: Policy P-12 not found", "llm/parameter_error"),
        ("Error: ffmpeg not found", "tool/business_logic"),
        ("Style 'Fancy' not found in document", "llm/parameter_error"),
        ("Failed. Please try another way.", "failed"),
        (f"Permission to use update_note with command {'a b ' * 300}has been denied.", "tool/business_logic"),
        ("Calendar sync is not enabled", "tool/business_logic"),
        ("This tool no longer exists.", "llm/semantic_mismatch"),
        ("parent_id mustn't be set", "llm/parameter_error"),
        ("[Errno 2] No such file or directory: './cache/run_7.txt'", "tool/business_logic"),
        ({"error": "No matches found"}, "llm/parameter_error"),
        ({"error": "No results found because the service is down"}, "external/unavailable"),
        ({"error": "No results found", "status": 503}, "external/unavailable"),
    ],
)
def test_codes_names_and_advice_are_told_from_the_cause(judge, result, expected):
    (verdict,) = verdicts(judge, call("update_note", ARGUMENTS, result))
    assert label(verdict) == expected


@pytest.mark.parametrize("result", ["Error: could not weigh A-1042", "❌ The flux is off", "Error: the output is odd"])
def test_an_error_that_gives_no_cause_gets_a_guess_at_most(judge, result):
    (verdict,) = verdicts(judge, call("update_note", ARGUMENTS, result))
    assert verdict["outcome"] == "failed"
    assert verdict["gap"] or verdict["basis"] == "guess"


def test_a_chinese_sentence_counts_as_details(judge):
    (verdict,) = verdicts(judge, call(arguments=ARGUMENTS, error="通量电容器出现了某种状况"))
    assert verdict["gap"] == "input_schema"
