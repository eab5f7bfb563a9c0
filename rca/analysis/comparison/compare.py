"""Sets two sides against each other, tool by tool."""

from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from rca.analysis.comparison.sides import ProblemUse, Side, ToolUse
from rca.analysis.comparison.statistics import (
    ALPHA,
    Change,
    Sums,
    chance_of_rise,
    mean_change,
    pooled_change,
    rate_change,
)
from rca.model.deployment import Deployment
from rca.model.taxonomy import LAYERS

Verdict = Literal["regression", "improvement", "no_change", "too_few"]
Place = tuple[tuple[str, str], ...]
Placing = Callable[[Deployment], Place]

# How the chance of a false alarm is shared out. The parts add up to ALPHA.
_FOR_TOOLS, _FOR_LAYERS, _FOR_ALL, _FOR_MADE_UP = (ALPHA * share for share in (0.8, 0.05, 0.1, 0.05))
_MOST_PROBLEMS = 20


class ToolChange(Struct):
    tool: str
    where: dict[str, str]
    """Its service or environment, if that tells the row from others."""
    turns: tuple[int, int]
    failures: tuple[int, int]
    rate: Change
    layers: dict[str, Change]
    """Those with a failure on either side."""
    duration_ms: Change

    def went(self, reading: str) -> bool:
        return any(change.reading == reading for change in (self.rate, *self.layers.values()))


class ProblemChange(Struct):
    id: str
    tool: str
    where: dict[str, str]
    layer: str | None
    fault_type: str | None
    template: str
    turns: int
    may_be_chance: bool
    """It is so rare that the other side could have missed it."""


class Comparison(Struct):
    verdict: Verdict
    turns: tuple[int, int]
    rate: Change
    """Of the tools that both sides used, each weighing the same on both."""
    made_up_tools: Change
    calls_a_turn: Change
    tokens_a_turn: Change
    tools: list[ToolChange]
    new_problems: list[ProblemChange]
    vanished_problems: list[ProblemChange]
    """Only those that would surely have shown again, since any other is false comfort."""


def compare(before: Side, after: Side) -> Comparison:
    place = _placing(before, after)
    uses: defaultdict[tuple[str, Place], tuple[list[ToolUse], list[ToolUse]]] = defaultdict(lambda: ([], []))
    for number, side in enumerate((before, after)):
        for use in side.tools:
            uses[use.tool, place(use.deployment)][number].append(use)
    all_turns = sum(use.rate.count for use in before.tools + after.tools)
    tools = []
    for (tool, where), sides in uses.items():
        # Half of the allowance follows the traffic, so that many rare tools do not hide a rise in a common one.
        share = (1 / len(uses) + sum(use.rate.count for side in sides for use in side) / all_turns) / 2
        tools.append(_tool_change(tool, where, sides, share))
    tools.sort(key=lambda row: (not row.went("higher"), not row.went("lower"), -sum(row.failures), row.tool))

    rates = [_summed(sides, lambda use: use.rate) for sides in uses.values()]
    rate = pooled_change(rates, max(before.overlap, after.overlap), _FOR_ALL)
    made_up = rate_change(before.made_up, after.made_up, _FOR_MADE_UP)
    turns = {(row.tool, tuple(row.where.items())): row.turns for row in tools}
    vanished = _only_in(before, after, place, {key: pair[::-1] for key, pair in turns.items()})
    return Comparison(
        verdict=_verdict(rate, made_up, tools),
        turns=(before.calls.count, after.calls.count),
        rate=rate,
        made_up_tools=made_up,
        calls_a_turn=mean_change(before.calls, after.calls, ALPHA / 2),
        tokens_a_turn=mean_change(before.tokens, after.tokens, ALPHA / 2),
        tools=tools,
        new_problems=_only_in(after, before, place, turns),
        vanished_problems=[problem for problem in vanished if not problem.may_be_chance],
    )


def _verdict(rate: Change, made_up: Change, tools: list[ToolChange]) -> Verdict:
    if "higher" in (rate.reading, made_up.reading) or any(row.went("higher") for row in tools):
        return "regression"
    if "lower" in (rate.reading, made_up.reading) or any(row.rate.reading == "lower" for row in tools):
        return "improvement"
    return "no_change" if rate.reading == "same" else "too_few"


def _placing(before: Side, after: Side) -> Placing:
    """Services, and likewise environments, are kept apart unless they are the very thing that the sides differ in."""

    def is_kept(name: str) -> bool:
        first, second = ({use.deployment.where[name] for use in side.tools} for side in (before, after))
        return bool(first & second) and len(first | second) > 1

    kept = [name for name in Deployment().where if is_kept(name)]
    return lambda deployment: tuple((name, deployment.where[name]) for name in kept)


def _summed(sides: tuple[list[ToolUse], list[ToolUse]], measure: Callable[[ToolUse], Sums]) -> tuple[Sums, Sums]:
    return sum(map(measure, sides[0]), Sums()), sum(map(measure, sides[1]), Sums())


def _tool_change(tool: str, where: Place, sides: tuple[list[ToolUse], list[ToolUse]], share: float) -> ToolChange:
    rates = _summed(sides, lambda use: use.rate)
    by_layer = {layer: _summed(sides, lambda use, layer=layer: use.layers[layer]) for layer in LAYERS}  # type: ignore[misc]
    layers = {layer: pair for layer, pair in by_layer.items() if pair[0].total or pair[1].total}
    return ToolChange(
        tool,
        dict(where),
        turns=(rates[0].count, rates[1].count),
        failures=(sum(use.failures for use in sides[0]), sum(use.failures for use in sides[1])),
        rate=rate_change(*rates, _FOR_TOOLS * share),
        layers={layer: rate_change(*pair, _FOR_LAYERS * share / len(layers)) for layer, pair in layers.items()},
        duration_ms=mean_change(*_summed(sides, lambda use: use.log_duration), ALPHA * share, of_logarithms=True),
    )


def _only_in(
    side: Side, other: Side, place: Placing, turns: dict[tuple[str, Place], tuple[int, int]]
) -> list[ProblemChange]:
    """`turns` has each tool's turns on the other side and on this one."""

    def key(problem: ProblemUse) -> tuple[str, Place, str, str, str]:
        """Not the id, since the sides may be two deployments."""
        return problem.tool, place(problem.deployment), problem.layer, problem.fault_type, problem.template

    own: Counter[tuple[str, Place, str, str, str]] = Counter()
    for problem in side.problems:
        own[key(problem)] += problem.turns
    ids, known = {key(each): each.id for each in reversed(side.problems)}, set(map(key, other.problems))
    found = []
    for kind, count in [item for item in own.most_common() if item[0] not in known][:_MOST_PROBLEMS]:
        tool, where, layer, fault_type, template = kind
        there, here = turns.get((tool, where), (0, 0))
        if not there:
            there, here = other.calls.count, side.calls.count
        may_be_chance = chance_of_rise(0, there, count, max(here, count)) > ALPHA / len(own)
        found.append(
            ProblemChange(
                ids[kind], tool, dict(where), layer or None, fault_type or None, template, count, may_be_chance
            )
        )
    return found
