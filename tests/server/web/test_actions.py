"""What a person can change from the pages. The tests share one service, and each changes a different thing."""

import re
import time
from html import unescape

import pytest

from tests.server.web.story import GOOD_TRACE, MARKUP, NEW_SEARCH, OLD_SEARCH, SCHEMA, finding, request, story_service
from tests.server.web.test_pages import Page, text_of
from tests.training.production.test_reviews_reach_every_file import wrong_choice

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


def test_a_silence_is_listed_and_ends_with_its_episode(story):
    url = f"/incidents/{finding(story, 'latency_regression')['id']}"
    submit(story, url, action="silence", hours=4)
    assert not re.search(r"until \d+-\d+-\d+T", story.http.get(url).text)
    assert "End the silence" in submit(story, url, action="resolve").html
    assert "Silenced until" in story.http.get("/incidents").text
    assert "Silenced until" not in submit(story, url, action="reopen").html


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
    assert "Too few users" in story.http.get("/experiments").text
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


def test_a_ticket_without_a_contract_marks_only_what_changed(story):
    now, result = time.time(), {"price": 3, "unit": "kg"}
    before = [request(now - 90_000 + step * 1000, "quote", result=result) for step in range(60)]
    detect(story, before + [request(now - 60 + step, "quote", result=result | {"tax": 1}) for step in range(20)])
    story.settle()
    [ticket] = items(story, "tickets", subject="quote")
    added = "".join(re.findall(r'<span class="added">.*?</span>', story.http.get(f"/tickets/{ticket['id']}").text))
    assert ("tax" in added, "price" in added) == (True, False)


def test_the_tool_page_has_the_whole_contract_and_what_each_version_changed(story):
    detect(story, [request(time.time(), "convert")])
    for fields in ({"description": "Converts money", "timeout_ms": 500}, {"timeout_ms": 900}):
        story.http.put("/api/v1/tools/convert", json=fields).raise_for_status()
    in_force, rest = text_of(story.http.get("/tools/convert").text).split("Contract history")
    history, seen = rest.split("Definitions seen in traces")
    assert re.search("Converts money.*900", in_force)
    assert re.search(r"- 500\.?0?\+ 900", history)
    assert '"city"' in seen


def test_a_triplet_outside_the_sample_is_found_and_decided(story):
    for number in range(3):
        wrong_choice(story, 10**6 + number, f"Get me to town {number}", "train", "plane")
    story.http.get("/review")
    queued = {each["triplet"]["metadata"]["trace_id"] for each in items(story, "reviews")}
    trace_id = min({f"{10**6 + number:032x}" for number in range(3)} - queued)
    [url] = re.findall(r'action="(/review/[^"]+)"', story.http.get("/review", params={"q": trace_id}).text)
    assert "Approved (1)" in submit(story, unescape(url), decision="approve", trace_id=trace_id).html
