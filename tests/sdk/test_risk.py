import random

import numpy as np
import pytest
import rca_sdk
from opentelemetry.sdk.trace import TracerProvider
from rca_sdk import Router, SetupError, Tool, tool
from rca_sdk.routing import embeddings

from rca.remediation.policy.risk import better_coefficients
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


@pytest.mark.parametrize(("shift", "is_served"), [(0, False), (1.5, True)])
def test_new_coefficients_must_do_better_on_the_newer_decisions(shift, is_served):
    chance = np.random.default_rng(0)
    rows = np.column_stack([np.ones(2000), chance.normal(-1, 1.5, 2000), chance.normal(size=(2000, 2))])
    wrong = (chance.logistic(size=2000) < rows[:, 1] + shift).astype(float)
    better = better_coefficients(rows, wrong, np.array([0.0, 1, 0, 0]))
    assert (better is not None) == is_served
    if is_served:
        assert better == pytest.approx([shift, 1, 0, 0], abs=0.2)
        # If the shift has since gone, the older decisions no longer say anything.
        wrong[1400:] = chance.logistic(size=600) < rows[1400:, 1]
        assert better_coefficients(rows, wrong, np.array([0.0, 1, 0, 0])) is None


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
