"""Asks the judge about a sample of turns, the suspicious ones first, within an hourly budget."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from msgspec import DecodeError, Struct

from rca.chat import Budget, BudgetSpent, ChatModel, Endpoint
from rca.model.errors import BadInput, NotFound, RcaError, Unavailable
from rca.queries.lookups.traces import TraceReading, read_trace
from rca.settings import Settings
from rca.storage.engine import Engine
from rca.storage.measures import RECOVERED, REPEATED
from rca.storage.selection import Selection
from rca.storage.state import suspicions
from rca.storage.traces import find_arrivals
from rca.suspicions.questions import Question, questions

log = logging.getLogger(__name__)

_EVERY = timedelta(minutes=5)
"""The time between rounds, which is also how long a turn is given to end."""
_LOOKS_BACK = timedelta(hours=2)
_SUSPICIOUS = f"(failed AND NOT {RECOVERED}) OR {REPEATED} OR NOT ifNull(task_success, true)"


class Round(Struct):
    traces: int = 0
    requests: int = 0
    suspicions: int = 0
    unreadable: int = 0
    """The replies that were not of the form asked for, and were dropped."""
    requests_left: int = 0
    """Of the hour's budget."""


@dataclass
class ModelJudge:
    settings: Settings
    engine: Engine
    state: sa.Engine
    erasing: AbstractContextManager[object]
    """Held by whoever erases traces."""
    stopping: threading.Event
    problems: list[str] = field(default_factory=list)
    _asking: threading.Lock = field(default_factory=threading.Lock)

    def keep_asking(self, leading: Callable[[], bool]) -> None:
        while not self.stopping.wait(_EVERY.total_seconds()):
            try:
                if leading():
                    until = datetime.now(UTC) - _EVERY
                    self.run(Selection(until - _LOOKS_BACK, until))
            except RcaError as error:
                log.warning("The judge will try again: %s", error)
            except Exception:
                log.exception("The judge failed and will try again")

    def run(self, turns: Selection) -> Round:
        """`turns` has a range, and may name a service and an environment."""
        settings = self.settings
        if not settings.judge_url:
            raise BadInput("The judge is off. Set judge_url and judge_model; see docs/reference/judge.md.")
        key = settings.judge_api_key.get_secret_value() if settings.judge_api_key else None
        with self._asking:
            suspicions.forget_old_questions(self.state)
            spent = suspicions.requests_since(self.state, datetime.now(UTC) - timedelta(hours=1))
            budget, done = Budget(max(settings.judge_requests_per_hour - spent, 0)), Round()
            # Replies are not cached, since erasing a user could not find theirs.
            model = ChatModel(Endpoint(settings.judge_url, settings.judge_model, key), None, budget)
            with closing(model), suppress(BudgetSpent):
                for reading in self._sample(turns, budget):
                    done.traces += 1
                    for question in tuple(questions(reading)) or (None,):
                        self._ask(model, budget, reading, question, done)
            if done.requests and done.unreadable == done.requests:
                self.problems = [f"The judge's model, {model.name}, gave no reply of the form asked for. Try a larger."]
            done.requests_left = budget.max_requests - budget.requests
            return done

    def _sample(self, turns: Selection, budget: Budget) -> Iterator[TraceReading]:
        if not budget.max_requests:
            return
        asked = suspicions.traces_asked_about(self.state, turns.start)
        at_random = f"ORDER BY cityHash64(trace_id) LIMIT {budget.max_requests + len(asked):d}"
        queries = (
            turns.only(_SUSPICIOUS).select(by=["trace_id"], then=at_random),
            turns.only("model_error = ''").select("trace_id", then=at_random, view="traces"),
        )
        found = dict.fromkeys(one for query in queries for (one,) in self.engine.rows(*query) if one not in asked)
        for trace_id in list(found)[: budget.max_requests]:
            if budget.requests < budget.max_requests and not self.stopping.is_set():
                with suppress(NotFound):
                    yield read_trace(self.engine, trace_id)

    def _ask(self, model: ChatModel, budget: Budget, of: TraceReading, question: Question | None, done: Round) -> None:
        """A trace with nothing to ask about is noted too, or every round would read it again."""
        before, found, trace_id = budget.requests, None, of.trace.trace_id
        try:
            if question:
                found = question.read(model.ask(question.prompt))
                self.problems = []
        except (BadInput, Unavailable) as error:
            # The endpoint's words may quote the trace, so only whoever started the round is given them.
            self.problems = ["The judge's endpoint did not answer. Check judge_url, judge_model and judge_api_key."]
            raise Unavailable(f"The judge's endpoint failed: {error}") from error
        except (ValueError, DecodeError):
            done.unreadable += 1
        finally:
            done.requests += budget.requests - before
            done.suspicions += found is not None
            where = of.assembled.deployment
            with self.erasing:
                # The user may have been erased while the model was thinking.
                if not self.stopping.is_set() and find_arrivals(self.engine, [trace_id]).num_rows:
                    suspicions.add_question(
                        self.state,
                        found,
                        trace_id=trace_id,
                        time=of.trace.start_time,
                        service=where.service,
                        environment=where.environment,
                        model=model.name,
                        requests=budget.requests - before,
                    )
