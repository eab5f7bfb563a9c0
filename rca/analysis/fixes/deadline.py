"""A deadline that cuts off calls which would have finished."""

import math
from statistics import NormalDist, median

from rca.analysis.fixes.case import MIN_TRACES, Case, traces_of
from rca.analysis.fixes.wording import fix_of, say, seconds
from rca.model.fixes import Fix

MIN_CALLS = 5
SAME_TIME = 0.1
NEAR = 0.75
SAVED = 0.9
MAX_RAISE = 5


def propose(case: Case) -> Fix | None:
    # A timeout with a status is the upstream's own, which a longer wait does not change.
    cut = [it for it in case.failures if it.duration_ms and it.status < 400]
    if case.problem.fault_type != "timeout" or traces_of(cut) < MIN_TRACES:
        return None
    durations = [it.duration_ms or 0 for it in cut]
    limit, registered = median(durations), case.contract.timeout_ms
    if sum(abs(each - limit) <= SAME_TIME * limit for each in durations) < 0.8 * len(case.failures):
        return None
    if registered and abs(registered - limit) <= SAME_TIME * limit:
        limit = registered
    slower = case.succeeded.only("duration_ms > $it", it=(1 + SAME_TIME) * limit)
    ((finished, within),) = case.engine.rows(*slower.select(f"count(), quantileExact({SAVED})(duration_ms)"))
    if finished >= MIN_CALLS:
        wanted = _rounded_up(within)
        text = "Of the {count} calls that ran for longer and succeeded, nine in ten were done by then."
        evidence = say(text, count=finished)
    else:
        query = case.meanwhile.only("duration_ms IS NOT NULL").select(
            "countIf(outcome = 'ok' AND duration_ms < $near), countIf(outcome = 'ok' AND duration_ms >= $near)",
            "countIf(fault_type = 'timeout')",
            near=NEAR * limit,
        )
        ((quick, near, late),) = case.engine.rows(*query)
        if near < MIN_CALLS or (factor := _raise_needed(quick, near, late)) > MAX_RAISE:
            return None
        wanted = _rounded_up(max(factor, 1 + 2 * SAME_TIME) * limit)
        evidence = say(
            "{near} of {good} good calls ended in its last quarter, so the others were probably slow and not stuck. "
            "By that trend, nine in ten of them would finish.",
            near=near,
            good=quick + near,
        )
    text = "Raise the deadline from {limit} to {wanted}. It cut off {failures} calls."
    advice = say(text, limit=seconds(limit), wanted=seconds(wanted), failures=case.problem.failures)
    return fix_of("deadline", [advice, evidence])


def _raise_needed(quick: int, near: int, late: int) -> float:
    """Continues the durations just under the deadline as a log-normal tail. Calls that hang make it far too long."""
    total, score = quick + near + late + 1, NormalDist().inv_cdf
    at_near, at_limit = score((quick + 0.5) / total), score((quick + near + 0.5) / total)
    spread = -math.log(NEAR) / (at_limit - at_near)
    return math.exp(min(spread * (score(1 - (1 - SAVED) * (late + 0.5) / total) - at_limit), MAX_RAISE))


def _rounded_up(milliseconds: float) -> float:
    step = 10.0 ** math.floor(math.log10(milliseconds)) / 2
    return math.ceil(milliseconds / step) * step
