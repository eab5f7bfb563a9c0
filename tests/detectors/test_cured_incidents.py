import pytest

from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, spread


@pytest.mark.parametrize("later", [MINUTE, 8 * HOUR])
@pytest.mark.parametrize(("cured", "stays_open"), [(40, False), (38, False), (10, True)])
def test_an_incident_ends_as_soon_as_its_calls_are_judged_to_be_fine(timeline, later, cured, stays_open):
    timeline.calls(500, NOW - DAY, NOW - HOUR)
    calls = {timeline.trace_id(): time for time in spread(40, NOW - 5 * MINUTE)}
    for trace_id, time in calls.items():
        timeline.call(time, trace_id=trace_id, outcome="failed")
    assert timeline.run(only=["failure_spike"])
    for trace_id in list(calls)[:cured]:
        timeline.call(calls[trace_id], trace_id=trace_id)
    timeline.run(NOW + later, ["failure_spike"])
    assert bool(timeline.open) == stays_open
