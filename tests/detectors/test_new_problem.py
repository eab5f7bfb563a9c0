import json
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import asdict

from rca.analysis.problems.ranking import ranked_problems
from rca.analysis.translation import translate
from rca.queries.incidents import ranked
from rca.storage.selection import Selection
from rca.storage.state.marks import Mark
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, error, spread

BOTH = ["failure_spike", "new_problem"]
KNOWN, NEW = error("TimeoutError: no answer"), error("KeyError: 'currency'")


def run(timeline, now=NOW):
    return timeline.run(now, BOTH)


def opened(timeline, times):
    return {report.key: report.detector for time in times for report in run(timeline, time)}


def usual(timeline, end=NOW, tool="lookup", count=3000):
    timeline.calls(count, NOW - 6 * DAY, end, failing=0.02, failure=KNOWN, tool=tool)


@pytest.mark.parametrize(
    ("calls", "failing", "fires"), [(10, 1, True), (9, 1, False), (60, 0.9, True), (60, 0.5, False)]
)
def test_a_tool_that_fails_from_its_first_call(timeline, calls, failing, fires):
    timeline.calls(calls, NOW - HOUR, failing=failing, failure=NEW)
    assert [report.title for report in run(timeline)] == ["lookup has failed from its first call"] * fires


def test_a_tool_that_never_worked_is_listed_as_an_incident_and_a_new_error_for_review(timeline):
    usual(timeline, tool="known")
    timeline.calls(8, NOW - 12 * HOUR, failing=1, failure=NEW, tool="known")
    timeline.calls(40, NOW - 2 * HOUR, NOW - HOUR, failing=1, failure=error("key refused"), tool="broken")
    findings = [SimpleNamespace(state="open", **asdict(report)) for report in run(timeline)]
    assert [(item.finding.subject, item.incident) for item in ranked(findings)] == [("broken", True), ("known", False)]


def test_a_tool_that_never_worked_recovers_when_it_does(timeline):
    timeline.calls(40, NOW - HOUR, failing=1, failure=NEW)
    timeline.calls(12, NOW + 9 * DAY, NOW + 10 * DAY)
    (report,) = run(timeline)
    assert report.summary == "lookup has failed from its first call, in 40 of 40 calls with: KeyError: 'currency'"
    assert report.evidence.severity() == "critical"
    assert run(timeline, NOW + 8 * DAY)
    assert run(timeline, NOW + 10 * DAY) == []
    assert not timeline.open


def test_neither_one_looping_request_nor_a_made_up_tool_is_a_broken_tool(timeline):
    for number, time in enumerate(spread(30, NOW - MINUTE)):
        timeline.call(time, trace_id="f" * 32, call_key=f"c{number}", outcome="failed", **NEW)
    made_up = error("no such tool", layer="llm", fault_type="semantic_mismatch")
    timeline.calls(30, NOW - HOUR, failing=1, failure=made_up, tool="imagined")
    assert run(timeline) == []


def test_a_new_kind_of_failure_is_found_though_the_rate_hardly_moves_and_ends_when_it_stops(timeline):
    usual(timeline, NOW + 2 * DAY, count=8000)
    timeline.calls(8, NOW - 12 * HOUR, failing=1, failure=NEW)
    (report,) = run(timeline)
    (problem,), (example,) = report.evidence.problems, report.evidence.errors
    assert (report.detector, problem.template, problem.failures) == ("new_problem", "KeyError: 'currency'", 8)
    assert example.example == "KeyError: 'currency'"
    assert "此前" in report.evidence.summary_in("zh", partial(translate, "zh"), "lookup")
    assert run(timeline, NOW + 3 * HOUR)
    assert run(timeline, NOW + DAY) == []
    assert not timeline.open


@pytest.mark.parametrize("why", ["had before", "too few", "one user", "other service", "over"])
def test_what_is_not_a_new_problem(timeline, why):
    usual(timeline, count=6000)
    fields = {"one user": {"user_id": "stubborn"}, "other service": {"dimensions": json.dumps({"service.name": "b"})}}
    end = NOW - DAY if why == "over" else NOW
    timeline.calls(4 if why == "too few" else 8, end - 12 * HOUR, end, failing=1, failure=NEW, **fields.get(why, {}))
    if why == "had before":
        timeline.calls(1, NOW - 21 * DAY, NOW - 20 * DAY, failing=1, failure=NEW)
    assert run(timeline) == []


@pytest.mark.parametrize("failing", [1, 0.3])
def test_an_outage_with_a_new_error_is_only_a_spike_before_during_and_after(timeline, failing):
    usual(timeline)
    timeline.calls(120, NOW, NOW + HOUR, failing=failing, failure=NEW)
    timeline.calls(1200, NOW + HOUR, NOW + 11 * HOUR, failing=0.01, failure=NEW)
    times = [NOW + minutes * MINUTE for minutes in (1, 3, 4, 6, 9, 12, 16, 20, 60, 70, 100, 300, 600)]
    assert list(opened(timeline, times).values()) == ["failure_spike"]
    assert not timeline.open


def test_with_spikes_turned_off_an_outage_with_a_new_error_is_a_new_problem(timeline):
    timeline.configure("failure_spike: {enabled: false}")
    usual(timeline, NOW - HOUR)
    timeline.calls(50, NOW - HOUR, failing=1, failure=NEW)
    assert [report.detector for report in run(timeline)] == ["new_problem"]


def test_a_tool_that_breaks_too_soon_to_have_a_baseline_is_found(timeline):
    for worked in (2, 8, 25):
        timeline.calls(worked, NOW - 2 * HOUR, NOW - HOUR, tool=f"after_{worked}")
        timeline.calls(22, NOW - HOUR, failing=1, failure=error(f"error {'x' * worked}"), tool=f"after_{worked}")
    assert [report.subject for report in run(timeline)] == ["after_2", "after_25", "after_8"]


def test_a_fresh_install_takes_its_ordinary_failures_for_known(timeline):
    for tool in range(12):
        for kind in range(4):
            start = NOW + 7 * kind * MINUTE
            timeline.calls(300, start, NOW + 6 * HOUR, failing=0.04, failure=error(f"kind {kind}"), tool=f"t{tool}")
    assert opened(timeline, [NOW + minutes * MINUTE for minutes in (5, 30, 60, 180, 360)]) == {}


def test_an_upgrade_reports_neither_old_trouble_nor_reworded_or_rejudged_errors(timeline):
    timeline.calls(300, NOW - 20 * DAY, failing=1, failure=NEW, tool="long_broken")
    changes = {
        "reworded": (error("ValueError: order 'A' is not known"), error("ValueError: order <v> is not known")),
        "rejudged": (KNOWN, KNOWN | {"layer": "external", "fault_type": "timeout"}),
        "attributed": ({"layer": "", "fault_type": ""}, {}),
    }
    for tool, (before, after) in changes.items():
        timeline.calls(2000, NOW - 6 * DAY, NOW - DAY, failing=0.05, failure=before, tool=tool)
        timeline.calls(400, NOW - DAY, failing=0.05, failure=after, tool=tool)
    assert run(timeline) == []


def test_many_tools_that_fail_from_their_first_call_with_one_error_are_one_finding(timeline):
    for number in range(20):
        tool = f"t{number}"
        timeline.calls(10 + 3 * number, NOW - HOUR, failing=1, failure=error(f"{tool}: key refused"), tool=tool)
    assert len(opened(timeline, [NOW - minutes * MINUTE for minutes in (51, 50, 45, 30, 0)])) == 1
    (finding,) = timeline.open.values()
    assert (len(finding.evidence.tools), finding.evidence.shared_error) == (20, "<tool>: key refused")


@pytest.mark.parametrize(("host", "detectors"), [("bank.example", BOTH[:1]), ("mail.example", BOTH)])
def test_one_hosts_outage_does_not_hide_the_same_wording_from_another(timeline, host, detectors):
    refused = error("HTTP <n>", layer="external", fault_type="unavailable")
    usual(timeline, NOW - HOUR)
    timeline.calls(50, NOW - HOUR, failing=1, failure=refused, upstream_host="bank.example")
    timeline.calls(12, NOW - HOUR, failing=1, failure=refused, upstream_host=host, tool="fresh")
    assert [report.detector for report in timeline.run(NOW, BOTH)] == detectors


@pytest.mark.parametrize("basis", ["guess", "wording"])
def test_a_problem_says_whether_it_is_guessed(timeline, basis):
    timeline.calls(40, NOW - HOUR, failing=1, failure=NEW | {"basis": basis})
    (report,) = run(timeline)
    assert report.evidence.guessed == (basis == "guess")


def test_a_fixed_problem_that_returns_is_reported_and_an_ignored_one_is_not(timeline, engine):
    timeline.calls(2000, NOW - 6 * DAY, NOW - DAY, failing=0.05, failure=KNOWN)
    timeline.calls(400, NOW - DAY)
    assert run(timeline) == []
    [problem] = ranked_problems(engine, Selection())
    timeline.marks[problem.id] = Mark("fixed", NOW - DAY)
    assert run(timeline) == []
    timeline.call(NOW - MINUTE, outcome="failed", **KNOWN)
    [report] = run(timeline)
    assert [(each.id, each.failures) for each in report.evidence.problems] == [(problem.id, 1)]
    assert "after being marked as fixed" in report.summary
    timeline.marks[problem.id] = Mark("ignored", NOW)
    assert (run(timeline), timeline.open) == ([], {})


@pytest.mark.parametrize(("earlier", "fires"), [("KeyError: <value>", False), ("KeyError: 'pounds'", True)])
def test_a_name_that_an_older_template_hid_is_no_new_problem(timeline, earlier, fires):
    timeline.calls(3000, NOW - 6 * DAY, NOW - DAY, failing=0.02, failure=error(earlier))
    timeline.calls(600, NOW - DAY, failing=0.02, failure=error("KeyError: 'microchip_registry_key'"))
    assert bool(run(timeline)) == fires


@pytest.mark.parametrize(("apart", "fires"), [(MINUTE / 12, False), (20 * MINUTE, True)])
def test_a_users_retry_moments_later_is_no_second_sign_of_a_new_error(timeline, apart, fires):
    usual(timeline)
    for number, time in enumerate((NOW - 12 * HOUR, NOW - 6 * HOUR, NOW - HOUR)):
        for moment in (time, time + apart):
            timeline.call(moment, outcome="failed", user_id=f"user{number}", **NEW)
    assert bool(run(timeline)) == fires


@pytest.mark.parametrize(("failures", "fires"), [(14, False), (18, True)])
def test_an_error_that_took_many_failures_to_look_new_needs_more_surprise(timeline, failures, fires):
    # All fall in the later half of the calls, so 14 have a surprise between 9 and 10.
    timeline.calls(2000, NOW - 2 * DAY)
    for time in spread(failures, NOW - DAY):
        timeline.call(time, outcome="failed", **NEW)
    assert bool(run(timeline)) == fires
