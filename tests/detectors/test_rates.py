import pytest

from rca.analysis.explanation import explain
from rca.analysis.heatmap.cells import heatmap
from rca.queries.tools import tool_health
from rca.storage.selection import Selection
from tests.detectors.timeline import DAY, MINUTE, NOW

ONSET = NOW - 30 * MINUTE


def test_calls_of_unknown_outcome_count_in_no_rate(timeline, engine):
    for count, start, end, failing in ((2000, ONSET - DAY, ONSET, 0.1), (200, ONSET, NOW, 0.8)):
        timeline.calls(count, start, end, failing=failing)
        timeline.calls(count, start, end, outcome="unknown")
        timeline.calls(count // 10, start, end, outcome="interrupted")
    (spike,) = timeline.run(NOW, ["failure_spike"])
    during = Selection(ONSET, NOW, baseline_range=(ONSET - DAY, ONSET))
    counts, explanation, (health,) = heatmap(engine, during), explain(engine, during), tool_health(engine, during)

    assert (counts.calls, counts.rated_calls, counts.unknown, counts.interrupted) == (420, 200, 200, 20)
    views = (counts, counts.tools[0], explanation, health, spike.evidence.heatmap)
    assert [view.rate for view in (*views, spike.evidence)] == pytest.approx([0.8] * 6, abs=0.01)
    assert [*(view.baseline for view in views), spike.evidence.baseline_rate] == pytest.approx([0.1] * 6, abs=0.005)
    assert "(usually 10%)" in spike.summary
