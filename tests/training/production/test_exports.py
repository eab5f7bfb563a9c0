from datetime import UTC, datetime, timedelta

from rca.contracts.book import ContractBook
from rca.contracts.registry import ContractRegistry
from rca.model.deployment import Deployment
from rca.model.rows import DefinitionRow
from rca.storage.selection import Selection
from rca.training.production import exports
from rca.training.production.examples import examples
from rca.training.production.reviews import ReviewQueue
from rca.training.production.settings import TrainingSettings, Weights
from rca.training.production.task_tree import Subtask, TaskTree
from tests.training.samples import NOW_NS, call

ALWAYS = Selection()
NOW = datetime.fromtimestamp(NOW_NS / 1e9, UTC)
WRONG = {"layer": "llm", "fault_type": "semantic_mismatch"}


def test_rewards_are_read_from_the_stored_facts(engine, store_rows):
    store_rows(
        [
            call(0, "a", candidates=["a"], schema_score=0.7, task_success=True),
            call(1, "b", "failed", candidates=["a"], task_success=False, **WRONG),
            call(2, "c", check_warning=True),
            call(3, "d", warnings=["check the deadline: it took 3 s"]),
            call(4, "e", "failed", rule="unknown_tool", **WRONG),
        ]
    )
    found = [(one.tool, one.action, one.result, one.task) for one in exports.rewards(engine, ALWAYS, Weights())]
    assert found == [
        ("a", 0.2, 0.35, 0.3),
        ("b", -0.2, 0.0, 0.0),
        ("c", None, 0.25, None),
        ("d", None, 0.5, None),
        ("e", None, 0.0, None),
    ]


def test_a_task_tree_sees_the_calls_of_the_trace_outside_the_range(engine, store_rows):
    store_rows([call(0, "a"), call(1, "b", time_ns=NOW_NS + 10**10, subtasks=["second"]), call(0, "a", trace="b" * 32)])
    tree = TaskTree("job", [Subtask("first", tool="b"), Subtask("second", weight=2), Subtask("third", weight=6)])
    found = exports.rewards(engine, Selection(NOW, NOW + timedelta(seconds=10)), Weights(), [tree])
    assert [one.task for one in found] == [0.1, None]


def test_a_triplet_uses_the_definition_that_was_offered_and_duplicates_go(engine, store_rows):
    wrong = {"expected_tool": "get_invoice", "offer_id": "old", **WRONG}
    store_rows(
        [
            call(0, "get_order", "failed", **wrong),
            call(0, "get_order", "failed", trace="b" * 32, query="where is  invoice INV-7?", **wrong),
            DefinitionRow("old", "get_order", NOW_NS, "Reads an order", '{"type": "object"}'),
            DefinitionRow("new", "get_order", NOW_NS + 10**13, "Reads anything"),
            DefinitionRow("new", "get_invoice", NOW_NS + 10**13, "Reads an invoice"),
        ]
    )
    (triplet,) = exports.triplets(engine, ALWAYS, ContractBook())
    assert (triplet.rejected_tools[0].description, triplet.rejected_tools[0].parameters) == (
        "Reads an order",
        {"type": "object"},
    )
    assert triplet.correct_tool.description == "Reads an invoice"


def test_a_triplet_describes_the_tools_of_its_own_service(engine, state, store_rows):
    registry = ContractRegistry(state)
    for service in ("billing", "support"):
        registry.put("lookup", {"description": f"Searches {service}"}, deployment=Deployment(service))
    wrong = {"expected_tool": "get_invoice", "dimensions": '{"service.name":"billing"}', **WRONG}
    store_rows(
        [
            call(0, "lookup", "failed", **wrong),
            call(
                1, "lookup", "failed", **wrong | {"dimensions": '{"service.name":"support"}', "query": "a blank form"}
            ),
            DefinitionRow("a", "get_invoice", NOW_NS, "Reads an invoice", service="billing", environment="staging"),
            DefinitionRow("b", "get_invoice", NOW_NS + 10**13, "Gives a template", service="support"),
        ]
    )
    (triplet,) = exports.triplets(engine, Selection(where={"service.name": "billing"}), registry.book())
    described = triplet.rejected_tools[0].description, triplet.correct_tool.description
    assert described == ("Searches billing", "Reads an invoice")


def test_a_lesson_belongs_to_the_range_that_holds_its_failed_call(engine, store_rows):
    bad = call(0, "get_order", "failed", {"id": 1}, layer="llm", fault_type="parameter_error")
    store_rows([bad, call(1, "get_order", arguments={"id": "1"}, time_ns=NOW_NS + 10**10)])
    middle = NOW + timedelta(seconds=5)
    periods = [Selection(NOW, middle), Selection(middle), Selection(end=NOW)]
    assert [len(list(exports.pairs(engine, period, ContractBook()))) for period in periods] == [1, 0, 0]


def test_examples_are_confirmed_and_masked(engine, store_rows):
    store_rows(
        [
            call(0, "mail", query="Write to ann@example.org", task_success=True),
            call(1, "mail", query="Never confirmed"),
            call(2, "mail", "failed", query="Failed on the way", task_success=True),
            call(3, "mail", "failed", query="Ring Ann", expected_tool="phone", task_success=True, **WRONG),
        ]
    )
    assert examples(engine, ALWAYS, 10).tools == {"mail": ["Write to [masked]"], "phone": ["Ring Ann"]}


def test_a_range_may_reach_the_ends_of_the_calendar(engine, store_rows):
    store_rows([call(0, "a", "failed", expected_tool="b", **WRONG)])
    period = Selection(datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
    assert len(list(exports.triplets(engine, period, ContractBook()))) == 1


def test_only_the_latest_failures_are_mined_for_review(engine, state, store_rows, monkeypatch):
    monkeypatch.setattr(exports, "FAILURES_A_REVIEW", 2)
    wrong = {"expected_tool": "b", **WRONG}
    store_rows(
        [
            call(0, "a", "failed", trace=f"{n}" * 32, query=f"q{n}", time_ns=NOW_NS + n * 10**9, **wrong)
            for n in (1, 2, 3)
        ]
    )
    queue = ReviewQueue(state)
    exports.queue_for_review(engine, ALWAYS, ContractBook(), queue, TrainingSettings(review_share=1))
    assert sorted(review.triplet.task.description for review in queue.find()) == ["q2", "q3"]
