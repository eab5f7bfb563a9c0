import json

from tests.server.web.story import RISK
from tests.server.web.test_pages import text_of


def test_a_problem_has_its_cost_a_page_marks_and_masked_cases(story):
    def listed(**params):
        return story.http.get("/api/v1/problems", params={"tool": RISK, **params}).json()["items"]

    [problem] = listed()
    assert (problem["failures"], problem["wasted_tokens"], problem["release"][:3]) == (50, 5000, "2.0")
    path = f"/problems/{problem['id']}"
    assert story.http.get("/api/v1/calls", params={"problem": problem["id"]}).json()["total"] == 50

    story.http.post(path, data={"action": "ignored"})
    assert listed() == [] and "Ignored since" in text_of(story.http.get(path).text)
    assert story.http.put(f"/api/v1{path}/state", json={"state": "open"}).json()["state"] == "open"
    assert story.http.get("/problems/nothing").status_code == 404

    [case] = map(json.loads, story.http.get(f"/api/v1{path}/cases").text.splitlines())
    assert (case["call"]["tool"], [message["role"] for message in case["messages"]]) == (RISK, ["user"])
    assert "504" in case["error"] and "ann@" not in case["error"]
