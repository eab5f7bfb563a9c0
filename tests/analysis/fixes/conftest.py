import json
from itertools import count

import pytest

from rca.analysis.fixes import proposing
from rca.contracts.registry import ContractRegistry
from rca.model.rows import CallRow, DefinitionRow
from rca.queries.priorities.problems import Problems
from rca.storage.selection import Selection
from tests.analysis.traffic import START

START_NS = int(START.timestamp()) * 10**9


class History:
    """The calls of a tool named `book`, a second apart, each in a trace of its own unless it is a `then`."""

    def __init__(self, engine, state, store):
        self.contracts, self._store = ContractRegistry(state), store
        self.problems = Problems(engine, self.contracts, state, {})
        self._rows, self._numbers = [], count()

    def good(self, arguments=None, tool="book", **columns):
        number = next(self._numbers)
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        own = {"trace_id": f"{number:032x}", "time_ns": START_NS + number * 10**9, "outcome": "ok"}
        self._rows.append(CallRow(**{**own, "call_key": str(number), "tool": tool, "arguments": text, **columns}))
        return self

    def bad(self, arguments=None, message="No", layer="llm", fault_type="parameter_error", **columns):
        verdict = {"outcome": "failed", "layer": layer, "fault_type": fault_type, "error_template": "the error"}
        return self.good(arguments, error_message=message, **verdict, **columns)

    def then(self, arguments=None, turn=1, **columns):
        return self.good(arguments, trace_id=self._rows[-1].trace_id, position=1, turn=turn, **columns)

    def offer(self, schema=None, tool="book", description=""):
        self._rows.append(DefinitionRow("offer", tool, START_NS, description, json.dumps(schema) if schema else ""))

    def fix(self, calls=Selection()):  # noqa: B008
        self._store(self._rows)
        self._rows = []
        return next(it for it in self.problems.listed(calls, 5) if it.template == "the error").fix


@pytest.fixture
def history(engine, state, store_rows):
    return History(engine, state, store_rows)


@pytest.fixture
def every_tool_is_large(monkeypatch):
    monkeypatch.setattr(proposing, "LARGE_TOOL", 0)
