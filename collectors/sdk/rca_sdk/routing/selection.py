"""Chooses the candidates of one query from similarities, rule results and the policy."""

import heapq
import math
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rca_sdk.policy import Experiment, Fallback, Policy
from rca_sdk.routing.decision import Considered, Decision, RuleResult, RuleSummary, Status
from rca_sdk.routing.risk import estimate
from rca_sdk.toolbox import Toolbox
from rca_sdk.tools import Tool

NO_POLICY = Policy(version=0)
# A weight below 1 would raise a negative similarity, and would leave zero as it is.
LEAST_SIMILARITY = 1e-6


class Selection:
    """A tool is identified by its position in `tools`. Rules run only on those that could matter."""

    def __init__(
        self,
        tools: Sequence[Tool],
        positions: Mapping[str, int],
        similarities: NDArray[np.float64],
        risk_coefficients: NDArray[np.float64],
        evaluate: Callable[[Tool, float], list[RuleResult]],
        policy: Policy | None,
        top_k: int,
    ) -> None:
        self._tools, self._positions, self._evaluate, self._top_k = tools, positions, evaluate, top_k
        self._policy = policy or NO_POLICY
        self._by_similarity = np.argsort(-similarities, kind="stable")
        self._ranks = np.argsort(self._by_similarity)
        self._similarities = np.maximum(similarities, LEAST_SIMILARITY)
        self._weights = np.ones(len(tools))
        self._results: dict[int, list[RuleResult]] = {}
        self._notes: dict[int, list[str]] = {}
        self._replaced: set[int] = set()
        self._set_weights({name: tool.weight for name, tool in self._policy.tools.items()}, "policy weight")
        self._risk_coefficients = risk_coefficients
        # Rules read the risk, so theirs is that of the tool which would be first without them.
        self._favourite = int(np.argmax(self._similarities * self._weights))
        self._risk_for_rules = self._risk(self._favourite)[0]

    def decide(
        self, query: str, rules: Mapping[str, str], attributes: Mapping[str, Any], now: datetime, near_misses: int
    ) -> Decision:
        """`rules` gives the reason of each rule in force, by name."""
        top_k = max([self._top_k, *(result.top_k for result in self._rules_of(self._favourite))])
        best = self._best(top_k + near_misses)
        user = attributes.get("user.id")
        experiment = self._experiment(best[:top_k]) if user else None
        variant = experiment.variant(str(user)) if experiment else ""
        if experiment and variant == "candidate":
            self._set_weights(experiment.weights, f"experiment {experiment.id} weight")
            best = self._best(top_k + near_misses)
        chosen = best[:top_k]
        bar = self._order(chosen[-1]) if len(chosen) == top_k else (0.0, -math.inf)
        # Contenders are the candidates, and the tools that would be candidates without the rules.
        contenders = {p for p in self._results if self._weights[p] and (self._ceiling(p), -self._ranks[p]) >= bar}
        risk, risk_features = self._risk(chosen[0]) if chosen else (1.0, [])
        chosen, fallbacks = self._apply_fallbacks(chosen, best[top_k:], attributes, now)
        recalled = set(self._by_similarity[:top_k].tolist())
        shown = sorted({*best, *chosen, *contenders, *recalled, *self._results}, key=lambda p: self._ranks[p])
        tools = [self._describe(p, p in chosen, p in contenders, p in recalled) for p in shown]
        acted: dict[str, list[str]] = {name: [] for name in rules}
        for position in shown:
            for result in self._results[position] if position in contenders else ():
                if result.result in ("blocked", "weighted") or (result.top_k and position == self._favourite):
                    acted[result.rule].append(self._tools[position].name)
        errors = {r.rule: r.reason for tool in tools for r in tool.rules if r.result == "error"}
        frozen = self._policy.frozen_tools()
        return Decision(
            query=query,
            top_k=top_k,
            candidates=[self._tools[p].name for p in chosen],
            toolbox=Toolbox(self._tools[p] for p in chosen),
            risk=risk,
            risk_features=risk_features,
            tools=tools,
            rules=[RuleSummary(name, bool(names), names, rules[name]) for name, names in acted.items()],
            blocked=[tool.name for tool in tools if tool.status == "blocked"],
            policy_version=None if self._policy is NO_POLICY else self._policy.version,
            experiment=experiment.id if experiment else "",
            variant=variant,
            frozen=[tool.name for tool in tools if tool.name in frozen],
            fallbacks=fallbacks,
            problems=[f"The rule {rule} could not be evaluated: {cause}" for rule, cause in errors.items()],
        )

    def _risk(self, first: int) -> tuple[float, list[float]]:
        """A blocked tool keeps its score here, since it may be the right one."""
        scores = self._similarities * self._weights
        for position in self._results:
            scores[position] *= self._rule_weight(position)
        offset = self._policy.risk_offsets.get(self._tools[first].name, 0.0)
        return estimate(scores, first, self._risk_coefficients, self._policy.risk, offset)

    def _set_weights(self, weights: Mapping[str, float], source: str) -> None:
        for name, weight in weights.items():
            if (position := self._positions.get(name)) is not None and weight != self._weights[position]:
                self._weights[position] = weight
                self._notes[position] = [f"{source} {weight:g}"]

    def _rules_of(self, position: int) -> list[RuleResult]:
        if position not in self._results:
            self._results[position] = self._evaluate(self._tools[position], self._risk_for_rules)
        return self._results[position]

    def _blocked_by(self, position: int) -> str:
        return next((result.rule for result in self._rules_of(position) if result.result == "blocked"), "")

    def _rule_weight(self, position: int) -> float:
        return math.prod(result.weight for result in self._rules_of(position))

    def _ceiling(self, position: int) -> float:
        """The score before rules, which can only lower it."""
        return float(self._similarities[position] * self._weights[position])

    def _order(self, position: int) -> tuple[float, float]:
        return self._ceiling(position) * self._rule_weight(position), -int(self._ranks[position])

    def _best(self, count: int) -> list[int]:
        """The best tools that may be offered. The walk stops where no later tool could overtake them."""
        kept: list[tuple[tuple[float, float], int]] = []
        for position in np.lexsort((self._ranks, -self._similarities * self._weights)).tolist():
            ceiling = self._ceiling(position)
            if not ceiling or (len(kept) == count and ceiling <= kept[0][0][0]):
                break
            if not self._blocked_by(position):
                heapq.heappush(kept, (self._order(position), position))
                if len(kept) > count:
                    heapq.heappop(kept)
        return [position for _, position in sorted(kept, reverse=True)]

    def _experiment(self, candidates: list[int]) -> Experiment | None:
        """The first experiment on one of the control's candidates, so that both arms enrol the same decisions."""
        running = {e.subject: e for e in reversed(self._policy.experiments) if e.state == "running"}
        names = (self._tools[position].name for position in candidates)
        return next((running[name] for name in names if name in running), None)

    def _apply_fallbacks(
        self, chosen: list[int], spare: list[int], attributes: Mapping[str, Any], now: datetime
    ) -> tuple[list[int], list[str]]:
        def fallback_of(position: int) -> Fallback | None:
            tool = self._tools[position]
            cohort = {**attributes, "rca.tool.version": tool.version} if tool.version else attributes
            return next((f for f in self._policy.fallbacks if f.tool == tool.name and f.covers(cohort, now)), None)

        offered: list[int] = []
        applied: list[str] = []
        for position in chosen + spare:
            if len(offered) == len(chosen):
                break
            if fallback := fallback_of(position):
                notes = self._notes.setdefault(position, [])
                other = self._positions.get(fallback.use)
                if other is None or self._blocked_by(other) or not self._weights[other] or fallback_of(other):
                    notes.append(f"fallback {fallback.id} not applied: {fallback.use} cannot be offered")
                else:
                    notes.append(f"fallback {fallback.id}: replaced by {fallback.use}")
                    self._notes.setdefault(other, []).append(f"fallback {fallback.id}: stands in for {fallback.tool}")
                    self._replaced.add(position)
                    applied.append(fallback.id)
                    position = other
            if position not in offered:
                offered.append(position)
        return offered, applied

    def _describe(self, position: int, chosen: bool, contended: bool, recalled: bool) -> Considered:
        name = self._tools[position].name
        weight = float(self._weights[position]) * self._rule_weight(position)
        blocked_by = self._blocked_by(position)
        status: Status = "near_miss"
        if chosen:
            status = "candidate"
        elif position in self._replaced:
            status = "replaced"
        elif contended and blocked_by:
            status = "blocked"
        elif (contended or recalled) and weight < 1:
            status = "down_weighted"
        frozen = name in self._policy.tools and self._policy.tools[name].frozen
        similarity = float(self._similarities[position])
        return Considered(
            name=name,
            rank=int(self._ranks[position]) + 1,
            similarity=round(similarity, 4),
            weight=round(weight, 4),
            score=round(similarity * weight, 4),
            status=status,
            blocked_by=blocked_by if status == "blocked" else "",
            notes=self._notes.get(position, []) + (["frozen"] if frozen else []),
            rules=self._rules_of(position),
        )
