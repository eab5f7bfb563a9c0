import threading
from random import Random

from rca.demo import traffic
from rca.demo.scenario import Scenario
from rca.detectors.registry import DETECTORS
from rca.model.taxonomy import LAYERS
from tests.running import wait_for

START = 1_773_835_200.0


def test_the_history_is_seeded_labelled_bounded_and_in_the_past():
    batches = list(traffic.history(Scenario(1, START), Random(1)))
    spans = [span for batch in batches for span in batch]
    assert batches[0] == next(traffic.history(Scenario(1, START), Random(1)))
    assert batches[0] != next(traffic.history(Scenario(2, START), Random(1)))
    assert len(spans) < 60_000
    assert {span.resource["rca.dim.simulated"] for span in spans} == {"true"}
    assert (START - 86_400) * 1e9 < batches[0][0].start_ns < max(span.end_ns for span in spans) < START * 1e9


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
    assert sorted((finding["detector"], finding["subject"]) for finding in findings) == [
        ("dormant_rule", "gift-season-wrapping"),
        ("failure_spike", "pay_order"),
        ("latency_regression", "search_products"),
        ("preference_skew", "search_faq"),
        ("schema_drift", "track_shipment"),
    ]
    incident = next(finding["evidence"] for finding in findings if finding["detector"] == "failure_spike")
    assert incident["cohorts"][0]["where"]["cloud.region"] == "eu-west"
    assert "2.4.1" in incident["verdict"]
    assert {cell["layer"] for cell in service.http.get("/api/v1/heatmap").json()["cells"]} == set(LAYERS)
