import threading
from random import Random

from rca.demo import traffic
from rca.demo.neighbours import Neighbours
from rca.demo.scenario import Scenario
from rca.demo.spans import spans_of
from rca.detectors.registry import DETECTORS
from rca.model.taxonomy import LAYERS
from tests.running import wait_for

START = 1_773_835_200.0
SUBJECTS = {
    "dormant_rule": "gift-season-wrapping",
    "failure_spike": "pay_order",
    "latency_regression": "search_products",
    "new_problem": "apply_voucher",
    "preference_skew": "search_faq",
    "schema_drift": "track_shipment",
}


def history(seed):
    return traffic.history(Scenario(seed, START), Neighbours(seed, START))


def test_the_history_is_seeded_labelled_bounded_and_in_the_past():
    days, ids = list(history(1)), Random(1)
    spans = [span for requests in days for request in requests for span in spans_of(request, ids)]
    assert days[0] == next(history(1))
    assert days[0] != next(history(2))
    assert len(spans) < 60_000
    assert {span.resource["rca.dim.simulated"] for span in spans} == {"true"}
    assert (START - 86_400) * 1e9 < spans[0].start_ns < max(span.end_ns for span in spans) < START * 1e9


def test_a_stopped_demo_sends_nothing(service):
    stop = threading.Event()
    stop.set()
    traffic.run(service.url, stop)
    assert service.settle()["spans"] == 0


def test_the_demo_fills_every_layer_and_fires_every_detector(service):
    stop = threading.Event()
    sender = threading.Thread(target=traffic.run, args=(service.url, stop))
    sender.start()
    try:
        wait_for(lambda: len(service.http.get("/api/v1/findings").json()["items"]) >= len(DETECTORS), "findings", 300)
        spans = service.settle()["spans"]
        wait_for(lambda: service.settle()["spans"] > spans, "the trickle")
    finally:
        stop.set()
        sender.join()
    findings = service.http.get("/api/v1/findings").json()["items"]
    found = sorted((finding["detector"], finding["subject"]) for finding in findings)
    assert found == [(detector, SUBJECTS[detector]) for detector in sorted(DETECTORS)]
    assert {finding["state"] for finding in findings} == {"open"}
    (experiment,) = service.http.get("/api/v1/experiments").json()["items"]
    reading = experiment["reading"]
    assert (experiment["state"], experiment["service"]) == ("running", "shop-assistant")
    assert 10 < reading["candidate"]["users"] < 0.2 * reading["control"]["users"]
    for where, fails in (("service.name=warehouse-assistant", False), ("service.name=shop-assistant", True)):
        stock = service.http.get("/api/v1/heatmap", params={"tool": "check_stock", "where": where}).json()
        assert stock["calls"] > 20 and bool(stock["cells"]) == fails
    incident = next(finding["evidence"] for finding in findings if finding["detector"] == "failure_spike")
    assert incident["cohorts"][0]["where"]["cloud.region"] == "eu-west"
    assert "2.4.1" in incident["verdict"]
    assert {cell["layer"] for cell in service.http.get("/api/v1/heatmap").json()["cells"]} == set(LAYERS)


def test_a_complaint_goes_to_the_wrong_tool_often_enough_at_any_time_of_day():
    """With fewer than two failures of its rival, the detector would take `open_case` for a bad favourite."""
    for hour in range(0, 24, 4):
        scenario = Scenario(traffic.SEED, START + 3600 * hour)
        complaints = [request for ago in range(3) for request in scenario.day(ago) if request.intent == "complaint"]
        assert sum(request.expected_tool == "open_case" for request in complaints) >= 5
