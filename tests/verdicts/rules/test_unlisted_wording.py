"""Errors in words that no rule lists, and results that are built much like them."""

import pytest

from tests.verdicts.judging import call, label, verdicts

MODEL, TOOL, DOWN = "llm/parameter_error", "tool/business_logic", "external/unavailable"
ARGUMENTS = {"shelf": "S-17", "max_weight": 40, "title": "Lamp does not glow"}

COMPLAINTS = [
    ("move_crate", "The hoist is not anchored", TOOL),
    ("move_crate", "Only foremen may lift crates", TOOL),
    ("move_crate", "The shelf was edited elsewhere. Read it again before retrying.", TOOL),
    ("get_crate", "max_weight has to stay under the hoist's rating", MODEL),
    ("get_crate", "No shelf given.", MODEL),
    ("get_crate", "That path is not shared. Use the public one instead.", MODEL),
    ("get_crate", "查不出该货架，请确认编号", MODEL),
    ("get_crate", "Error: S-17 holds no crates of that sort", MODEL),
    ("get_crate", "Error: shelf and max_weight cannot be combined", MODEL),
    ("get_crate", "Error: the depot's server is having a bad day", DOWN),
    ("get_crate", "Error: the depot sent no manifest", "external/schema_mismatch"),
    ("get_crate", "Error: no such file: /srv/rate_limit/timeout.txt", MODEL),
    ("get_crate", "Error: the depot wants more rights (403)", DOWN),
    ("get_crate", "Error: function 'get_crate' is unknown", "llm/semantic_mismatch"),
    ("get_crate", f"Shelf 'S-17' not found. Available shelves: {'A-1, ' * 200}", MODEL),
    ("get_crate", "socket hang up", DOWN),
    ("get_crate", "Command get_crate returned: Error: no shelf matched", MODEL),
    ("get_crate", "spawn /opt/depot/scale EACCES", TOOL),
    ("get_crate", "Error: Unknown action 'tip'. Use: lift, lower", MODEL),
    ("get_crate", "This connector requires authentication.", DOWN),
    ("get_crate", '{"response": "\\"<html><title>Forbidden</title></html>\\""}', DOWN),
    ("weigh_crate", "weigh_crate timed out after 9s, perhaps during a navigation", "tool/timeout"),
    ("evaluate_script", "Error: Cannot read properties of null (reading 'weigh')", MODEL),
    ("bash", "Exit code 1\nrate_limit.py\ncat: crates.csv: No such file or directory", MODEL),
]
ANSWERS = [
    ("move_crate", "Crate moved, and you must sign for it by noon"),
    ("move_crate", "The crate will not be weighed again"),
    ("create_ticket", "Ticket 4 Lamp does not glow"),
    ("get_rules", "Crates must weigh under 50 kg"),
    ("get_rules", "Crates are not insured. Please check the terms."),
    ("can_move_crate", "This hoist cannot move crates."),
    ("stop_hoist", "Server disconnected."),
    ("get_complaint", "The driver reports a network error at the gate."),
    ("concierge", "Please provide your name, and I will look."),
    ("ask_user", "I don't know the id, use my name instead."),
]
WRAPPED = [
    ("get_crate", '{"error": "no such shelf"}\n\n[This tool has failed twice in this turn]', MODEL),
    ("get_crate", '<tool_result name="get_crate">\n{"error": "no such shelf"}\n</tool_result>', MODEL),
    ("get_crate", '```json\n{"ok": false, "message": "rate limit"}\n```', DOWN),
    ("get_crate", 'Tool result: {"ok": false, "message": "rate limit"}', DOWN),
    ("get_crate", "[depot] Failed to connect", DOWN),
    ("get_crate", {"shelf": "S-17", "message": "shelf not found"}, MODEL),
    ("get_crate", {"error": "Bad news", "response": "You are over your quota"}, DOWN),
    ("get_crate", '{"error": "one line of a log"}\n{"error": "and the next"}', "ok"),
    ("shell", {"output": "odd", "metadata": {"exit_code": 1}}, MODEL),
    ("shell", {"output": "Error: handled", "metadata": {"exit_code": 0}}, "ok"),
    ("shell", "Command: make\nFolder: .\nOut: odd\nExit Code: 2\nSignal: none\nGroup: 4", MODEL),
    ("shell", "Command: make\nFolder: .\nExit Code: 0\nSignal: none\nerror: retried", "ok"),
    ("shell", "building\n[The command has no new output after 9 seconds.]", "tool/timeout"),
    ("shell", "This command is not allowed here", TOOL),
    ("shell", "Error: the sandbox is not awake", TOOL),
]


@pytest.mark.parametrize(
    "cases", [COMPLAINTS, [(*case, "ok") for case in ANSWERS], WRAPPED], ids=["complaints", "answers", "wrapped"]
)
def test_results(judge, cases):
    got = verdicts(judge, *(call(tool, ARGUMENTS, result) for tool, result, _ in cases))
    assert [(case, label(v), v["rule"]) for case, v in zip(cases, got, strict=True) if label(v) != case[2]] == []


@pytest.mark.parametrize(
    ("command", "result", "verdict"),
    [
        ("ls | grep crate", "Exit code 1", "ok"),
        ("rg crate .", {"output": "", "exit_code": 1}, "ok"),
        ("grep crate stock.csv", "Exit code 2", MODEL),
        ("grep crate stock.csv && ./weigh", "Exit code 1", MODEL),
        ("./weigh | grep crate", "Exit code 1\nweigh: cannot open the scale", MODEL),
        ("curl -s depot/crates", "Exit code 7", DOWN),
        ("curl -s -m 2 depot/crates", "Exit code 28", "external/timeout"),
        ("./weigh", "Exit code 7", MODEL),
        ("./weigh", "Exit code 137", TOOL),
    ],
)
def test_an_exit_code_means_what_its_program_means_by_it(judge, command, result, verdict):
    assert [label(got) for got in verdicts(judge, call("bash", {"command": command}, result))] == [verdict]


START_UP = "/opt/tools/env.sh: line 9: /bin/ps: Operation not permitted\n/home/dev/.zshrc:4: operation not permitted\n"
CODEX_FORMS = [
    "failed in sandbox LinuxSeccomp with execution error: sandbox denied exec error, "
    "exit code: {}, stdout: , stderr: {}".format,
    "Exit code: {}\nWall time: 0.1 seconds\nOutput:\n{}".format,
    lambda code, output: {"output": output, "metadata": {"exit_code": code}},
]


@pytest.mark.parametrize("form", CODEX_FORMS)
@pytest.mark.parametrize("noise", ["", START_UP])
def test_a_command_in_a_sandbox_is_judged_by_what_it_said_itself(judge, form, noise):
    cases = [
        ("rg crate src", 1, "", "ok"),
        ("TMPDIR=/tmp rg crate", 1, "", "ok"),
        ("rg 'a(' src", 2, "rg: regex parse error: unclosed group", MODEL),
        ("cat (a)", 1, "zsh:1: no matches found: (a)", MODEL),
        ("test -f crates.csv", 1, "", MODEL),
        ("touch /srv/a", 1, "touch: /srv/a: Operation not permitted", TOOL),
        ("rm /srv/a", 1, "rm: cannot remove '/srv/a': Read-only file system", TOOL),
        ("/opt/depot/weigh.sh", 1, "/opt/depot/weigh.sh: line 2: /srv/a: Operation not permitted", TOOL),
    ]
    made = [call("shell", {"command": ["zsh", "-lc", line]}, form(code, noise + said)) for line, code, said, _ in cases]
    assert [label(got) for got in verdicts(judge, *made)] == [case[-1] for case in cases]


def test_permission_denied_is_the_sandboxs_doing_where_codex_says_so(judge):
    result = CODEX_FORMS[0](1, "rm: cannot remove '/srv/a': Permission denied")
    assert verdicts(judge, call("shell", {"command": "rm /srv/a"}, result))[0]["rule"] == "sandbox_refusal"


@pytest.mark.parametrize("flagged", [True, False])
@pytest.mark.parametrize(
    ("command", "output", "template"),
    [
        ("git push", "Exit code 128\nfatal: no upstream branch", "fatal: no upstream branch"),
        (
            "cat a/b.csv",
            "Exit code 1\ncat: a/b.csv: No such file or directory",
            "cat: <value>: No such file or directory",
        ),
        (
            "npm run build",
            "Exit code 2\n\n> depot build\n> tsc\n\nsrc/a.ts(3,1): error TS2304: Cannot find name 'x'.",
            "<value>(<value>): error <value>: Cannot find name <value>.",
        ),
        (
            "python a.py",
            'Exit code 1\nloading\nTraceback (most recent call last):\n  File "a.py"\nValueError: odd',
            "ValueError: odd",
        ),
        ("./weigh", "Error: Exit code 3\nthe scale is stuck", "the scale is stuck"),
        ("cd depot && UNIT=kg ./weigh 'a|b'", "Exit code 3", "weigh failed with no output"),
        ("python3 -c pass", "Exit code 2", "python failed with no output"),
        ("diff a b c", "Exit code 2\ndiff: extra operand\nTry 'diff --help' for more", "diff: extra operand"),
        ("make", "Exit code 2", "make failed with no output"),
    ],
)
def test_a_shell_failure_is_grouped_by_its_reason_and_not_by_its_exit_code(judge, command, output, template, flagged):
    made = call("Bash", {"command": command}, output, error=output if flagged else None)
    assert verdicts(judge, made)[0]["error_template"] == template


@pytest.mark.parametrize("tool", ["get_crate", "move_crate"])
@pytest.mark.parametrize(
    ("failure", "success"),
    [
        ("Verbindung zum Server fehlgeschlagen.", "Verbindung zum Server hergestellt."),
        ("La connexion au serveur a échoué.", "Connexion au serveur établie."),
        ("Falló la conexión con el servidor.", "Conexión con el servidor establecida."),
        ("A conexão com o servidor falhou.", "Conexão com o servidor estabelecida."),
        ("Connessione al server non riuscita.", "Connessione al server riuscita."),
        ("Verbinding met de server mislukt.", "Verbinding met de server gemaakt."),
        ("Połączenie z serwerem nie powiodło się.", "Połączono z serwerem."),
        ("Sunucuya bağlantı başarısız oldu.", "Sunucuya bağlantı kuruldu."),
        ("Не удалось подключиться к серверу.", "Подключение к серверу установлено."),
        ("サーバーへの接続に失敗しました。", "サーバーに接続しました。"),
        ("서버 연결에 실패했습니다.", "서버에 연결되었습니다."),
    ],
)
def test_a_short_failure_in_another_language_is_told_from_its_opposite(judge, tool, failure, success):
    got = verdicts(judge, call(tool, ARGUMENTS, failure), call(tool, ARGUMENTS, success))
    assert list(map(label, got)) == [DOWN, "ok"]
