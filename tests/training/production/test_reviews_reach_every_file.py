import json

from tests.assembly.spans import asks, chat, tool, user
from tests.cli.test_operations import rca
from tests.training.traffic import export

OFFER = json.dumps([{"name": name, "description": f"Books a {name} ticket."} for name in ("train", "plane")])


def wrong_choice(service, number, question, chosen, right):
    spans = [chat(0, [user(question)], asks(("c", chosen, {})), {"gen_ai.tool.definitions": OFFER})]
    spans.append(tool(chosen, 10, 20, "c", {}, "Booked"))
    for span in spans:
        span.trace_id = f"{number:032x}"
    service.send(spans)
    service.settle()
    [made] = service.http.get(f"/api/v1/traces/{number:032x}").json()["calls"]
    key = {"trace_id": f"{number:032x}", "call_key": made["call_key"]}
    verdict = {"outcome": "failed", "layer": "llm", "fault_type": "semantic_mismatch", "expected_tool": right}
    service.http.post("/api/v1/corrections", json=key | verdict).raise_for_status()
    service.settle()
    return key


def test_disputes_rejections_and_withdrawals_reach_every_file(service, tmp_path):
    def rows_for_training():
        rca("export", "triplets", "-o", tmp_path / "t.jsonl", "--url", service.url).check_returncode()
        options = "--format", "preference", "-o", tmp_path / "dpo.jsonl", "--json"
        return json.loads(rca("dataset", "convert", tmp_path / "t.jsonl", *options).stdout)["rows"]

    def waiting():
        items = service.http.get("/api/v1/reviews").json()["items"]
        return {item["triplet"]["correct_tool"]["name"]: item["id"] for item in items}

    def decide(triplet_id, approved):
        return service.http.post(f"/api/v1/reviews/{triplet_id}", json={"approved": approved})

    wrong_choice(service, 1, "Get me to Oslo", "train", "plane")
    wrong_choice(service, 2, "Get me to Oslo", "plane", "train")
    assert [bool(one["metadata"]["disagreements"]) for one in export(service, "triplets")] == [True, True]
    assert rows_for_training() == 0

    disputed = waiting()
    decide(disputed["train"], True).raise_for_status()
    decide(disputed["plane"], False).raise_for_status()
    assert rows_for_training() == 1
    assert service.http.get("/api/v1/examples").json()["tools"] == {"train": ["Get me to Oslo"]}

    keys = [
        wrong_choice(service, 3, "To Rome", "train", "plane"),
        wrong_choice(service, 4, "To Rome", "plane", "train"),
    ]
    disputed = waiting()
    for key in keys:
        service.http.delete("/api/v1/corrections", params=key).raise_for_status()
    service.settle()
    assert "taken back" in decide(disputed["train"], True).json()["detail"]
    assert waiting() == {}
