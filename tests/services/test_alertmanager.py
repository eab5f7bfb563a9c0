"""A finding's whole life, as a real Alertmanager and its receiver see it."""

from datetime import UTC, datetime, timedelta

import httpx

from tests.remediation.stand_ins import StandIn, serving
from tests.remediation.timeline import HOSTILE, Timeline
from tests.remediation.traffic import drift
from tests.running import free_port, running_service, wait_for
from tests.services.delivery_servers import running_alertmanager


def states(url):
    return [alert["status"]["state"] for alert in httpx.get(f"{url}/api/v2/alerts").json()]


def has_heard(receiver, *statuses):
    wait_for(lambda: tuple(request.json["status"] for request in receiver.requests) == statuses, statuses, 20)


def test_the_service_fires_and_resolves_an_alert(tmp_path):
    with serving(StandIn()) as receiver, running_alertmanager(receiver.url, free_port()) as url:
        config = tmp_path / "rca.yaml"
        config.write_text(f"destinations: {{am: {{type: alertmanager, url: '{url}'}}}}")
        with running_service(tmp_path / "data", arguments=["--no-schedule", "--config", config]) as service:
            finding = drift(service)
            has_heard(receiver, "firing")
            (alert,) = receiver.requests[0].json["alerts"]
            assert (alert["labels"]["finding"], alert["labels"]["subject"]) == (finding["id"], "weather")
            service.http.post(f"/api/v1/findings/{finding['id']}/resolve").raise_for_status()
            has_heard(receiver, "firing", "resolved")
            assert states(url) == []


def test_an_alert_outlasts_a_restart_an_acknowledgement_and_silences(engine, state, tmp_path):
    port = free_port()
    with serving(StandIn()) as receiver:
        with running_alertmanager(receiver.url, port) as url:
            t = Timeline(engine, state, tmp_path, {"am": {"type": "alertmanager", "url": url}}, now=datetime.now(UTC))
            finding = t.fire(summary=HOSTILE)
            has_heard(receiver, "firing")
        t.wait(seconds=30)
        with running_alertmanager(receiver.url, port):
            assert states(url) == []
            t.findings.acknowledge(finding.id)
            t.wait(seconds=30)
            assert states(url) == ["active"]
            has_heard(receiver, "firing", "firing")
            for hours, expected in [(2, "suppressed"), (None, "active"), (1, "suppressed"), (3, "suppressed")]:
                t.findings.silence(finding.id, hours and t.now + timedelta(hours=hours))
                t.wait(seconds=30)
                t.wait(seconds=30)
                assert states(url) == [expected]
            silences = httpx.get(f"{url}/api/v2/silences").json()
            assert sorted(silence["status"]["state"] for silence in silences) == ["active", "expired", "expired"]
            t.recover()
            t.wait(seconds=30)
            assert states(url) == []
            t.findings.silence(finding.id, None)
            t.fire()
            assert states(url) == ["active"]
            assert {run.state for run in t.runs.items()} == {"done"}
