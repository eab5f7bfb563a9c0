"""Has the engine count calls and failures by tool, dimensions and suspect user, for the range and its baseline."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rca.analysis.cohorts.model import Floats, Indices, totals
from rca.analysis.cohorts.scan import ABSENT, FEWEST_FAILURES
from rca.analysis.heatmap.question import RATED, Condition, Question
from rca.storage.engine import Engine
from rca.storage.filters import CallFilter

# Twice this many suspects must fit in one byte.
MOST_SUSPECTS = 100
MOST_COMBINATIONS = 20_000
# Past MOST_COMBINATIONS, a dimension keeps only this many values: those with the most failures.
MOST_VALUES = 30

_PAIRS = "JSONExtractKeysAndValues(dimensions, 'String')"


@dataclass(frozen=True)
class Rollup:
    """A row per tool, combination of dimensions, user and period. Names and values are coded from 1."""

    tool_names: list[str]
    user_names: list[str]
    dimension_names: list[str]
    dimension_values: list[list[str]]
    combinations: Indices
    """A row per dimension and a column per combination."""
    failing_users: int
    tool: Indices
    user: Indices
    combination: Indices
    interrupted: Floats
    calls: Floats
    """Those that were not interrupted, as in every rate."""
    failures: Floats
    baseline_calls: Floats
    baseline_failures: Floats

    @cached_property
    def by_tool(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Calls, failures, baseline calls and baseline failures, indexed by the tool's code."""
        size = len(self.tool_names) + 1
        return (
            totals(self.tool, self.calls, size),
            totals(self.tool, self.failures, size),
            totals(self.tool, self.baseline_calls, size),
            totals(self.tool, self.baseline_failures, size),
        )


def roll_up(engine: Engine, question: Question) -> Rollup:
    """Counts are grouped by hashes and named apart: grouping by two texts at once is ten times slower."""
    dimensions: Condition = ("dimensions", {})
    # The engine gives a short range one thread, so two queries at a time finish sooner.
    with ThreadPoolExecutor(1) as beside:
        suspects = beside.submit(_suspect_users, engine, question)
        texts = _distinct(engine, question, dimensions, f"LIMIT {MOST_COMBINATIONS + 1}")
        if texts.num_rows > MOST_COMBINATIONS:
            dimensions = _thinned_dimensions(engine, question)
            texts = _distinct(engine, question, dimensions)
        users, failing_users = suspects.result()
        earlier = beside.submit(_count, engine, question, question.baseline, users, dimensions)
        periods = [_count(engine, question, question.calls, users, dimensions), earlier.result()]
    # After the counts, so that a tool whose first calls arrive meanwhile has a name.
    tools = _distinct(engine, question, ("tool", {}))

    table = pa.concat_tables(periods)
    tools = tools.filter(pc.is_in(tools["hash"], table["tool_hash"].combine_chunks()))
    texts = texts.filter(pc.is_in(texts["hash"], table["combination_hash"].combine_chunks()))
    current = np.arange(table.num_rows) < periods[0].num_rows
    calls, failures = table["calls"].to_numpy(), table["failures"].to_numpy()
    # The first combination is empty, for calls that arrived after the values were listed.
    combinations: list[dict[str, str]] = [{}, *map(msgspec.json.decode, texts["name"].to_pylist())]
    names = sorted(set().union(*combinations))
    columns = [pa.array([each.get(name) or None for each in combinations], pa.string()) for name in names]
    values = [pc.unique(column).drop_null().sort() for column in columns]
    return Rollup(
        tool_names=tools["name"].to_pylist(),
        user_names=users,
        dimension_names=names,
        dimension_values=[each.to_pylist() for each in values],
        combinations=np.array(list(map(_codes, columns, values)), dtype=np.intp).reshape(-1, len(combinations)),
        failing_users=failing_users,
        tool=_codes(table["tool_hash"], tools["hash"]),
        user=table["suspect"].to_numpy().astype(np.intp),
        combination=_codes(table["combination_hash"], texts["hash"]),
        interrupted=table["interrupted"].to_numpy() * current,
        calls=calls * current,
        failures=failures * current,
        baseline_calls=calls * ~current,
        baseline_failures=failures * ~current,
    )


def _codes(column: Any, known: Any) -> Indices:
    positions = pc.fill_null(pc.index_in(column, value_set=known), ABSENT - 1)
    return np.asarray(positions.to_numpy(), dtype=np.intp) + 1


def _hash(text: str) -> str:
    """Its lowest byte is left free."""
    return f"CAST(bitShiftLeft(cityHash64({text}), 8) AS UInt64)"


def _distinct(engine: Engine, question: Question, text: Condition, limit: str = "") -> Any:
    """The values in both periods, sorted so that the order in which the engine answers cannot break a tie.

    Those of replaced rows are among them, since leaving them out would make this forty times slower.
    """
    source, params = question.source(question.both_periods, "call_rows")
    source += " AND deleted = 0"
    return engine.arrow(
        f"SELECT name, {_hash('name')} AS hash FROM (SELECT DISTINCT {text[0]} AS name {source} {limit}) ORDER BY name",
        params | text[1],
    )


def _suspect_users(engine: Engine, question: Question) -> tuple[list[str], int]:
    """The users with the most failures or the largest share of one tool's, and how many users had any."""
    source, params = question.source()
    table = engine.arrow(
        f"""
        SELECT user_id, toFloat64(sum(own)) AS failures, max(own * own / all_users) AS prominence
        FROM (
            SELECT user_id, count() AS own, sum(count()) OVER (PARTITION BY tool) AS all_users
            {source} AND {question.bad} GROUP BY tool, user_id
        )
        WHERE user_id != '' GROUP BY user_id
        """,
        params,
    )
    repeated = table.filter(pc.field("failures") >= FEWEST_FAILURES)
    suspects: set[str] = set()
    for measure in ("failures", "prominence") if repeated.num_rows else ():
        best = pc.select_k_unstable(repeated, MOST_SUSPECTS, [(measure, "descending"), ("user_id", "ascending")])
        suspects.update(repeated["user_id"].take(best).to_pylist())
    return sorted(suspects), table.num_rows


def _count(engine: Engine, question: Question, period: CallFilter, users: list[str], dimensions: Condition) -> Any:
    source, params = question.source(period)
    user = "transform(user_id, {users:Array(String)}, {codes:Array(UInt8)}, toUInt8(0))" if users else "0"
    return engine.arrow(
        f"""
        SELECT combination_hash, toUInt64(caller - suspect) AS tool_hash, toUInt8(caller % 256) AS suspect,
            toFloat64(stopped) AS interrupted, toFloat64(tried - stopped) AS calls, toFloat64(bad) AS failures
        FROM (
            SELECT {_hash(dimensions[0])} AS combination_hash, {_hash("tool")} + {user} AS caller,
                count() AS tried, countIf(NOT {RATED}) AS stopped, countIf({question.bad}) AS bad
            {source} GROUP BY combination_hash, caller
        )
        """,
        {**params, **dimensions[1], "users": users, "codes": list(range(1, len(users) + 1))},
    )


def _thinned_dimensions(engine: Engine, question: Question) -> Condition:
    """SQL for `dimensions` without the values that hardly fail, for when one of them is something like an id."""
    source, params = question.source()
    kept = engine.rows(
        f"""
        SELECT pair.1 AS name, pair.2 AS value
        FROM (SELECT arrayJoin({_PAIRS}) AS pair {source} AND {question.bad})
        GROUP BY name, value HAVING count() >= {FEWEST_FAILURES}
        ORDER BY count() DESC, name, value LIMIT {MOST_VALUES} BY name
        """,
        params,
    )
    wanted = "arrayZip({kept_names:Array(String)}, {kept_values:Array(String)})"
    sql = f"toJSONString(CAST(arrayFilter(pair -> has({wanted}, pair), {_PAIRS}) AS Map(String, String)))"
    return sql, {"kept_names": [name for name, _ in kept], "kept_values": [value for _, value in kept]}
