"""What a person can change from the pages. The tests share one service, and each changes a different thing."""

import time

import pytest

from tests.server.web.story import GOOD_TRACE, MARKUP, NEW_SEARCH, OLD_SEARCH, SCHEMA, finding, request, story_service
from tests.server.web.test_pages import Page, text_of

APPROVED_FALLBACK = """
workflows:
  reroute:
    detectors: [failure_spike]
    subjects: ["risk*"]
    steps:
      - {do: fallback, use: backup, minutes: 30, approval: true}
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    rules = tmp_path_factory.mktemp("rules")
    (rules / "workflows.yaml").write_text(APPROVED_FALLBACK)
    with story_service(tmp_path_factory.mktemp("story") / "data", env={"RCA_RULES": str(rules)}) as service:
        yield service


def submit(story, url, **fields):
    return Page(story.http.post(url, data=fields, follow_redirects=True))


def items(story, path, **wanted):
    return [each for each in story.http.get(f"/api/v1/{path}").json()["items"] if wanted.items() <= each.items()]


def detect(story, requests):
    story.send([span for spans in requests for span in spans])
    story.settle()
    story.http.post("/api/v1/detectors/run", json={}).raise_for_status()


def test_an_incidents_life_cycle(story):
    url = f"/incidents/{finding(story, 'latency_regression')['id']}"
    assert "Silenced until" in submit(story, url, action="silence", hours=4).html
    assert "Silenced until" not in submit(story, url, action="unsilence").html
    for action, state in [("acknowledge", "acknowledged"), ("resolve", "resolved"), ("reopen", "open")]:
        submit(story, url, action=action)
        assert finding(story, "latency_regression")["state"] == state


def test_approving_a_step(story):
    spike = finding(story, "failure_spike")["id"]
    [run] = items(story, "workflow-runs", state="awaiting_approval")
    assert f'name="step" value="{run["current_step"]}"' in story.http.get(f"/incidents/{spike}").text
    submit(story, "/workflow-runs", action="approve", run_id=run["id"], finding_id=spike, step=run["current_step"])
    story.settle()
    assert [fallback["use"] for fallback in story.http.get("/api/v1/policy").json()["fallbacks"]] == ["backup"]


def test_rejecting_and_accepting_a_schema(story):
    [ticket] = items(story, "tickets", kind="schema_update_suggestion")
    url = f"/tickets/{ticket['id']}"
    version = story.http.get(f"/api/v1{url}").json()["version"]
    assert story.http.get(url).text.count(f'name="version" value="{version}"') == 2
    assert story.http.post(url, data={"action": "accept", "version": "old"}).status_code == 409
    undone = [("accept", "accepted"), ("reopen", "open")]
    for action, state in [("reject", "wont_fix"), ("reopen", "open"), *undone, ("accept", "accepted")]:
        page = submit(story, url, action=action, version=version)
        assert page.html.count('<span class="added">') == 3
        assert items(story, "tickets", id=ticket["id"], state=state)


def test_a_changed_input_schema_is_shown_as_a_diff(story):
    stricter = {**SCHEMA, "properties": {**SCHEMA["properties"], "day": {}}, "required": ["city", "day"]}
    now, arguments = time.time(), {"city": "Oslo", "day": 1}
    before = [request(now - 8000 + step, "forecast") for step in range(20)]
    detect(
        story,
        before + [request(now - 60 + step, "forecast", arguments=arguments, schema=stricter) for step in range(20)],
    )
    [changed] = items(story, "findings", subject="forecast")
    shown = text_of(Page(story.http.get(f"/incidents/{changed['id']}")).html)
    assert "Breaking" in shown
    assert '+ "day": {}' in shown


def test_reading_an_experiment_and_undoing_it(story):
    [experiment] = items(story, "experiments", state="running")
    arms = [{"rca.experiment": experiment["id"], "rca.variant": variant} for variant in ("control", "candidate")]
    detect(story, [request(time.time(), OLD_SEARCH, rivals=[NEW_SEARCH], routing=arm) for arm in arms * 3])
    assert text_of(Page(story.http.get("/experiments")).html).count("3 users · 3 requests") == 2
    assert "Rolled back" in submit(story, "/experiments", action="roll_back", target=experiment["id"]).html
    [freeze] = items(story, "policy/changes", kind="freeze")
    submit(story, "/experiments", action="undo", target=freeze["id"])
    assert not any(tool["frozen"] for tool in story.http.get("/api/v1/policy").json()["tools"].values())


def test_a_correction_counts_in_the_heatmap(story):
    [call] = story.http.get(f"/api/v1/traces/{GOOD_TRACE}").json()["calls"]
    verdict = {"outcome": "failed", "layer": "routing", "fault_type": "semantic_mismatch", "expected_tool": ""}
    submit(story, f"/traces/{GOOD_TRACE}/corrections", call_key=call["call_key"], note=MARKUP, **verdict)
    story.settle()
    assert "routing is at fault" in Page(story.http.get(f"/traces/{GOOD_TRACE}")).heading
    cells = story.http.get("/api/v1/heatmap").json()["cells"]
    assert [cell["count"] for cell in cells if cell["layer"] == "routing"] == [1]
