"""Two tools that the model takes for each other."""

from collections import Counter

from msgspec.structs import replace

from rca.analysis.fixes.case import MIN_TRACES, Case, traces_of
from rca.analysis.fixes.wording import fix_of, say
from rca.contracts.schemas import is_altered
from rca.model.fixes import Fix, Sentence


def propose(case: Case) -> Fix | None:
    # If the router kept the right tool from the model, no description would have helped.
    if case.problem.layer not in ("llm", None):
        return None
    if (found := _by_feedback(case) or _by_second_try(case)) is None:
        return None
    other, evidence = found
    advice = say("Say in each description when to use the other tool.")
    return fix_of("confused_tools", [evidence, advice], tools=[*map(case.described, (case.problem.tool, other))])


def added_to(fix: Fix, case: Case) -> Fix:
    """A patch stops values that were meant for another tool, but does not tell the model which tool that is."""
    if (confused := propose(case)) is None:
        return fix
    summary, sentences = f"{fix.summary} {confused.summary}", [*fix.sentences, *confused.sentences]
    return replace(fix, summary=summary, sentences=sentences, tools=confused.tools)


def _by_feedback(case: Case) -> tuple[str, Sentence] | None:
    tool = case.problem.tool
    wanted = Counter(it.expected_tool for it in case.failures if it.expected_tool not in ("", tool))
    for other, count in wanted.most_common(1):
        if 2 * count >= len(case.failures) and traces_of([it for it in case.failures if it.expected_tool == other]) > 1:
            ((total,),) = case.engine.rows(*case.failed.only("expected_tool = $it", it=other).select("count()"))
            text = "The model chose {tool} where {other} was expected, in {count} of {failures} failed calls."
            return other, say(text, tool=tool, other=other, count=total, failures=case.problem.failures)
    return None


def _by_second_try(case: Case) -> tuple[str, Sentence] | None:
    """The model gave the same arguments to another tool, which worked, and never came back to this one."""
    tool = case.problem.tool
    if traces_of(case.failures) < MIN_TRACES:
        return None
    moves = [
        later[0]
        for failure, later in case.sequels
        if later and later[0].outcome == "ok" and all(step.tool != tool for step in later)
        if failure.arguments and not is_altered(str(failure.arguments))
        if list(failure.arguments.values()) == list((later[0].arguments or {}).values())
    ]
    for other, count in Counter(step.tool for step in moves).most_common(1):
        if 2 * count > len(case.failures) and traces_of([step for step in moves if step.tool == other]) >= MIN_TRACES:
            text = "After {count} of the latest {failures} failures of {tool}, the same values worked with {other}."
            return other, say(text, count=count, failures=len(case.failures), tool=tool, other=other)
    return None
