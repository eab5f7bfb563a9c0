import os
import time
import uuid

import pytest

from rca.contracts.registry import ContractRegistry
from rca.model.rows import DefinitionRow
from rca.queries.priorities.problems import Problems
from rca.storage import derived
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded, open_server
from rca.storage.schema import SHARDING_KEYS, migrate
from rca.storage.state.database import open_state
from tests.running import new_database, running_service


@pytest.fixture(scope="session")
def shared_engine(tmp_path_factory):
    """A process can hold one embedded engine. The service tests run the same tests on a server through the variable."""
    server = os.environ.get("TEST_CLICKHOUSE_URL")
    engine = (
        open_server(f"{server}/t{uuid.uuid4().hex}") if server else open_embedded(tmp_path_factory.mktemp("engine"))
    )
    migrate(engine)
    yield engine
    engine.close()


@pytest.fixture
def engine(shared_engine):
    filled = shared_engine.rows("SELECT DISTINCT table FROM system.parts WHERE active AND database = currentDatabase()")
    for (table,) in filled:
        if table in SHARDING_KEYS:
            shared_engine.command(f"TRUNCATE TABLE {table}")
    return shared_engine


@pytest.fixture
def state(tmp_path):
    server = os.environ.get("TEST_STATE_URL")
    state = open_state(new_database(server) if server else f"sqlite:///{tmp_path}/state.db")
    yield state
    state.dispose()


@pytest.fixture
def problems(engine, state):
    return Problems(engine, ContractRegistry(state), state, {})


@pytest.fixture
def store_rows(engine):
    def store(rows):
        for table in (derived.CALLS, derived.TRACES, derived.DECISIONS):
            own = [row for row in rows if isinstance(row, table.record_type)]
            if own:
                derived.replace_rows(engine, table, to_table(own, type(own[0])), time.time_ns())
        derived.add_definitions(engine, to_table([row for row in rows if type(row) is DefinitionRow], DefinitionRow))

    return store


@pytest.fixture
def service(tmp_path):
    with running_service(tmp_path / "data") as running:
        yield running
