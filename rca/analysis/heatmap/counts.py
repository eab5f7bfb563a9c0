"""Has the engine count calls and failures by tool, dimensions and suspect user, for the range and its baseline."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from rca.analysis.cohorts.model import Floats, Indices, totals
from rca.analysis.cohorts.scan import ABSENT, FEWEST_FAILURES
from rca.storage.engine import Engine
from rca.storage.measures import RATED
from rca.storage.selection import Selection
from rca.storage.sql import Sql, sql

# Twice this many suspects must fit in one byte.
MOST_SUSPECTS = 100
MOST_COMBINATIONS = 20_000
# Past MOST_COMBINATIONS, a dimension keeps only this many values: those with the most failures.
MOST_VALUES = 30
# A dimension's name can hold an id too. Past this many, those with the most failures are kept.
MOST_DIMENSIONS = 100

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
    unknown: Floats
    interrupted: Floats
    calls: Floats
    """The calls that count in a rate."""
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


def roll_up(engine: Engine, selection: Selection) -> Rollup:
    """Count both periods. The engine groups by hashes, ten times faster than by texts, and names are read apart."""
    dimensions = sql("dimensions")
    # The engine gives a short range one thread, so two queries at a time finish sooner.
    with ThreadPoolExecutor(1) as beside:
        suspects = beside.submit(_suspect_users, engine, selection)
        texts = _distinct(engine, selection, dimensions, f"LIMIT {MOST_COMBINATIONS + 1}")
        if texts.num_rows > MOST_COMBINATIONS or len(_dimension_names(texts)) > MOST_DIMENSIONS:
            dimensions = _thinned_dimensions(engine, selection)
            texts = _distinct(engine, selection, dimensions)
        users, failing_users = suspects.result()
        earlier = beside.submit(_count, engine, selection.baseline(), users, dimensions)
        periods = [_count(engine, selection, users, dimensions), earlier.result()]
        # After the counts, so that a tool whose first calls arrive meanwhile has a name.
        naming = beside.submit(_distinct, engine, selection, sql("tool"))
        table = pa.concat_tables(periods)
        texts, combination = _coded(table["combination_hash"], texts)
        # The first combination is empty, for calls that arrived after the values were listed.
        combinations: list[dict[str, str]] = [{}, *map(msgspec.json.decode, texts)]
        names = sorted(set().union(*combinations))
        columns = [pa.array([each.get(name) or None for each in combinations], pa.string()) for name in names]
        values = [pc.unique(column).drop_null().sort() for column in columns]
    tools, tool = _coded(table["tool_hash"], naming.result())
    current = np.arange(table.num_rows) < periods[0].num_rows
    calls, failures = table["calls"].to_numpy(), table["failures"].to_numpy()
    return Rollup(
        tool_names=tools,
        user_names=users,
        dimension_names=names,
        dimension_values=[each.to_pylist() for each in values],
        combinations=np.array(list(map(_codes, columns, values)), dtype=np.intp).reshape(-1, len(combinations)),
        failing_users=failing_users,
        tool=tool,
        user=table["suspect"].to_numpy().astype(np.intp),
        combination=combination,
        unknown=table["unknown"].to_numpy() * current,
        interrupted=table["interrupted"].to_numpy() * current,
        calls=calls * current,
        failures=failures * current,
        baseline_calls=calls * ~current,
        baseline_failures=failures * ~current,
    )


def _dimension_names(texts: Any) -> set[str]:
    return {name for text in texts["name"].to_pylist() for name in msgspec.json.decode(text)}


def _coded(hashes: Any, distinct: Any) -> tuple[list[str], Indices]:
    """Those of the distinct names that occur among the hashes, and each hash's code among them."""
    codes = _codes(hashes, distinct["hash"])
    occurs = np.bincount(codes, minlength=distinct.num_rows + 1)[1:] > 0
    return distinct["name"].filter(occurs).to_pylist(), np.append(ABSENT, occurs.cumsum())[codes]


def _codes(column: Any, known: Any) -> Indices:
    positions = pc.fill_null(pc.index_in(column, value_set=known), ABSENT - 1)
    return np.asarray(positions.to_numpy(), dtype=np.intp) + 1


def _hash(text: str) -> str:
    """SQL for a hash of the text whose lowest byte is zero, which leaves room to add a suspect's number."""
    return f"CAST(bitShiftLeft(cityHash64({text}), 8) AS UInt64)"


def _distinct(engine: Engine, selection: Selection, text: Sql, limit: str = "") -> Any:
    """The distinct values of `text` in both periods, with their hashes, sorted so that ties always break alike.

    Values of replaced rows are among them, since leaving them out would make this forty times slower.
    """
    baseline = selection.baseline()
    both = selection.between(min(selection.start, baseline.start), max(selection.end, baseline.end))
    view: Literal["counts", "call_rows"] = "counts" if selection.builds else "call_rows"
    stored = both if selection.builds else both.only("deleted = 0")
    names = stored.select("DISTINCT $text AS name", then=limit, view=view, text=text)
    return engine.arrow(*sql(f"SELECT name, {_hash('name')} AS hash FROM ($names) ORDER BY name", names=names))


def _suspect_users(engine: Engine, selection: Selection) -> tuple[list[str], int]:
    """The users with the most failures or the largest share of one tool's, and how many users had any."""
    by_user = engine.arrow(*selection.only(selection.bad).select("groupArray(cityHash64(tool))", by=["user_id"]))
    if not by_user.num_rows:
        return [], 0
    lists = by_user[1].combine_chunks()
    user, tool = lists.value_parent_indices().to_numpy(), lists.flatten().dictionary_encode().indices.to_numpy()
    all_users = np.bincount(tool)
    pair, own = np.unique(user * len(all_users) + tool, return_counts=True)
    prominence = np.zeros(by_user.num_rows)
    np.maximum.at(prominence, pair // len(all_users), own * own / all_users[pair % len(all_users)])
    table = pa.table({"user_id": by_user[0], "failures": np.bincount(user), "prominence": prominence})
    table = table.filter(pc.field("user_id") != "")
    repeated = table.filter(pc.field("failures") >= FEWEST_FAILURES)
    suspects: set[str] = set()
    for measure in ("failures", "prominence") if repeated.num_rows else ():
        best = pc.select_k_unstable(repeated, MOST_SUSPECTS, [(measure, "descending"), ("user_id", "ascending")])
        suspects.update(repeated["user_id"].take(best).to_pylist())
    return sorted(suspects), table.num_rows


def _count(engine: Engine, selection: Selection, users: list[str], dimensions: Sql) -> Any:
    user = f"transform(user_id, $users, range(1, {len(users) + 1}), toUInt8(0))" if users else "0"
    counts = replace(selection, users_apart=tuple(users)).select(
        f"sumIf(weight, {RATED}) AS rated_calls",
        "sum(weight) AS tried, sumIf(weight, outcome = 'interrupted') AS stopped, sumIf(weight, $bad) AS bad",
        then="HAVING tried > 0",
        view="counts",
        by=[f"{_hash('$dimensions')} AS combination_hash", f"{_hash('tool')} + {user} AS caller"],
        bad=selection.bad,
        dimensions=dimensions,
        users=users,
    )
    query = """SELECT combination_hash, toUInt64(caller - suspect) AS tool_hash, toUInt8(caller % 256) AS suspect,
        toFloat64(tried - rated_calls - stopped) AS unknown, toFloat64(stopped) AS interrupted,
        toFloat64(rated_calls) AS calls, toFloat64(bad) AS failures FROM ($counts)"""
    return engine.arrow(*sql(query, counts=counts))


def _thinned_dimensions(engine: Engine, selection: Selection) -> Sql:
    """SQL for `dimensions` without the values that hardly fail, for when one of them is something like an id."""
    commonest = selection.only(selection.bad).select(
        by=[f"arrayJoin({_PAIRS}) AS pair"],
        then=f"HAVING count() >= {FEWEST_FAILURES} ORDER BY count() DESC, pair LIMIT {MOST_VALUES} BY pair.1",
    )
    ranked = [pair for (pair,) in engine.rows(*commonest)]
    names = set(list(dict.fromkeys(name for name, _ in ranked))[:MOST_DIMENSIONS])
    kept = [pair for pair in ranked if pair[0] in names]
    pairs = f"arrayFilter(pair -> has(arrayZip($names, $values), pair), {_PAIRS})"
    return sql(
        f"toJSONString(CAST({pairs} AS Map(String, String)))",
        names=[name for name, _ in kept],
        values=[value for _, value in kept],
    )
