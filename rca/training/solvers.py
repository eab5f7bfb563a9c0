"""Knows which tools have solved a task, so that they are never taught as wrong."""

import json
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

import msgspec

from rca.masking import mask_personal
from rca.model.errors import BadInput
from rca.training.records import Task, Tool, plain_text

HOOK_TIMEOUT_SECONDS = 60


class Examples(msgspec.Struct):
    """The queries that each tool is confirmed to have served."""

    tools: dict[str, list[str]]


class Solvers:
    def __init__(self, hook: str | None = None) -> None:
        self._known: defaultdict[str, set[str]] = defaultdict(set)
        self._tried: dict[str, bool] = {}
        try:
            self._hook = shlex.split(hook or "")
        except ValueError as error:
            raise BadInput(f"The hook {hook!r} is not a command ({error}). Check its quotation marks.") from error

    def add(self, query: str, tool: str) -> None:
        self._known[plain_text(mask_personal(query))].add(tool)

    def add_examples(self, path: Path) -> None:
        try:
            examples = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Examples)
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise BadInput(f"{path} cannot be read ({error}). Write it with `rca export examples`.") from error
        for tool, queries in examples.tools.items():
            for query in queries:
                self.add(query, tool)

    def known(self, task: Task) -> set[str]:
        """The tools known to have solved the task, which must be masked already, as the examples from traces are."""
        return self._known.get(plain_text(task.description), set())

    def solves(self, task: Task, tool: Tool) -> bool:
        if tool.name in self.known(task):
            return True
        if not self._hook:
            return False
        request = json.dumps(
            msgspec.to_builtins({"task": task, "tool": Tool(tool.name, tool.description, tool.parameters)})
        )
        if request not in self._tried:
            self._tried[request] = self._run_hook(request)
        return self._tried[request]

    def _run_hook(self, request: str) -> bool:
        # The answer is printed, not given as an exit code: a hook that crashes must not pass for "not solved".
        mend = "It gets the task and the tool as JSON on standard input, and must print true or false and exit with 0."
        try:
            run = subprocess.run(self._hook, input=request.encode(), capture_output=True, timeout=HOOK_TIMEOUT_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BadInput(f"The hook did not run ({error}). {mend}") from error
        answer = run.stdout.strip().lower().split(b"\n")[-1]
        if run.returncode or answer not in (b"true", b"false"):
            said = (run.stderr or run.stdout)[-300:].decode(errors="replace")
            raise BadInput(f"The hook exited with {run.returncode} and said {said!r}. {mend}")
        return answer == b"true"
