from rca.analysis.problems.ranking import ranked_problems
from rca.queries.calls import first_calls
from rca.storage.measures import Measure
from tests.analysis.traffic import RANGE, call


def test_a_problem_selects_its_own_calls(engine, store_rows):
    store_rows([call(1), call(2), call(3, dimensions={"service.name": "billing"}), call(4, outcome="ok")])
    found = ranked_problems(engine, RANGE)
    assert [(each.service, each.failures) for each in found] == [("", 2), ("billing", 1)]
    assert [engine.rows(*each.calls(RANGE).select(Measure.CALLS))[0][0] for each in found] == [2, 1]
    assert [len(first_calls(engine, each.calls(RANGE), 5)) for each in found] == [2, 1]
