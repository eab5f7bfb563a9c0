"""The same words mean different things from a shell, an editor, a log reader and a search."""

from tests.verdicts.judging import call, label, verdicts

MODEL, TOOL, DOWN = "llm/parameter_error", "tool/business_logic", "external/unavailable"
TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    run()\n'

SHELL = [
    ("python a.py | tail", f"{TRACEBACK}shop.ImproperlyConfigured: no settings", MODEL),
    ("python a.py", f"exit code: 1\nticket 4: connection refused\n{TRACEBACK}ValueError: odd", MODEL),
    ("python a.py", f"{TRACEBACK}TypeError: Object of type set is not JSON serializable", MODEL),
    ("python a.py", f"{TRACEBACK}requests.ConnectionError: connection refused", DOWN),
    ("pytest", "FAILED t.py::test_a - AssertionError: got status code 500\n1 failed in 0.2s", MODEL),
    ("node a.js", "a.js:1\nthrow e\n^\n\nError: boom\n    at a.js:1:7\n\nNode.js v20.1.0", MODEL),
    ("ls | xargs stat", "a\nb\nc\nstat: cannot statx 'x': No such file or directory\nd\ne\nf", MODEL),
    ("column -z", "Usage: column [options]", MODEL),
    ("sleep 99", "The command 'sleep 99' was cancelled because it took more than 30 seconds.", "tool/timeout"),
    ("cat notes", "Error: command timed out", "tool/timeout"),
    ("column --help", "Usage: column [options]", "ok"),
    ("cat notes", "Error: the disk is full\nretry failed", "ok"),
    ("git log --oneline", "a1b2c3d Fix file not found on Windows", "ok"),
    ("mkdir -v a", "mkdir: created directory 'a'", "ok"),
    ("cat a.py", "<returncode>0</returncode>\n<output>\nerror: x\n</output>", "ok"),
]
OTHERS = [
    ("edit", "No replacement was made, because\n  raise TimeoutError()\nis not in the file.", MODEL),
    ("scroll", "No document is open. Use the open command first.", TOOL),
    ("cancel_ticket", "No ticket found with ID 9.", MODEL),
    ("set_volume", "Volume must be between 0 and 10.", MODEL),
    ("book_room", "That slot is already booked.", TOOL),
    ("save", [1, "Folder not found"], MODEL),
    ("save", "ToolResult(success=False, error='folder not found')", MODEL),
    ("geocode", {"results": [], "status": "OVER_QUERY_LIMIT"}, DOWN),
    ("geocode", {"status": 302, "message": "今日配额超限"}, DOWN),
    ("geocode", {"detail": [{"loc": ["query", "q"], "msg": "field required"}]}, MODEL),
    ("get_object", "<Error><Code>NoSuchKey</Code><Message>Gone</Message></Error>", MODEL),
    ("visit_page", "Address: https://example.com\nTitle: Error 403\n\nGo away", DOWN),
    ("click", "Error: Timeout 500ms exceeded.\n  - waiting for locator('#buy')", "tool/timeout"),
    ("translate_it", "Function translate_it does not exist. Choose another.", "llm/semantic_mismatch"),
    ("decompile", "Error: Function main not found in a.out", MODEL),
    ("read_file", "File /data/a.csv does not exist", MODEL),
    ("save", "Observed output of cmd `save` executed:\n{'observation': 'no such folder', 'success': False}", MODEL),
    ("browse", "('Error: the request timed out', None)", "external/timeout"),
    ("write_file", "Permission to write here was not granted.", TOOL),
    ("kill_shell", "Error: shell 4 is not running", TOOL),
    ("open_tab", "Error: could not find Firefox on this machine", TOOL),
    ("list_fields", "Error: 1 validation error for list_fieldsOutput", "tool/schema_mismatch"),
    ("search", "The first launch failed due to a stuck valve.", "ok"),
    ("get_news", "1. 火箭发射失败，原因正在调查", "ok"),
    ("pod_logs", "panic: runtime error: invalid memory address", "ok"),
    ("file_exists", "The file does not exist.", "ok"),
    ("sql", [{"id": 1, "error": "timeout"}], "ok"),
    ("get_health", {"status": "degraded", "errors": ["cache slow"]}, "ok"),
    ("get_metrics", {"status": "no_data", "error": "Nothing in this range"}, "ok"),
]


def test_shell_output(judge):
    got = verdicts(judge, *(call("bash", {"command": command}, output) for command, output, _ in SHELL))
    assert [(case, label(v)) for case, v in zip(SHELL, got, strict=True) if label(v) != case[2]] == []


def test_other_tools(judge):
    got = verdicts(judge, *(call(tool, {"id": 9}, result) for tool, result, _ in OTHERS))
    assert [(case, label(v)) for case, v in zip(OTHERS, got, strict=True) if label(v) != case[2]] == []


def test_a_runners_framing_does_not_put_different_errors_in_one_template(judge):
    outputs = [
        f"exitcode: 1 (execution failed)\nCode output: {printed}\n{TRACEBACK}{raised}"
        for printed, raised in (("one", "KeyError: 'a'"), ("two", "KeyError: 'b'"), ("one", "OSError: no disk"))
    ]
    got = verdicts(judge, *(call("python", {"code": "run()"}, output) for output in outputs))
    assert [v["error_template"] for v in got] == ["KeyError: <value>", "KeyError: <value>", "OSError: no disk"]
