import time

from prometheus_client.parser import text_string_to_metric_families

from tests.assembly.spans import asks, chat, tool, user


def calls(service):
    service.settle()
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    return {
        (sample.name.removeprefix("rca_tool_calls_"), sample.labels["outcome"]): sample.value
        for sample in samples
        if sample.name.startswith("rca_tool_calls_")
    }


def test_a_call_counts_once_through_late_spans_a_repeat_a_correction_a_kill_and_erasure(service):
    now = time.time() * 1000 - 100
    asked = chat(now, [user("Pay it")], asks(("c1", "pay", {})), {"user.id": "ada"})
    ran = tool("pay", now + 10, now + 50, "c1", {}, error="Read timed out")
    service.send([asked])
    assert calls(service) == {}
    service.send([ran])
    assert calls(service) == {("total", "failed"): 1}
    service.send([asked, ran])
    assert calls(service) == {("total", "failed"): 1}

    (call,) = service.http.get(f"/api/v1/traces/{ran.trace_id}").json()["calls"]
    correction = {"trace_id": ran.trace_id, "call_key": call["call_key"], "outcome": "ok"}
    service.http.post("/api/v1/corrections", json=correction).raise_for_status()
    corrected = {("total", "failed"): 1, ("total", "ok"): 0, ("revised", "failed"): -1, ("revised", "ok"): 1}
    assert calls(service) == corrected
    service.kill()
    service.start()
    assert calls(service) == corrected
    service.http.delete("/api/v1/users/ada").raise_for_status()
    assert service.settle()["calls"] == 0
    assert calls(service)["total", "failed"] == 1
