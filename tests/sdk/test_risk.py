import random

import numpy as np
import pytest
import rca_sdk
from opentelemetry.sdk.trace import TracerProvider
from rca_sdk import Router, SetupError, Tool, tool
from rca_sdk.routing import embeddings

from rca.remediation.policy.risk import Judged, RiskModel, better_model
from tests.sdk.catalogue import SNOW, catalogue, embed, router

VAGUE = "snow"
RULES = """
rules:
  - {name: no-writes-when-unsure, when: "risk > 0.5 && has(tool.metadata.writes)", action: block}
  - {name: more-when-unsure, when: risk > 0.5, action: widen, top_k: 3}
"""


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.yaml").write_text(RULES)
    return tmp_path / "rules.yaml"


def test_a_clear_request_is_safe_and_one_that_fits_nothing_is_not():
    clear, vague, foreign = (router().route(query).risk for query in (SNOW, VAGUE, "zzz"))
    assert 0 < clear < 0.1 < vague < foreign <= 1


def test_tools_whose_examples_are_mixed_up_have_a_higher_risk():
    def risk(mixed):
        chance = random.Random(0)
        words = [[f"{name}{n}" for n in range(6)] for name in ("red", "blue")]
        pools = [words[0] + words[1]] * 2 if mixed else words
        tools = [
            Tool(f"t{n}", " ".join(words[n]), examples=[" ".join(chance.sample(pools[n], 3)) for _ in range(60)])
            for n in (0, 1)
        ]
        return Router(tools, embed=embed).route("red1 red2 blue3").risk

    assert risk(mixed=False) < 0.25 < 0.35 < risk(mixed=True)


def test_with_no_candidate_the_risk_is_one():
    assert (
        router(policy={"version": 1, "tools": {one.name: {"weight": 0} for one in catalogue()}}).route(SNOW).risk == 1
    )


def test_a_failed_download_leaves_a_router_on_n_grams(monkeypatch):
    def refuse(*_, **__):
        raise ValueError("Could not load the model from any source.")

    monkeypatch.setattr("fastembed.TextEmbedding", refuse)
    decision = Router(catalogue()).route(SNOW)
    assert (decision.candidates[0], embeddings.DEFAULT_MODEL in decision.problems[0]) == ("ski_report", True)
    with pytest.raises(SetupError, match="mine could not be loaded"):
        Router(catalogue(), model="mine")


def judged(count, shift, seed=0):
    """Decisions whose true log-odds are the router's own, plus the shift of the first tool."""
    chance = np.random.default_rng(seed)
    features, firsts = chance.normal([-1, 0, 0], [1.5, 1, 1], (count, 3)), chance.choice(list(shift), count)
    return [
        Judged(row, first, chance.logistic() < row[0] + shift[first])
        for row, first in zip(features.tolist(), firsts.tolist(), strict=True)
    ]


@pytest.mark.parametrize("shift", [{"a": 1.5, "b": 1.5}, {"a": -1, "b": 0, "c": 2}])
def test_a_refit_finds_how_far_each_tool_is_misjudged(shift):
    better = better_model(judged(4000, shift), RiskModel())
    assert better.risk[1:] == pytest.approx([1, 0, 0], abs=0.15)
    assert {name: better.risk[0] + better.risk_offsets[name] for name in shift} == pytest.approx(shift, abs=0.25)
    assert better_model(judged(4000, shift, seed=1), better) is None


def test_a_refit_must_do_better_on_the_newer_decisions():
    assert better_model(judged(2000, {f"t{n}": 0 for n in range(200)}), RiskModel()) is None
    assert better_model(judged(1400, {"a": 1.5}) + judged(600, {"a": 0}, seed=1), RiskModel()) is None


def test_an_offset_counts_only_when_its_tool_is_first():
    offset = router(policy={"version": 1, "risk_offsets": {"ski_report": 9}})
    assert router().route(SNOW).risk < 0.1 < 0.9 < offset.route(SNOW).risk
    assert offset.route("book a hotel room").risk == router().route("book a hotel room").risk


def test_a_refit_replaces_the_last_and_stays_undone_until_newer_decisions_support_one(service):
    def refit(*decisions):
        for first, right in decisions:
            with rca_sdk.context():
                chooser.route(first).toolbox.call(first, {})
                rca_sdk.feedback(expected_tool=right)
        assert link.flush(60)
        service.settle()
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        assert link.refresh()
        changes = [one for one in service.http.get("/api/v1/policy/changes").json()["items"] if one["kind"] == "risk"]
        return [one["state"] for one in changes], chooser.route("north").risk > 0.5, changes[0]["id"]

    tools = [tool(name=name, description=name)(lambda: "done") for name in ("north", "south")]
    chooser = Router(tools, embed=embed)
    north_is_wrong, south_is_wrong = ([("north", right), ("south", right)] for right in ("south", "north"))
    with rca_sdk.connect(service.url, tracer_provider=TracerProvider(shutdown_on_exit=False)) as link:
        assert refit(*south_is_wrong * 30)[:2] == (["active"], False)
        states, is_risky, latest = refit(*north_is_wrong * 100)
        assert (states, is_risky) == (["active", "ended"], True)
        assert "risk" not in service.http.get("/api/v1/policy", params={"where": "service.name=other"}).json()
        assert "Refit the risk from 260 decisions" in service.http.get("/experiments").text
        service.http.post(f"/api/v1/policy/changes/{latest}/undo").raise_for_status()
        assert refit()[:2] == (["undone", "ended"], False)
        assert refit(*north_is_wrong * 30)[:2] == (["active", "undone", "ended"], True)


def test_the_service_learns_that_a_request_is_risky_and_a_rule_then_acts(service, rules):
    def defined(one):
        return tool(name=one.name, description=one.description, metadata=one.metadata)(lambda: "done")

    chooser = router(tools=[defined(one) for one in catalogue()], rules=rules)
    asked = {"book a hotel room": "get_weather", SNOW: "ski_report"}
    with rca_sdk.connect(service.url, tracer_provider=TracerProvider(shutdown_on_exit=False)) as link:
        for number in range(200):
            query = [*asked][number % 2]
            with rca_sdk.context():
                decision = chooser.route(query)
                decision.toolbox.call(decision.candidates[0], {})
                rca_sdk.feedback(expected_tool=asked[query])
        before = chooser.route("book a hotel room")
        assert (before.risk < 0.1, before.candidates[0], len(before.candidates)) == (True, "book_hotel", 2)
        assert link.flush(60)
        service.settle()
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        assert link.refresh()
        with rca_sdk.context() as task:
            after = chooser.route("book a hotel room")
        assert (after.blocked, len(after.candidates), [rule.fired for rule in after.rules]) == (
            ["book_hotel"],
            3,
            [True] * 2,
        )
        assert link.flush(60)
    service.settle()
    spans = service.http.get(f"/api/v1/traces/{task.trace_id}").json()["spans"]
    assert [span["attributes"]["rca.routing.risk"] for span in spans if span["name"] == "route"] == [after.risk]
