"""A passing failure that the same call, made again, usually gets past."""

from rca.analysis.fixes.case import MIN_TRACES, Case, traces_of
from rca.analysis.fixes.wording import fix_of, say
from rca.model.fixes import Fix, Sentence

USUALLY = 2 / 3


def propose(case: Case) -> Fix | None:
    problem = case.problem
    if problem.layer != "external" and problem.fault_type not in ("timeout", "unavailable"):
        return None
    if (evidence := cured_by_retries(case)) is None:
        return None
    advice = say("Retry inside {tool}, after a short wait, if the request is safe to repeat.", tool=problem.tool)
    left = say("Never made good: {count} of {failures} failures.", count=problem.unrecovered, failures=problem.failures)
    return fix_of("retry", [advice, evidence, *[left] * bool(problem.unrecovered)])


def cured_by_retries(case: Case) -> Sentence | None:
    retries = []
    for failure, later in case.sequels if traces_of(case.failures) >= MIN_TRACES else ():
        again = next((it for it in later if (it.tool, it.arguments) == (failure.tool, failure.arguments)), None)
        if again and again.outcome in ("ok", "failed"):
            retries.append(again)
    cured = [again for again in retries if again.outcome == "ok"]
    if traces_of(cured) < MIN_TRACES or len(cured) < USUALLY * len(retries):
        return None
    text = "The same call was made again after {retried} of the latest {failures} failures, and {cured} then succeeded."
    return say(text, retried=len(retries), failures=len(case.failures), cured=len(cured))
