"""Chooses which tools to offer the model, and records why."""

import logging
import threading
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rca_sdk import connection
from rca_sdk.cache import cache_folder
from rca_sdk.errors import SetupError
from rca_sdk.policy import Policy
from rca_sdk.routing.decision import Decision, RuleResult
from rca_sdk.routing.embeddings import Embed, Embedder, default_model, load_model
from rca_sdk.routing.recall import TEXT_CHARACTERS, Recall
from rca_sdk.routing.selection import Selection
from rca_sdk.toolbox import Toolbox
from rca_sdk.tools import Tool
from rca_sdk.tracing import encodable, recordable, resource_attributes, task_attributes, tracer

if TYPE_CHECKING:
    from rca_sdk.routing.rules import RuleFile

logger = logging.getLogger("rca_sdk")


class Router:
    """Recalls the tools most like a query, then applies the rules and the service's policy. Safe across threads.

    `embed` takes a list of texts and returns their vectors. Without it, fastembed loads `model`; with it, `model` is
    only the name under which its vectors are kept on disk. `learn` adds the service's confirmed-good queries to the
    tools' examples. `policy` is a fixed policy to use in place of the service's.
    """

    def __init__(
        self,
        tools: Iterable[Tool],
        top_k: int = 5,
        *,
        embed: Embed | None = None,
        model: str | None = None,
        rules: str | Path | None = None,
        learn: bool = False,
        near_misses: int = 3,
        policy: Mapping[str, Any] | None = None,
        cache_dir: str | Path | None = None,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        if top_k < 1 or near_misses < 0:
            raise SetupError("top_k must be at least 1, and near_misses at least 0.")
        self.tools = list(Toolbox(tools))
        if not self.tools:
            raise SetupError("A router needs at least one tool.")
        self._positions = {tool.name: position for position, tool in enumerate(self.tools)}
        self._top_k, self._near_misses, self._clock = top_k, near_misses, clock
        self._started = clock().astimezone(UTC)
        self._policy = None if policy is None else Policy.model_validate(policy)
        self._rule_file = None if rules is None else _open_rules(Path(rules))
        self._model_problem = ""
        if embed is None and model is None:
            embed, model, self._model_problem = default_model()
        embed = embed or load_model(str(model))
        self._embedder = Embedder(embed, model, cache_folder(cache_dir))
        self._recall = Recall(self.tools, {}, self._embedder)
        self._learns = learn
        self._learning = threading.Lock()
        self._learned: dict[str, list[str]] = {}
        self._learned_from: tuple[Mapping[str, list[str]], set[str]] = ({}, set())
        if learn and (service := connection.current()):
            service.follow_examples()

    def route(self, query: str, context: Mapping[str, Any] | None = None, *, top_k: int | None = None) -> Decision:
        """`context` is what rules may know of the conversation. It is not recorded."""
        if not isinstance(query, str):
            raise TypeError(f"The query must be text, not {type(query).__name__}.")
        if top_k is not None and top_k < 1:
            raise ValueError("top_k must be at least 1.")
        if self._learns:
            self._learn_in_background()
        query = encodable(query)
        task = task_attributes.get()
        with tracer().start_as_current_span("route", attributes=task) as span:
            now = self._clock().astimezone(UTC)
            recall = self._recall
            similarities, recall_problem = recall.similarities(query)
            reasons, evaluate = self._rules_for(query, context or {}, task, now)
            selection = Selection(
                self.tools,
                self._positions,
                similarities,
                recall.risk_coefficients,
                evaluate,
                self._current_policy(),
                top_k or self._top_k,
            )
            cohort = {**resource_attributes(), **task}
            decision = selection.decide(query[:TEXT_CHARACTERS], reasons, cohort, now, self._near_misses)
            rule_problem = self._rule_file.problem if self._rule_file else ""
            problems = self._model_problem, recall_problem, rule_problem
            decision.problems += [recordable(problem) for problem in problems if problem]
            if span.is_recording():
                span.set_attributes(decision.attributes())
        return decision

    def learn(self) -> bool:
        """Fetch the service's examples and index them now. False if the service could not be read."""
        service = connection.current()
        if service is None:
            raise SetupError("Examples come from the service. Call rca_sdk.connect() first.")
        service.follow_examples()
        if not service.refresh():
            return False
        with self._learning:
            self._index(service.examples, self._frozen_tools())
        return True

    def _current_policy(self) -> Policy | None:
        service = connection.current()
        return self._policy or (service.policy if service else None)

    def _frozen_tools(self) -> set[str]:
        policy = self._current_policy()
        return policy.frozen_tools() if policy else set()

    def _rules_for(
        self, query: str, context: Mapping[str, Any], task: Mapping[str, str], now: datetime
    ) -> tuple[dict[str, str], Callable[[Tool, float], list[RuleResult]]]:
        if self._rule_file is None:
            return {}, lambda tool, risk: []
        from rca_sdk.routing.rules import Evaluation

        evaluation = Evaluation(self._rule_file.current(), query, context, task, now, self._started)
        return {rule.name: rule.reason for rule in evaluation.rules}, evaluation.of

    def _learn_in_background(self) -> None:
        if not (service := connection.current()):
            return
        service.follow_examples()
        source = service.examples, self._frozen_tools()
        if source != self._learned_from and self._learning.acquire(blocking=False):
            threading.Thread(target=self._index_and_release, args=source, name="rca-learn", daemon=True).start()

    def _index_and_release(self, examples: Mapping[str, list[str]], frozen: set[str]) -> None:
        try:
            self._index(examples, frozen)
        except Exception as error:
            logger.warning("The service's examples could not be indexed, so the router keeps its last: %r", error)
        finally:
            self._learning.release()

    def _index(self, examples: Mapping[str, list[str]], frozen: set[str]) -> None:
        self._learned_from = examples, frozen
        # More examples would draw more queries to a tool, which is what a freeze is there to stop.
        learned = {
            name: queries
            for name in self._positions
            if (queries := (self._learned if name in frozen else examples).get(name))
        }
        if learned != self._learned:
            self._recall = Recall(self.tools, learned, self._embedder)
            self._learned = learned


def _open_rules(path: Path) -> "RuleFile":
    try:
        from rca_sdk.routing.rules import RuleFile
    except ModuleNotFoundError as error:
        raise SetupError.missing_extra(error) from error
    return RuleFile(path)
