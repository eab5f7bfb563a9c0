"""Reads the output of a shell, an interpreter or a program: exit codes, tracebacks and complaints."""

import re
from typing import Any

from rca.ingest.shortening import QUOTED
from rca.verdicts.results.phrases import anywhere, opening

LOG_LINE = re.compile(
    r"\W*(?:(?:ERROR|FATAL|WARN\w*)\b(?!: )|(?:INFO|DEBUG)\b)|.{0,30}\d\d:\d\d:\d\d"
    r'|\d.{0,80}"[A-Z]{3,7} /\S* HTTP/[\d.]+" \d{3}'
)
# By convention, a line on standard error starts with the name of the program.
PROGRAM = re.compile(r"(?:/[\w./-]*/)?(-?[a-z][\w.+-]{0,30}): (?![Ww]arning|WARNING|note|info)\S")
TRACEBACK = re.compile(
    r"Traceback \(most recent call last\)|^goroutine \d+ \[|^thread '[^'\n]*' panicked|^[ \t]+at \S[^\n]*:\d+\)?$"
    r'|^[ \t]*File "[^"\n]+", line \d+',
    re.MULTILINE,
)
NUMBERED_LINE = re.compile(r"\S+:\d+:(?!\d+: (?:fatal )?error| error| syntax error)|\s*\d+[:\t→]")

_PYTHON_TRACEBACK = "Traceback (most recent call last)"
_EXIT = re.compile(
    r"(?:\bexit(?:ed)?[ _]?(?:with )?(?:non-zero )?(?:exit |return |error )?(?:code|status)|\breturn[ _]?code|退出码)"
    r"[\s:=：>\"']*(-?\d{1,3})\b",
    re.IGNORECASE,
)
_OWN_FIRST = re.compile(r"\W?(?:command|process|exit|return|failed in sandbox)", re.IGNORECASE)
_OWN_LAST = re.compile(r"\[(?:the )?command", re.IGNORECASE)
_FIELD = re.compile(r"[A-Z][a-z]+(?: \w+)?: ")
_EXIT_FIELD = re.compile(r"(?:exit code:|process exited with code) (-?\d{1,3})", re.IGNORECASE)
_NOT_RUN = opening("command_not_run")
_RAISED = re.compile(
    r"^(?:Std(?:out|err): )?(?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception|Timeout|NotFound|Denied|Exceeded)"
    r"(?::|$|\(['\"])",
    re.MULTILINE,
)
_FRAME_THEN_EXCEPTION = re.compile(r'^ +File ".*\n(?: .*\n){0,4}(?:\w+\.)*[A-Z]\w+(?::|$)', re.MULTILINE)
_DIAGNOSIS = anywhere("program_complaint")
_PROGRESS = re.compile(r"\S+ (?:removing leading|creat(?:ed|ing) |removed |/\S*$|/\S* /)", re.IGNORECASE)
_SHELL_LINE = re.compile(r"(?:(?<!\.)sh|-c): line \d+: (?!.*warning)")
_COMPILER_LINE = re.compile(r"\S+\.go:\d+:\d+: ")
_START = r"(?:^|[|;&(`\[\n]|xargs (?:-\S+ )*|-exec |sudo )\s*"
_SHOWS_TEXT = re.compile(
    rf"{_START}(?:(?:z?cat|tail|head|less|nl|strings|z?grep|rg|diff|journalctl|dmesg|sed -n) "
    r"|git (?:log|show|diff)|\w+ (?:logs|describe) )"
)
_RUNS_PROGRAM = re.compile(rf"{_START}(?:python|pytest|node|npm|make|gcc|g\+\+|java|go |cargo|pip|\./)")
_ENDS_IN_SEARCH = re.compile(
    rf"{_START}(?:\w+=\S* )*(?:[zefp]?grep|rg|ag|which|git grep) (?:'[^']*'|\"[^\"]*\"|>&|\\.|[^;&|\n])*+$"
)
_THROUGH_SHELL = re.compile(r"(?:/\w+)*/?(?:ba|z)?sh -l?c (['\"])(.*)\1", re.DOTALL)
_ONLY_EXIT = re.compile(
    r"\W*+(?:error\W*+)?(?:(?:(?:command|process) (?:failed|exited) with )?(?:exit[ _]?)?code\W++\d+\W*+)?",
    re.IGNORECASE,
)
_ALL_WELL = re.compile(r"\W*all (?:\w+ ){1,2}passed", re.IGNORECASE)
_ASKS_FOR_HELP = re.compile(r"help|\s-h\b|\bman ")
# Lines that a runner puts around what a program wrote.
_FRAMING = re.compile(
    r"^(?:(?:error: )?exit ?code:? -?\d+(?: \([\w ]+\))?|command `.*` failed with return code -?\d+"
    r"|<returncode>.*|</?output>|wall time: .*"
    r"|chunk id: \w+|process exited with code -?\d+|original token count: \d+)$\n?"
    r"|^(?:(?:code )?output|std(?:out|err)):[ \n]?",
    re.IGNORECASE | re.MULTILINE,
)
# Some versions of Codex say this of nearly every exit code but 0, whether or not the sandbox had a part in it.
_IN_SANDBOX = re.compile(
    r"\Afailed in sandbox .{1,80} denied exec error, exit code: (-?\d+), stdout: ((?s:.*?))(?:, stderr: ?|\Z)"
)
# A login shell runs these before the command, and goes on whatever they say.
_START_UP = re.compile(
    r"^(?=/\S{1,200} )(?:(?:/(?:opt|usr|etc)|\S*/\.\w+)\S*/([\w-]+)\.sh|\S*/(\.\w+)):(?: line )?\d+: .*\n?",
    re.MULTILINE,
)
_SAYS_WHY = re.compile(f"Error|{PROGRAM.pattern}|{_RAISED.pattern}")
_REASON = anywhere("program_complaint", "code_mistake", "failed_checks")
_LAST_PROGRAM = re.compile(r"(?:.*(?:&&|[;|]))?\s*(?:\w+=\S* +|sudo +)*(?:\S*/)?([A-Za-z_+-]+)[\w.-]*(?!\S)")


def command_in(arguments: Any) -> str:
    """The command line, whether it was given as a text or as words, and without the shell that was asked to run it."""
    if isinstance(arguments, dict):
        named = (arguments[name] for name in ("command", "cmd", "commands", "script", "code") if name in arguments)
        arguments = next(named, None) or "\n".join(value for value in arguments.values() if isinstance(value, str))
    if isinstance(arguments, list):
        words = [str(word) for word in arguments[:100]]
        through_shell = len(words) == 3 and words[1] in ("-c", "-lc", "-ic", "-Command")
        return words[2] if through_shell else " ".join(words)
    if not isinstance(arguments, str):
        return ""
    return found[2] if (found := _THROUGH_SHELL.fullmatch(arguments)) else arguments


def only_shows_text(command: str) -> bool:
    """Whether the command only prints stored text. Its own errors are then those that start with its name."""
    return bool(_SHOWS_TEXT.search(command)) and not _RUNS_PROGRAM.search(command)


def exit_code(lines: list[str], reports_on_others: bool) -> int | None:
    if reports_on_others:
        own = [line for line, start in ((lines[0], _OWN_FIRST), (lines[-1], _OWN_LAST)) if start.match(line)]
    else:
        own = [line for line in (*lines[:2], *lines[-2:]) if not line.startswith((" ", "\t"))]
    for line in own:
        lower = line.lower()
        mentioned = "exit" in lower or "return" in lower or "退出" in lower
        if not mentioned or NUMBERED_LINE.match(line) or (LOG_LINE.match(line) and not lower.startswith("command")):
            continue
        if found := _EXIT.search(line):
            return int(found[1])
    return None


def exit_code_in_form(lines: list[str]) -> int | None:
    """The exit code from a runner that reports in labelled fields, one to a line."""
    if len(lines) < 3 or not _FIELD.match(lines[0]):
        return None
    return next((int(found[1]) for line in (*lines[:6], *lines[-6:]) if (found := _EXIT_FIELD.fullmatch(line))), None)


def found_nothing(command: str, code: int, said: str) -> bool:
    """A program that searches exits with 1, and says nothing, when it has no match. That is an empty result."""
    is_search = code == 1 and _ENDS_IN_SEARCH.search(command[-400:].rstrip())
    return bool(is_search and _ONLY_EXIT.fullmatch(complaint_in(said, command)))


def note_of_runner(lines: list[str]) -> str:
    """A line in which the runner says that the command did not run, or not to its end."""
    return next((line for line in (lines[0], lines[-1]) if _NOT_RUN.match(line)), "")


def ends_in_exception(text: str, lines: list[str], runs_code: bool) -> bool:
    if runs_code and _RAISED.match(lines[-1]):
        return True
    tail = "\n".join(lines[-12:])
    if "Error" not in tail and "Exception" not in tail and 'File "' not in tail:
        return False
    if runs_code and f"b'{_PYTHON_TRACEBACK}" in text:
        return True
    return bool(_FRAME_THEN_EXCEPTION.search(tail) or (_RAISED.search(tail) and TRACEBACK.search(text[-12_000:])))


def is_diagnostic(line: str) -> bool:
    return bool(PROGRAM.match(line) and _DIAGNOSIS.search(line))


def has_diagnostic(lines: list[str], command: str, shows_text: bool) -> bool:
    """Whether a program that the command ran complained."""
    if lines[0].lower().startswith("usage: "):
        return not shows_text and not _ASKS_FOR_HELP.search(command)
    if _ALL_WELL.match(lines[-1]):
        return False
    for number, line in enumerate(lines):
        program = PROGRAM.match(line)
        if program and was_run(program[1], command):
            if is_diagnostic(line) or (number in (0, len(lines) - 1) and not _PROGRESS.match(line)):
                return True
        elif number < 3 or number >= len(lines) - 2:
            if _SHELL_LINE.search(line) or (not shows_text and _COMPILER_LINE.match(line)):
                return True
            # Shown text may follow the complaints of a shell's start-up scripts.
            quoted = (
                (shows_text and (not program or program[1].endswith(".sh")))
                or LOG_LINE.match(line)
                or NUMBERED_LINE.match(line)
            )
            if not quoted and _DIAGNOSIS.search(line):
                return True
    return False


def was_run(program: str, command: str) -> bool:
    return program in command and bool(re.search(rf"{_START}{re.escape(program)}(?![\w.-])", command))


def complaint_in(output: str, command: str) -> str:
    """The part of a failed program's output that says why: not the runner's framing, nor what was printed before."""
    if (start := output.find(f"{_PYTHON_TRACEBACK}:\n")) > 0 and _RAISED.search(output, start):
        return output[start:]
    output, in_sandbox = _IN_SANDBOX.subn(r"Exit code \1\n\2\n", output)
    output = _START_UP.sub(lambda line: line[0] if (line[1] or line[2]).lower() in command.lower() else "", output)
    said = _FRAMING.sub("", output).strip() or output.partition("\n")[0]
    return f"{said}\n(sandbox denied)" if in_sandbox and "permission denied" in said.lower() else said


def reason_in(complaint: str, arguments: Any) -> str:
    """From the line that says why, since banners and progress come first. A silent program is known by its name."""
    if _ONLY_EXIT.fullmatch(complaint) and _EXIT.search(complaint):
        is_shell = isinstance(arguments, dict) and ("command" in arguments or "cmd" in arguments)
        program = is_shell and _LAST_PROGRAM.match(QUOTED.sub("", command_in(arguments)[:400]))
        return f"{program[1]} failed with no output" if program else complaint
    lines = complaint.splitlines()
    telling = (at for at, line in enumerate(lines) if _SAYS_WHY.match(line) or _REASON.search(line))
    return "\n".join(lines[next(telling, 0) :])
