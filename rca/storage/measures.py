"""The named conditions and measures of calls, as SQL. Whatever counts calls uses these, so that all figures agree."""

from enum import StrEnum

RATED = "(outcome IN ('ok', 'failed'))"
"""The calls that count in a failure rate. An interrupted or unknown call neither failed nor succeeded."""

ATTRIBUTED = "(failed AND layer != '' AND fault_type != '')"
"""The failures that have a whole verdict, and so a cell in the heatmap."""

GUESSED = "(basis = 'guess')"
"""The calls whose verdict is a guess, which nothing may be trained on or changed by."""

RECOVERED = "(recovered_by != '')"
"""The failures that the agent made up for later in the trace."""

REPEATED = "(repeat_of != '' AND outcome = 'ok')"
"""The calls that repeated an earlier one and gained nothing. They are not failures."""

CONTESTED = "(length(candidates) > 1)"
"""The calls for which the model had several tools to choose from."""

BY_PROBLEM = ("service", "environment", "tool", "layer", "fault_type", "error_template")
"""What the failures of one problem have in common."""

PROBLEM_ID = f"lower(hex(left(MD5(concatWithSeparator('\\0', {', '.join(BY_PROBLEM)})), 8)))"
"""The id of a failure's problem. It is in links and in people's marks, so it must never be computed another way."""


class Measure(StrEnum):
    """An aggregate over calls. `Selection.select` gives its column the member's name in lower case."""

    CALLS = "count()"
    RATED_CALLS = f"countIf({RATED})"
    FAILURES = "countIf(failed)"
    UNKNOWN = "countIf(outcome = 'unknown')"
    RECOVERIES = f"countIf({RECOVERED})"
    USERS = "uniqExactIf(user_id, user_id != '')"
    FAILING_USERS = "uniqExactIf(user_id, failed AND user_id != '')"
    PERCENTILES_MS = "quantilesTDigest(0.5, 0.95, 0.99)(duration_ms)"
    FIRST_NS = "min(time_ns)"
    LAST_NS = "max(time_ns)"
