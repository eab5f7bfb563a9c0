"""Which contract covers a service and an environment."""

import itertools
import random
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from rca.contracts.book import NO_CONTRACT
from rca.contracts.files import read_contracts
from rca.contracts.registry import ContractRegistry
from rca.model.deployment import Deployment
from rca.model.errors import BadInput
from rca.model.time import nanoseconds
from rca.storage.selection import Selection
from rca.storage.state.dirty import BUCKETS, Sweep, shorten_sweeps, sweeps, take_sweeps

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
BILLING, SUPPORT = Deployment("billing", "production"), Deployment("support", "production")
STAGING = Deployment("billing", "staging")
OLD, NEW = {"required": ["total"]}, {"required": ["amount"]}
INVOICES = {"description": "Find an invoice", "output_schema": OLD, "timeout_ms": 100}
ARTICLES = {"description": "Find an article", "output_schema": {"required": ["title"]}}


@pytest.fixture
def registry(state):
    return ContractRegistry(state)


def put(registry, fields, deployment=None, source="api", since=None):
    return registry.put("lookup", fields, since, source, deployment or Deployment())


def in_force(registry, deployment, time=None):
    fields = registry.in_force("lookup", time or datetime.now(UTC), deployment)
    contract = registry.book().at("lookup", nanoseconds(time or datetime.now(UTC)), deployment)
    assert (contract.timeout_ms, contract.description) == (fields.get("timeout_ms"), fields.get("description") or "")
    return {name: value for name, value in fields.items() if value is not None}


def pop_sweeps(state):
    waiting = take_sweeps(state, set(BUCKETS))
    with state.begin() as connection:
        shorten_sweeps(connection, waiting, 0)
    return [(each.sweep.reach, each.sweep.spared) for each in reversed(waiting)]


def test_the_most_specific_contract_covers_and_a_service_outranks_an_environment(registry):
    places = [Deployment(), Deployment("", "staging"), Deployment("billing"), BILLING]
    for deadline, place in enumerate(places, 1):
        put(registry, {"timeout_ms": deadline}, place)
    callers = [SUPPORT, Deployment(), Deployment("support", "staging"), STAGING, Deployment("billing"), BILLING]
    assert [in_force(registry, caller)["timeout_ms"] for caller in callers] == [1, 1, 2, 3, 3, 4]


def test_a_contract_that_a_person_wrote_takes_nothing_from_a_wider_one(registry):
    put(registry, INVOICES)
    put(registry, {"description": "Find an article"}, SUPPORT)
    put(registry, {}, STAGING)
    assert in_force(registry, SUPPORT) == {"description": "Find an article"}
    assert in_force(registry, STAGING) == {}
    assert in_force(registry, BILLING) == INVOICES


def test_a_registration_sweeps_only_those_whose_contract_it_changes(registry, state):
    put(registry, INVOICES, Deployment("billing"))
    assert registry.book().at("lookup", 0, SUPPORT) is NO_CONTRACT
    assert pop_sweeps(state) == [(Deployment("billing"), ())]
    put(registry, ARTICLES, Deployment("", "staging"))
    assert pop_sweeps(state) == [(Deployment("", "staging"), (Deployment("billing"),))]
    put(registry, ARTICLES, SUPPORT, "code")
    pop_sweeps(state)
    put(registry, {"output_schema": {"required": ["id"]}})
    assert pop_sweeps(state) == [(Deployment(), (Deployment("", "staging"), Deployment("billing"), SUPPORT))]
    put(registry, {"failure_pattern": "oops"})
    assert pop_sweeps(state) == [(Deployment(), (Deployment("", "staging"), Deployment("billing")))]


def test_every_call_whose_contract_changes_is_swept(registry, state):
    chance = random.Random(3)
    places = [Deployment(service, name) for service in ("", "a", "b") for name in ("", "x", "y")]
    callers = [Deployment(service, name) for service in ("", "a", "b", "c") for name in ("", "x", "y", "z")]
    times = [nanoseconds(NOON + timedelta(hours=hour)) for hour in range(-1, 4)]
    for number in range(120):
        tool, before = f"tool{number // 10}", registry.book()
        fields = {
            "output_schema": chance.choice([OLD, NEW]),
            "timeout_ms": chance.choice([1, 2]),
            "failure_pattern": "x",
        }
        given = dict(chance.sample(sorted(fields.items()), chance.randint(0, 3)))
        place, source = (
            chance.choice([*places, *[Deployment()] * 4]),
            chance.choice(["api", "code", "code", "ticket 1"]),
        )
        registry.put(tool, given, NOON + timedelta(hours=chance.randrange(4)), source, place)
        with state.begin() as connection:
            row = connection.execute(sweeps.select()).first()
            connection.execute(sweeps.delete())
        after, sweep = registry.book(), row and msgspec.convert(row, Sweep, from_attributes=True)
        for caller, time in itertools.product(callers, times):
            if before.at(tool, time, caller) != after.at(tool, time, caller):
                assert sweep.reach in caller.widening
                assert set(sweep.spared).isdisjoint(caller.widening)
                assert time >= sweep.since_ns


def test_code_takes_what_people_set_for_everyone_but_nothing_from_other_code(registry):
    put(registry, INVOICES, source="code")
    put(registry, {"failure_pattern": "oops", "description": "Anything"})
    put(registry, ARTICLES, SUPPORT, "code")
    assert in_force(registry, SUPPORT, NOON) == in_force(registry, SUPPORT) == ARTICLES | {"failure_pattern": "oops"}
    assert in_force(registry, BILLING)["output_schema"] == OLD


def test_an_accepted_schema_keeps_the_other_fields_and_leaves_earlier_calls_and_other_services_alone(registry):
    put(registry, INVOICES)
    accepted = put(registry, {"output_schema": NEW}, BILLING, "ticket 1", NOON)
    put(registry, {"timeout_ms": 200})
    assert accepted.since == NOON
    assert in_force(registry, BILLING) == INVOICES | {"output_schema": NEW, "timeout_ms": 200}
    assert in_force(registry, BILLING, NOON - timedelta(seconds=1)) == INVOICES
    assert in_force(registry, SUPPORT)["output_schema"] == OLD


def test_an_agent_that_begins_to_name_its_service_takes_its_contract_along(registry, state):
    first = INVOICES | {"output_schema": {"required": ["sum"]}}
    put(registry, first, source="code")
    put(registry, INVOICES, source="code", since=NOON)
    put(registry, {"output_schema": NEW}, source="ticket 1")
    pop_sweeps(state)
    unchanged = {name: value for name, value in INVOICES.items() if name != "timeout_ms"}
    assert [put(registry, unchanged, BILLING, "code").changed for _ in range(2)] == [True, False]

    assert in_force(registry, BILLING) == {"description": "Find an invoice", "output_schema": NEW}
    assert in_force(registry, BILLING, NOON) == INVOICES
    assert in_force(registry, BILLING, NOON - timedelta(seconds=1)) == first
    assert in_force(registry, STAGING) == INVOICES | {"output_schema": NEW}
    assert "description" not in in_force(registry, SUPPORT)
    assert [reach for reach, _ in pop_sweeps(state)] == [Deployment()]


def test_two_agents_that_overwrote_each_other_each_get_their_own_past_back(registry):
    put(registry, INVOICES, source="code")
    put(registry, ARTICLES, source="code", since=NOON)
    put(registry, INVOICES, BILLING, "code")
    put(registry, ARTICLES, SUPPORT, "code")
    for time in (NOON - timedelta(hours=1), NOON, None):
        assert [in_force(registry, each, time) for each in (BILLING, SUPPORT, Deployment("shop"))] == [
            INVOICES,
            ARTICLES,
            {},
        ]


def test_an_agent_that_still_names_no_service_can_register_again(registry):
    put(registry, INVOICES, source="code")
    put(registry, INVOICES, BILLING, "code")
    assert put(registry, INVOICES, Deployment("unknown_service:python"), "code").changed
    assert in_force(registry, Deployment()) == INVOICES


def test_a_change_is_listed_only_for_those_it_covers(registry):
    put(registry, ARTICLES, SUPPORT)
    put(registry, {"timeout_ms": 1})
    put(registry, {"timeout_ms": 2}, since=NOON)
    selections = [Selection(), Selection().within(BILLING), Selection().within(SUPPORT)]
    assert [len(registry.changes(calls)) for calls in selections] == [1, 1, 0]


def test_a_file_names_a_service_for_all_its_tools_or_for_one(registry, tmp_path):
    (tmp_path / "tools.yaml").write_text(
        "service: billing\ntools:\n"
        "  - {name: lookup, timeout_ms: 1}\n"
        "  - {name: lookup, environment: staging, timeout_ms: 2}\n"
        "  - {name: lookup, service: support, timeout_ms: 3}\n"
    )
    assert len(registry.load_folder(tmp_path)) == 3
    assert [in_force(registry, each)["timeout_ms"] for each in (BILLING, STAGING, SUPPORT)] == [1, 2, 3]
    assert ContractRegistry(registry._state).load_folder(tmp_path) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("servce: billing\ntools: [{name: a}]", "did you mean `service`"),
        ("tools: [{name: a, enviroment: x}]", "did you mean `environment`"),
        ("service:\ntools: [{name: a}]", "one name"),
        ("tools: [{name: a, service: [x, y]}]", "one name"),
        (f"tools: [{{name: a, service: {'x' * 257}}}]", "256"),
    ],
)
def test_a_file_that_names_its_service_wrongly_is_refused(tmp_path, text, words):
    (tmp_path / "tools.yaml").write_text(text)
    with pytest.raises(BadInput, match=words):
        read_contracts(tmp_path / "tools.yaml")
