"""A tool that does not exist, and the real one that the model meant."""

from collections import Counter

from rca.analysis.fixes.case import MIN_TRACES, Case
from rca.analysis.fixes.names import resembled
from rca.analysis.fixes.wording import fix_of, say
from rca.contracts.schemas import is_altered
from rca.model.fixes import Fix

USUALLY = 0.8


def propose(case: Case) -> Fix | None:
    problem = case.problem
    if (problem.layer, problem.fault_type) != ("llm", "semantic_mismatch") or not problem.tool:
        return None
    offered = {tool for failure in case.failures for tool in failure.candidates}
    if any(failure.expected_tool and not failure.candidates for failure in case.failures) or problem.tool in offered:
        return None
    if case.offered_schema or problem.tool in case.working_tools:
        return None
    moves = [(failure, later[0]) for failure, later in case.sequels if later and later[0].outcome == "ok"]
    turned_to = Counter(step.tool for _, step in moves)
    meant = resembled(problem.tool, offered or case.working_tools)
    for tool, count in turned_to.most_common(1):
        own = [(failure, step) for failure, step in moves if step.tool == tool]
        # Some tool always comes next. It was meant only if it was asked for the same thing.
        same = [step for failure, step in own if _share_values(failure.arguments, step.arguments)]
        is_habit = len({step.trace_id for _, step in own}) >= MIN_TRACES and not any(it.arguments for it, _ in own)
        if count >= USUALLY * len(moves) and (len(same) >= USUALLY * count or is_habit):
            meant = tool
    if meant is None:
        return None
    sentences = [
        say(
            "There is no tool {tool}; the model means {meant}. Accept {tool} as another name for it, "
            "and look for the wrong name in your prompts and descriptions.",
            tool=problem.tool,
            meant=meant,
        )
    ]
    if count := turned_to[meant]:
        text = "After {count} of the latest {failures} failures, its next call was to {meant} and succeeded."
        sentences.append(say(text, count=count, failures=len(case.failures), meant=meant))
    return fix_of("tool_name", sentences, tools=[case.described(meant)])


def _share_values(first: dict[str, object] | None, second: dict[str, object] | None) -> bool:
    return bool(first and second) and any(
        value in (second or {}).values() and not is_altered(str(value)) for value in (first or {}).values()
    )
