from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from rca.storage.engine import OverLimit
from rca.storage.selection import Selection
from rca.storage.state.checkpoints import LAST_DELETION, set_checkpoint
from rca.training.production.examples import KeptExamples
from tests.analysis.traffic import call


class Agents:
    """Asks for examples on a clock that moves by `scan_seconds` with each query of the real engine."""

    def __init__(self, engine, state, store_rows):
        self.now, self.scans, self.writes, self.scan_seconds, self.too_slow = 0.0, 0, 0, 0.01, False
        self._engine, self._store_rows = engine, store_rows
        self._kept = KeptExamples(self, state, lambda: self.writes, lambda: self.now)

    def rows(self, *query):
        self.scans += 1
        self.now += self.scan_seconds
        if self.too_slow:
            raise OverLimit("The query passed its time limit.")
        return self._engine.rows(*query)

    def confirm(self, query):
        self.writes += 1
        self._store_rows([replace(call(self.writes, "search"), query=query, expected_tool="search")])

    def ask(self, limit=50):
        return sorted(self._kept.read(Selection(), limit).tools["search"])


@pytest.fixture
def agents(engine, state, store_rows):
    agents = Agents(engine, state, store_rows)
    agents.confirm("a")
    return agents


def test_many_agents_share_one_scan_and_see_new_feedback_at_once(agents):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(agents.ask, [50] * 20)) == [["a"]] * 20
    assert agents.scans == 1
    agents.confirm("b")
    assert (agents.ask(), len(agents.ask(limit=1))) == (["a", "b"], 1)


def test_a_slow_scan_is_repeated_seldom_unless_traces_were_deleted(agents, state):
    agents.scan_seconds = 10
    agents.ask()
    agents.confirm("b")
    agents.now += 400
    assert (agents.ask(), agents.scans) == (["a"], 1)
    agents.now += 100
    assert agents.ask() == ["a", "b"]
    with state.begin() as connection:
        set_checkpoint(connection, LAST_DELETION, "by another process")
    agents.ask()
    assert agents.scans == 3


def test_retries_do_not_repeat_a_scan_that_passed_its_limit(agents):
    agents.scan_seconds, agents.too_slow = 60, True
    for _ in range(3):
        with pytest.raises(OverLimit, match="time limit"):
            agents.ask()
        agents.now += 15
    assert agents.scans == 1
    agents.now, agents.too_slow = 3600, False
    assert agents.ask() == ["a"]
