import json
import re
from contextlib import closing

import pytest

from rca.chat import Budget, BudgetSpent, ChatModel, Endpoint
from rca.model.errors import BadInput, Unavailable
from rca.training.cache import Cache
from tests.training.samples import read, scripted_endpoint, write

WRITTEN = "It cannot list hotel offers, as it only acts on one hotelplan."


def models(model, prompt, *, pick="find_", holds=True, reason=WRITTEN):
    if model == "writer":
        return f"Sure!\n```json\n{json.dumps({'category': 'semantic', 'reason': reason})}\n```"
    if "strongest case" in prompt:
        return json.dumps({"rebuttal": "Booking also lists offers.", "reason_holds": holds})
    return json.dumps({"answer": re.search(rf'([A-D])\. {{"name": "{pick}', prompt)[1]})


def options(url, *more):
    return "--endpoint", url, "--model", "writer", "--checker", "checker", "--limit", 3, *more


def test_a_spent_budget_stops_the_run_and_the_next_one_resumes(build, tmp_path):
    with scripted_endpoint(models) as (url, requests):
        first = build(*options(url, "--budget", 7))
        assert (first["triplets"], len(requests)) == (1, 7)
        assert first["dropped"] == {"task left for a later run: the budget is spent": 2}
        second = build(*options(url))
    assert (second["triplets"], second["disputed"], second["models"]["cached"], len(requests)) == (3, 0, 7, 15)
    assert read(tmp_path / "triplets.jsonl")[0]["rejected_tools"][0]["rejection_reason"] == WRITTEN


@pytest.mark.parametrize(
    ("script", "objection"),
    [({"pick": "book_"}, "chose `book_hotel`"), ({"holds": False}, "also lists"), ({"holds": "?"}, "no readable")],
)
def test_an_objection_keeps_a_triplet_from_training_until_reviewed(build, dataset, tmp_path, script, objection):
    with scripted_endpoint(lambda model, prompt: models(model, prompt, **script)) as (url, _):
        assert build(*options(url))["disputed"] == 3
    assert objection in read(tmp_path / "triplets.jsonl")[0]["metadata"]["disagreements"][0]
    assert dataset("convert", "triplets.jsonl", "-o", "sft.jsonl") == {"rows": 0, "waiting_for_review": 3}


def test_a_vague_written_reason_gives_way_to_the_definitions(build, tmp_path):
    vague = "This is not the best choice for the task at hand."
    with scripted_endpoint(lambda model, prompt: models(model, prompt, reason=vague)) as (url, _):
        assert build(*options(url))["triplets"] == 3
    assert {one["metadata"]["method"] for one in read(tmp_path / "triplets.jsonl")} == {"definitions"}


def test_written_distractors_must_lie_in_the_bands(build, tmp_path):
    tasks = read(tmp_path / "tasks.jsonl")
    write(tmp_path / "tasks.jsonl", [task | {"function": task["function"][:2]} for task in tasks])
    invented = [
        {"name": name, "description": text, "rejection_category": "semantic", "rejection_reason": f"It can only {text}"}
        for name, text in [
            ("rate_hotel", "Rate hotel hotelplan hotelline hoteldesk offers."),
            ("boil_egg", "Boil an egg in salted water."),
        ]
    ]

    def answer(model, prompt):
        return json.dumps({"tools": invented}) if "Invent" in prompt else models(model, prompt)

    with scripted_endpoint(answer) as (url, _):
        build(*options(url))
    names = {wrong["name"] for one in read(tmp_path / "triplets.jsonl") for wrong in one["rejected_tools"]}
    assert names == {"book_hotel", "rate_hotel"}


def test_the_writers_key_stays_with_its_endpoint(build, monkeypatch):
    monkeypatch.setenv("RCA_MODEL_API_KEY", "first")
    with scripted_endpoint(models) as (url, written), scripted_endpoint(models) as (other, checked):
        build(*options(url, "--checker-endpoint", other))
    assert [{one["authorization"] for one in seen} for seen in (written, checked)] == [{"Bearer first"}, {None}]


@pytest.mark.parametrize(
    ("status", "error", "sent"), [(503, Unavailable, 4), (429, Unavailable, 4), (401, BadInput, 1)]
)
def test_only_passing_errors_are_retried(tmp_path, status, error, sent):
    with scripted_endpoint(lambda *_: status) as (url, requests), closing(Cache(tmp_path)) as cache:
        with pytest.raises(error, match=str(status)):
            ChatModel(Endpoint(url, "m"), cache, Budget(10), wait=lambda _: None).ask("hello")
        assert len(requests) == sent


def test_the_token_budget_stops_new_requests_but_not_cached_ones(tmp_path):
    with scripted_endpoint(lambda *_: "yes") as (url, _), closing(Cache(tmp_path)) as cache:
        model = ChatModel(Endpoint(url, "m"), cache, Budget(10, max_tokens=10))
        assert [model.ask("one"), model.ask("one")] == ["yes", "yes"]
        with pytest.raises(BudgetSpent):
            model.ask("two")
