import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec.structs import replace

import rca
from rca.model.deployment import Deployment
from rca.model.rows import CallRow
from rca.model.time import EPOCH, nanoseconds
from rca.storage.measures import Measure
from rca.storage.selection import Selection
from rca.storage.sql import sql

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
HOSTILE = "x' OR 1 \\ {a:String} $value\n"


def call(key, tool="pay", time=NOON, **fields):
    return CallRow("a" * 32, key, nanoseconds(time), tool, **fields)


def keys(engine, selection):
    return [key for (key,) in engine.rows(*selection.select("call_key", then="ORDER BY call_key"))]


def test_a_range_is_half_open_and_text_is_bound_as_text(engine, store_rows):
    fields = {"user_id": "u", "dimensions": '{"cloud.region":"eu"}'}
    end = NOON + timedelta(microseconds=1)
    store_rows([call("at-start", HOSTILE, **fields), call("at-end", HOSTILE, end, **fields), call("us", HOSTILE)])
    calls = Selection(NOON, end, HOSTILE, {"user.id": "u", "cloud.region": "eu"})
    assert engine.rows(*calls.select("call_key, time")) == [("at-start", NOON)]
    assert list(engine.stream(*calls.select("call_key"))) == [{"call_key": "at-start"}]


@pytest.mark.parametrize(
    ("filters", "fields"),
    [
        ({"repeated": True}, {"repeat_of": "k", "outcome": "ok"}),
        ({"tools": ("mail", "post")}, {"tool": "mail"}),
        ({"outcome": "interrupted"}, {"outcome": "interrupted"}),
        ({"layer": "llm"}, {"layer": "llm"}),
        ({"layer": "unattributed"}, {"outcome": "failed", "layer": "tool"}),
        ({"fault_type": "timeout"}, {"fault_type": "timeout"}),
        ({"recovered": True}, {"recovered_by": "other"}),
        ({"basis": "guess"}, {"basis": "guess"}),
        ({"rule": "late"}, {"rule": "late"}),
        ({"template": ""}, {}),
        ({"gap": "rule"}, {"gap": "rule"}),
        ({"session": "s"}, {"session_id": "s"}),
        ({"experiment": "e"}, {"experiment": "e"}),
        ({"candidate": "pay"}, {"candidates": ["pay", "mail"]}),
        ({"slower_than_ms": 0.0}, {"duration_ms": 0.0}),
        ({"text": "DECLINED"}, {"arguments": "card declined"}),
    ],
)
def test_each_filter_keeps_only_its_calls(engine, store_rows, filters, fields):
    store_rows([call("wanted", **fields), call("other", outcome="ok", candidates=["pay"], error_template="slow")])
    assert keys(engine, Selection(**filters)) == ["wanted"]


def test_measures_are_named_and_only_calls_that_ended_are_rated(engine, store_rows):
    store_rows([call(outcome, outcome=outcome) for outcome in ("ok", "failed", "interrupted", "unknown")])
    query = Selection().select(Measure.CALLS, Measure.RATED_CALLS, Measure.FAILURES, by=["tool"])
    assert list(engine.stream(*query)) == [{"tool": "pay", "calls": 4, "rated_calls": 2, "failures": 1}]


def test_two_selections_in_one_query_keep_their_own_values(engine, store_rows):
    store_rows([call("now"), call("before", time=NOON - HOUR), call("also before", time=NOON - HOUR)])
    now = Selection(NOON, NOON + HOUR)
    query = sql("SELECT ($now), ($before)", now=now.select("count()"), before=now.baseline().select("count()"))
    assert engine.rows(*query) == [(1, 2)]


def test_the_baseline_keeps_the_filters_and_never_starts_before_the_epoch():
    early = Selection(EPOCH + HOUR, NOON, "pay")
    assert early.baseline() == Selection(EPOCH, EPOCH + HOUR, "pay")
    assert replace(early, baseline_range=(NOON - HOUR, NOON)).baseline().start == NOON - HOUR


def test_only_storage_names_the_derived_views():
    package = Path(rca.__file__).parent
    reading = re.compile(r"(FROM|JOIN) (calls|traces|decisions|definitions|\w+_rows)\b|time >= \{")
    outside = [path for path in package.rglob("*.py") if package / "storage" not in path.parents]
    assert len(outside) > 100
    assert [str(path) for path in outside if reading.search(path.read_text(encoding="utf-8"))] == []


def test_a_value_can_be_ruled_out_and_a_made_up_service_name_is_no_name(engine, store_rows):
    names = {"shop": "shop", "billing": "billing", "made up": "unknown_service:python"}
    store_rows([call("none"), *(call(key, dimensions=f'{{"service.name":"{name}"}}') for key, name in names.items())])
    assert keys(engine, Selection().within(Deployment())) == ["made up", "none"]
    assert keys(engine, Selection(where_not=(("service.name", "shop"), ("service.name", "")))) == ["billing"]


def test_a_call_that_was_replaced_or_removed_is_no_longer_its_earlier_users(engine):
    # The index of users must not hide the newer rows, which name another user or none.
    engine.command("SYSTEM STOP MERGES call_rows")
    columns = "INSERT INTO call_rows (trace_id, call_key, time, user_id, version, deleted) VALUES"
    engine.command(
        f"{columns} ('a', 'moved', 0, 'ann', 1, 0), ('a', 'gone', 0, 'ann', 1, 0), ('b', 'kept', 0, 'ann', 1, 0)"
    )
    engine.command(f"{columns} ('a', 'moved', 0, 'bob', 2, 0), ('a', 'gone', 0, '', 2, 1)")
    found = [keys(engine, Selection(where={"user.id": user})) for user in ("ann", "bob")]
    engine.command("SYSTEM START MERGES call_rows")
    assert found == [["kept"], ["moved"]]
