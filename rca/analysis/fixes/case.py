"""The evidence about one problem. Each part is read when a kind of fix first asks for it, and every read is bounded."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.problems.records import Problem
from rca.contracts.book import Contract, ContractBook
from rca.contracts.schemas import compiled
from rca.masking import mask_personal
from rca.model.fixes import DescribedTool
from rca.model.text import json_object
from rca.model.time import HOUR_NS, time_of
from rca.storage.engine import Engine
from rca.storage.measures import PROBLEM_ID
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.verdicts.results.values import read

MIN_TRACES = 3
"""One agent can repeat a mistake many times, so what no error states must show in this many traces."""
SAMPLED_FAILURES = 200
SAMPLED_SUCCESSES = 500
MAX_SAMPLE_BYTES = 8000
MAX_FOLLOWING = 50_000
MAX_TOOLS = 2000
MAX_DESCRIPTION = 2000
_FOLLOWED_NS = HOUR_NS
_SAMPLED = f"if(length(arguments) <= {MAX_SAMPLE_BYTES}, arguments, NULL)"


class Step(Struct):
    """A call in the trace of a failure."""

    trace_id: str
    position: int
    turn: int
    time_ns: int
    tool: str
    outcome: str
    arguments: dict[str, Any] | None


class Failure(Step):
    message: str
    duration_ms: float | None
    status: int
    expected_tool: str
    candidates: list[str]


_Steps = defaultdict[tuple[tuple[str, str], str], list[Step]]
"""By the service and the environment, and the trace."""
_STEP = ("trace_id", "position", "turn", "time_ns", "tool", "outcome", _SAMPLED)


def arguments_in(text: str | None) -> dict[str, Any] | None:
    """None unless the text is a whole object. Models write nothing, or null, for no arguments."""
    value, form = read(text.strip() or "{}") if text is not None else (None, "text")
    if form not in ("json", "repr"):
        return None
    return {} if value is None else value if isinstance(value, dict) else None


class Samples:
    """The latest failures of several problems, and what followed them. One pass over the range serves them all."""

    def __init__(self, engine: Engine, calls: Selection, problems: Sequence[Problem]) -> None:
        self._engine, self.problems = engine, problems
        own = replace(calls, tools=tuple({problem.tool for problem in problems}))
        query = own.only(f"failed AND {PROBLEM_ID} IN $ids", ids=[problem.id for problem in problems]).select(
            f"{PROBLEM_ID} AS id",
            *_STEP,
            "error_message, duration_ms, upstream_status, expected_tool, candidates",
            then=f"ORDER BY time DESC, trace_id, position LIMIT {SAMPLED_FAILURES} BY id",
        )
        self.failures: dict[str, list[Failure]] = {problem.id: [] for problem in problems}
        """By the problem's id, newest first."""
        for identity, *row in engine.rows(*query):
            row[len(_STEP) - 1] = arguments_in(row[len(_STEP) - 1])
            self.failures[identity].append(Failure(*row))

    def sequels(self, problem: Problem) -> list[tuple[Failure, list[Step]]]:
        failures, place = self.failures[problem.id], (problem.service, problem.environment)
        steps = (
            self._of_all if self._of_all is not None else self._steps(Selection().within(problem.deployment), failures)
        )
        start_ns, end_ns = failures[-1].time_ns, failures[0].time_ns + _FOLLOWED_NS
        return [
            (
                it,
                [
                    step
                    for step in steps[place, it.trace_id]
                    if start_ns <= step.time_ns < end_ns and _follows(step, it)
                ],
            )
            for it in failures
        ]

    @cached_property
    def _of_all(self) -> _Steps | None:
        """None if the traces are too long to be read together."""
        steps = self._steps(Selection(), [failure for own in self.failures.values() for failure in own])
        return steps if sum(map(len, steps.values())) < MAX_FOLLOWING else None

    def _steps(self, calls: Selection, failures: list[Failure]) -> _Steps:
        times, ids = [failure.time_ns for failure in failures], sorted({failure.trace_id for failure in failures})
        later = calls.between(time_of(min(times)), time_of(max(times) + _FOLLOWED_NS))
        query = later.only("trace_id IN $ids AND position > 0", ids=ids).select(
            *BY_DEPLOYMENT, *_STEP, then=f"ORDER BY position LIMIT {MAX_FOLLOWING}"
        )
        steps: _Steps = defaultdict(list)
        for service, environment, *row, text in self._engine.rows(*query):
            steps[(service, environment), row[0]].append(Step(*row, arguments_in(text)))  # type: ignore[call-arg]
        return steps


def traces_of(steps: Sequence[Step]) -> int:
    return len({step.trace_id for step in steps})


class Case:
    def __init__(
        self, engine: Engine, book: ContractBook, now_ns: int, shown: Selection, problem: Problem, samples: Samples
    ) -> None:
        self.engine, self.problem, self.failures = engine, problem, samples.failures[problem.id]
        self._book, self._now_ns, self._samples = book, now_ns, samples
        self.failed = problem.calls(shown)
        self.deployment = Selection().within(problem.deployment)
        self.meanwhile = problem.tool_calls(Selection(shown.start, shown.end))
        """The tool's calls in the range. The view's filters could hide those that speak against a fix."""
        self.succeeded = replace(problem.tool_calls(Selection()), outcome="ok")
        """Every stored call of the tool that succeeded, however old."""

    @property
    def contract(self) -> Contract:
        return self._book.at(self.problem.tool, self._now_ns, self.problem.deployment)

    @cached_property
    def offered_schema(self) -> dict[str, Any] | None:
        return _usable(self._latest_definition(self.problem.tool, "input_schema"))

    @cached_property
    def registered_schema(self) -> dict[str, Any] | None:
        return _usable(self.contract.input_schema)

    @property
    def input_schema(self) -> dict[str, Any]:
        return self.registered_schema or self.offered_schema or {}

    def described(self, tool: str) -> DescribedTool:
        """What the model was told comes first, since that is what it chose by."""
        registered = self._book.at(tool, self._now_ns, self.problem.deployment).description
        text = self._latest_definition(tool, "description") or registered
        return DescribedTool(mask_personal(tool), mask_personal(text)[:MAX_DESCRIPTION])

    @cached_property
    def _latest_successes(self) -> Counter[str | None]:
        order, problem = f"ORDER BY time DESC, trace_id, position LIMIT {SAMPLED_SUCCESSES}", self.problem
        # A tool that fails this often has enough successes meanwhile, which spares a pass over all its history.
        lately = self.succeeded.between(time_of(self.failures[-1].time_ns), problem.last_seen)
        for calls in (lately, self.succeeded) if problem.failures > SAMPLED_FAILURES else (self.succeeded,):
            texts = Counter(text for (text,) in self.engine.rows(*calls.select(_SAMPLED, then=order)))
            if texts.total() == SAMPLED_SUCCESSES:
                break
        return texts

    @cached_property
    def good_sample(self) -> list[tuple[dict[str, Any], int]]:
        """The arguments of recent successes, with their counts. They suggest a patch, but do not prove one."""
        counts = self._latest_successes.items()
        return [(value, count) for text, count in counts if (value := arguments_in(text)) is not None]

    @property
    def has_every_success(self) -> bool:
        return sum(count for _, count in self.good_sample) == self._latest_successes.total() < SAMPLED_SUCCESSES

    @cached_property
    def working_tools(self) -> set[str]:
        query = replace(self.deployment, outcome="ok").select(by=["tool"], then=f"ORDER BY tool LIMIT {MAX_TOOLS}")
        return {tool for (tool,) in self.engine.rows(*query)}

    @cached_property
    def sequels(self) -> list[tuple[Failure, list[Step]]]:
        """Each sampled failure, with the calls of its trace that were made once it was known."""
        return self._samples.sequels(self.problem)

    def _latest_definition(self, tool: str, column: str) -> str:
        definitions = self.deployment.narrowed(tool).only(f"{column} != ''")
        query = definitions.select(f"argMax({column}, (time, offer_id))", view="definitions")
        return str(self.engine.rows(*query)[0][0])


def _usable(schema: str) -> dict[str, Any] | None:
    return json_object(schema) or None if compiled(schema) else None


def _follows(step: Step, failure: Failure) -> bool:
    """A call that ran beside the failure is no reaction to it. Without model spans, only the times tell."""
    if step.position <= failure.position:
        return False
    return step.turn != failure.turn or step.time_ns > failure.time_ns + (failure.duration_ms or 0) * 1e6
