import json
import pickle
from datetime import UTC, datetime, timedelta

import pytest

from rca.contracts.book import NO_CONTRACT
from rca.contracts.files import read_contracts
from rca.contracts.registry import ContractRegistry
from rca.model.errors import BadInput, TooLarge
from rca.storage.selection import Selection
from rca.storage.state.dirty import BUCKETS, Sweep, count_dirty, take_sweeps

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
SCHEMA = {"type": "object", "required": ["city"]}


def ns(time):
    return int(time.timestamp()) * 10**9


@pytest.fixture
def registry(state):
    return ContractRegistry(state)


def test_fields_resolve_separately(registry):
    first = registry.put("a", {"timeout_ms": 100}, NOON)
    later = registry.put("a", {"timeout_ms": 200}, NOON + HOUR)
    added = registry.put("a", {"description": "new"}, NOON + 2 * HOUR)
    registry.put("a", {"timeout_ms": None}, NOON + 3 * HOUR)
    assert [first.since, later.since, added.since] == [None, NOON + HOUR, None]

    book = pickle.loads(pickle.dumps(registry.book()))
    times = [0, ns(NOON + HOUR) - 1, ns(NOON + HOUR), ns(NOON + 3 * HOUR)]
    assert [book.at("a", time).timeout_ms for time in times] == [100, 100, 200, None]
    assert book.at("a", 0).description == "new"
    changes = registry.changes(Selection(NOON, NOON + 3 * HOUR))
    assert [(change.version, change.time, change.fields) for change in changes] == [(2, NOON + HOUR, ["timeout_ms"])]


def test_a_backdated_value_applies_from_its_time(registry):
    registry.put("a", {"timeout_ms": 100})
    registry.put("a", {"timeout_ms": 200}, NOON)
    book = registry.book()
    now = ns(datetime.now(UTC) + HOUR)
    assert [book.at("a", time).timeout_ms for time in (ns(NOON) - 1, ns(NOON), now)] == [100, 200, 200]


def test_registering_again_changes_nothing(registry, state):
    registry.put("a", {"input_schema": SCHEMA})
    book = registry.book()
    assert not registry.put("a", {"input_schema": SCHEMA}).changed
    assert registry.book() is book
    ContractRegistry(state).put("b", {})
    assert [registry.book().at(tool, 0) is NO_CONTRACT for tool in "abc"] == [False, False, True]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"output_schema": {"type": "thing"}}, "not a usable JSON Schema"),
        ({"output_schema": {"$ref": "other.json"}}, "must point inside"),
        ({"checks": [{"name": "c", "schema": {"pattern": "(?!x)"}}]}, "The check c"),
        ({"checks": [{"name": "c", "schema": {}, "severity": "loud"}]}, "severity"),
        ({"timeout_ms": 0}, "timeout_ms"),
        ({"timeout": 5}, "Its fields are"),
        ({"failure_pattern": "("}, "RE2"),
    ],
)
def test_a_bad_contract_is_refused(registry, fields, words):
    with pytest.raises(BadInput, match=words):
        registry.put("a", fields)
    assert registry.history("a") == []


@pytest.mark.parametrize(
    "document",
    [
        {"tools": [{"name": "w", "input_schema": SCHEMA}]},
        {"tools": {"w": {"input_schema": SCHEMA}}},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "w", "inputSchema": SCHEMA, "annotations": {}}]}},
        [{"type": "function", "function": {"name": "w", "parameters": SCHEMA, "strict": True}}, {"type": "web_search"}],
        [{"type": "function", "name": "w", "parameters": SCHEMA, "description": None}],
    ],
)
@pytest.mark.parametrize("suffix", [".json", ".yaml"])
def test_file_formats(tmp_path, document, suffix):
    path = tmp_path / f"tools{suffix}"
    path.write_text(json.dumps(document, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert [(filed.tool, filed.fields) for filed in read_contracts(path)] == [("w", {"input_schema": SCHEMA})]


def test_a_file_that_stands_for_an_endless_document(tmp_path):
    path = tmp_path / "tools.yaml"
    path.write_text("tools: &all [*all]")
    with pytest.raises(TooLarge):
        read_contracts(path)


def test_a_folder_does_not_undo_the_api(registry, state, tmp_path):
    folder = tmp_path / "contracts"
    assert registry.load_folder(folder) == []
    folder.mkdir()
    (folder / "a.yaml").write_text("name: a\ntimeout_ms: 100")
    (folder / "b.yaml").write_text("name: b\ntimeout: 100")
    assert [registration.version.tool for registration in registry.load_folder(folder)] == ["a"]
    assert "b.yaml" in registry.problems[0]

    registry.put("a", {"timeout_ms": 200})
    assert ContractRegistry(state).load_folder(folder) == []

    (folder / "a.yaml").write_text("name: a\ntimeout_ms: 3000")
    (folder / "b.yaml").unlink()
    assert len(registry.load_folder(folder)) == 1
    assert (registry.problems, registry.in_force("a", datetime.now(UTC))) == ([], {"timeout_ms": 3000})


def test_a_description_alone_marks_no_call(registry, state):
    assert registry.put("a", {"description": "Looks up."}).changed
    assert count_dirty(state) == 0
    registry.put("a", {"timeout_ms": 100})
    waiting = count_dirty(state)
    assert registry.put("a", {"description": "Finds.", "timeout_ms": 100}).changed
    assert count_dirty(state) == waiting > 0


def test_a_new_version_marks_the_calls_that_it_covers(registry, state):
    registry.put("a", {"timeout_ms": 100}, NOON)
    assert take_sweeps(state, set(BUCKETS))[-1].sweep == Sweep("a")
    registry.put("a", {"timeout_ms": 200}, NOON + HOUR)
    assert take_sweeps(state, set(BUCKETS))[-1].sweep == Sweep("a", ns(NOON + HOUR))
    waiting = count_dirty(state)
    registry.put("a", {"timeout_ms": 200}, NOON + HOUR)
    assert count_dirty(state) == waiting


def test_code_that_repeats_itself_undoes_nothing(registry):
    def schema_after(required, source):
        registry.put("a", {"output_schema": {"required": [required]}}, source=source)
        return registry.in_force("a", datetime.now(UTC))["output_schema"]["required"][0]

    steps = [("old", "code"), ("accepted", "ticket 1"), ("old", "code"), ("new", "code"), ("old", "code")]
    assert [schema_after(*step) for step in steps] == ["old", "accepted", "accepted", "new", "old"]
    assert [schema_after("accepted", "ticket 2"), schema_after("old", "api")] == ["accepted", "old"]
