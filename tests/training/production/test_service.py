import json
import subprocess
import sys

import msgspec
import pytest

from rca.training.corpus.tasks import read_corpus
from rca.training.files import write_records
from rca.training.records import Task
from tests.running import running_service
from tests.training.samples import bfcl_corpus, read, triplet, write
from tests.training.traffic import WITH_EVIDENCE, export, play, rightly_mined, simulate


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    tasks, answers = bfcl_corpus(tasks=5)
    episodes = simulate(list(read_corpus(write(folder / "tasks", tasks), write(folder / "answers", answers))))
    (folder / "rca.yaml").write_text("training: {weights: {action: 0.1}}")
    with running_service(folder / "data", arguments=("--no-schedule", "--config", str(folder / "rca.yaml"))) as service:
        play(service, episodes)
        yield service, episodes


def rca(service, *arguments):
    command = [sys.executable, "-m", "rca", *map(str, arguments), "--url", service.url]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_known_wrong_choices_are_mined_and_nothing_else(played):
    service, episodes = played
    triplets = export(service, "triplets")
    assert len(triplets) == len(rightly_mined(episodes, triplets)) == sum(one.kind in WITH_EVIDENCE for one in episodes)
    assert triplets == export(service, "triplets")
    mended = {one.trace_id for one in episodes if one.kind == "bad_arguments"}
    assert {pair["trace_id"] for pair in export(service, "pairs")} == mended


def test_every_call_has_a_reward_with_the_configured_weights(played, tmp_path):
    service, episodes = played
    assert (
        json.loads(rca(service, "export", "rewards", "-o", tmp_path / "r", "--json"))["lines"]
        == service.settle()["calls"]
    )
    kinds = {one.trace_id: one.kind for one in episodes}
    first = {kinds[one["trace_id"]]: one for one in reversed(read(tmp_path / "r"))}
    assert [first[kind]["total"] for kind in ("clean", "invented", "outage")] == [0.6, -0.1, 0.1]
    assert [first[kind]["not_model_fault"] for kind in ("invented", "outage")] == [False, True]


def test_ranges_are_honoured_and_checked(played):
    service, _ = played
    assert export(service, "rewards", to="2020-01-01T00:00:00Z") == []
    for wrong in ({"from": "soon"}, {"from": "2026-02-01T00:00:00Z", "to": "2026-01-01T00:00:00Z"}):
        assert service.http.get("/api/v1/exports/triplets", params=wrong).status_code == 400


def test_examples_hold_the_queries_that_feedback_confirms(played):
    service, episodes = played
    confirmed = [one for one in episodes if one.kind in ("feedback", "feedback_in_trace", "correction")]
    tools = service.http.get("/api/v1/examples").json()["tools"]
    assert (set(tools), sum(map(len, tools.values()))) == ({one.correct for one in confirmed}, len(confirmed))


def test_an_approval_on_the_page_verifies_a_mined_triplet(played):
    service, _ = played
    assert "/review/" in service.http.get("/review").text
    queued = service.http.get("/api/v1/reviews").json()["items"]
    key = next(one["id"] for one in queued if one["triplet"]["metadata"]["source"] == "production")
    assert service.http.post(f"/review/{key}", data={"decision": "approve", "score": ""}).is_redirect
    assert [one["id"] for one in export(service, "triplets") if one["metadata"]["human_verified"]] == [key]


def test_a_file_goes_to_review_and_its_rejection_comes_back(played, dataset, tmp_path):
    service, _ = played
    lessons = [triplet("order", number) for number in range(10)]
    for lesson in lessons:
        lesson.task = Task(f"<script>alert({lesson.id})</script> for ann@example.org")
    write_records(tmp_path / "in.jsonl", lessons)
    assert json.loads(rca(service, "dataset", "review", "in.jsonl", "--json"))["new"] == 1
    page = service.http.get("/review").text
    assert ("&lt;script&gt;alert" in page, "<script>alert" in page, "ann@" in page) == (True, False, False)
    queued = service.http.get("/api/v1/reviews").json()["items"]
    key = next(one["id"] for one in queued if one["triplet"]["metadata"]["source"] == "synthetic")
    service.http.post(f"/api/v1/reviews/{key}", json={"approved": False, "score": 1}).raise_for_status()
    rca(service, "export", "reviews", "-o", "reviews.jsonl")
    report = dataset("check", "in.jsonl", "--reviews", "reviews.jsonl", "-o", "out.jsonl")
    assert (report["triplets"], report["dropped"]) == (9, {"rejected in review": 1})
    assert dataset("calibrate", "in.jsonl", "--reviews", "reviews.jsonl")["synthetic"]["approval_rate"] == 0


def test_bad_submissions_are_refused(played):
    service, _ = played
    broken = msgspec.to_builtins(triplet("order")) | {"task": {"description": "\ud800"}}
    for record in ({"id": "x"}, broken):
        body = json.dumps({"triplets": [record]})
        assert (
            service.http.post("/api/v1/reviews", content=body, headers={"content-type": "application/json"}).status_code
            == 400
        )
    assert service.http.post("/api/v1/reviews/none", json={"approved": True}).status_code == 404
