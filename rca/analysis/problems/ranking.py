"""The problems of a range, with what each cost."""

from rca.analysis.problems.records import Problem
from rca.model.time import time_of
from rca.storage.engine import Engine
from rca.storage.measures import BY_PROBLEM, GUESSED, PROBLEM_ID, RECOVERED, Measure
from rca.storage.selection import Selection


def ranked_problems(engine: Engine, calls: Selection, limit: int = 8) -> list[Problem]:
    """Those with the most unrecovered failures come first."""
    query = calls.only("failed").select(
        f"{PROBLEM_ID} AS id",
        Measure.CALLS,
        Measure.USERS,
        f"countIf(NOT {RECOVERED}) AS unrecovered",
        "uniqExactIf(trace_id, NOT ifNull(task_success, true))",
        f"countIf({GUESSED})",
        "sum(ifNull(duration_ms, 0)) / 1000",
        Measure.FIRST_NS,
        Measure.LAST_NS,
        "argMax([rule, leftUTF8(if(error_message != '', error_message, evidence), 300), trace_id, call_key], time)",
        by=BY_PROBLEM,
        then="ORDER BY unrecovered DESC, calls DESC, tool, error_template, id LIMIT $limit",
        limit=limit,
    )
    found = []
    for service, environment, tool, layer, fault_type, template, identity, *figures, latest in engine.rows(*query):
        failures, users, unrecovered, failed_tasks, guessed, seconds, first_ns, last_ns = figures
        rule, example, trace_id, call_key = latest
        found.append(
            Problem(
                id=identity,
                service=service,
                environment=environment,
                tool=tool,
                layer=layer or None,
                fault_type=fault_type or None,
                template=template,
                failures=failures,
                users=users,
                unrecovered=unrecovered,
                failed_tasks=failed_tasks,
                guessed=guessed,
                wasted_seconds=round(seconds, 3),
                first_seen=time_of(first_ns),
                last_seen=time_of(last_ns),
                rule=rule,
                example=example,
                trace_id=trace_id,
                call_key=call_key,
            )
        )
    return found
