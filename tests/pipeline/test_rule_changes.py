"""After a rule edit, the stored verdicts are those of a full recomputation, at the cost of only the traces in reach."""

from pathlib import Path

import pyarrow.compute as pc
import yaml

from benchmarks.workload import Workload
from rca.ingest.files.reading import read_spans
from rca.pipeline.deriving import derive
from rca.pipeline.rule_changes import WITHOUT_ERROR, RuleSweeps
from rca.storage.span_rows import by_trace
from rca.storage.state import dirty
from rca.storage.state.checkpoints import set_checkpoint


def rule(name, when, **fields):
    return {"name": name, "when": when, "layer": "tool", "fault_type": "business_logic", **fields}


ONE, ANY_ERROR = rule("one", "tool = 'lookup_1'"), rule("errors", "match(error_text, '503')")
# Each edit follows the one before, with a test of the calls whose traces it may assemble again.
EDITS = [
    ([rule("absent", "tool = 'absent' AND upstream_state = 'ok'")], lambda call: False),
    ([ONE], lambda call: call.tool == "lookup_1"),
    ([ONE | {"evidence": "It is {tool}."}], lambda call: call.tool == "lookup_1"),
    ([ONE, ANY_ERROR], lambda call: call.tool == "lookup_1" or call.upstream_status == 503),
    ([ANY_ERROR, ONE], lambda call: call.tool == "lookup_1"),
    ([], lambda call: call.tool == "lookup_1" or call.upstream_status == 503),
    ([rule("slow", "duration_ms BETWEEN 100 AND 150 AND ended")], lambda call: 100 <= call.duration_ms <= 150),
    ([rule("either", "tool = 'lookup_0' OR (NOT errored AND upstream_state != 'x')")], lambda call: True),
    ([rule("negated", "NOT (tool = 'lookup_0' AND has_result)")], lambda call: True),
    ([rule("throws_apart", "upstream_state = 'x' AND intDiv(1, upstream_status - 200) = 1")], lambda call: True),
]


def test_each_edit_gives_the_right_verdicts_and_touches_no_trace_out_of_reach(pipeline, recomputed, tmp_path):
    spans = Workload(tools=3, failure_rate=0.4).spans(24)
    facts = derive(list(by_trace(spans).values()), pipeline.options).facts
    RuleSweeps(pipeline.state, "setup").use(pipeline.judge)
    pipeline.drain(spans)
    (tmp_path / "rules").mkdir()
    for number, (rules, in_reach) in enumerate(EDITS):
        recomputed.clear()
        for path in (tmp_path / "rules").iterdir():
            path.unlink()
        (tmp_path / "rules" / f"{number}.yaml").write_text(yaml.safe_dump({"rules": rules}))
        assert pipeline.judge.reload(), pipeline.judge.problems
        # A new object, as after a restart, knows the earlier rules only from the state database.
        RuleSweeps(pipeline.state, "setup").use(pipeline.judge)
        pipeline.drain()
        calls, right = pipeline.calls(), pipeline.judge.judge(facts).sort_by("trace_id").to_pylist()
        assert [(call.rule, call.evidence) for call in calls] == [(row["rule"], row["evidence"]) for row in right], (
            rules
        )
        assert set(recomputed) <= {call.trace_id for call in calls if in_reach(call)}, rules


def test_another_setup_or_an_earlier_release_has_everything_recomputed(pipeline):
    with pipeline.state.begin() as connection:
        set_checkpoint(connection, "rules", "0.1.0 0123456789abcdef []")
    for setup, sweeps in (("first", 1), ("first", 1), ("second", 2)):
        RuleSweeps(pipeline.state, setup).use(pipeline.judge)
        (waiting,) = dirty.take_sweeps(pipeline.state, ["0"])
        assert (waiting.sweep, len(waiting.row_ids)) == (dirty.Sweep(None), sweeps)


def test_a_call_without_an_error_has_the_facts_that_are_assumed_of_it(pipeline):
    captures = (Path(__file__).parents[1] / "data" / "captures").glob("*/traces.*")
    spans = [span for path in captures for batch in read_spans(path) for span in batch]
    facts = derive(list(by_trace(spans).values()), pipeline.options).facts.filter(~pc.field("errored"))
    assert {name: facts[name].unique().to_pylist() for name in WITHOUT_ERROR} == {
        name: [value] for name, value in WITHOUT_ERROR.items()
    }
