"""A real Prometheus scrapes the demo, and runs the shipped dashboard's queries and alert rules."""

import json
import re
import subprocess
import threading
from collections import Counter
from pathlib import Path
from string import Template

import httpx
import pytest

from rca.demo import traffic
from rca.shipped import DASHBOARDS
from tests.running import free_port, running_service, wait_for
from tests.services.delivery_servers import prometheus_programs, running_prometheus

ALERTS = DASHBOARDS / "prometheus" / "alerts.yaml"
DASHBOARD = json.loads((DASHBOARDS / "grafana" / "toolrca.json").read_text())
ALL_TIME = {"from": "2000-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}
EVERYTHING = {"service": ".*", "environment": ".*", "tool": ".*", "__range": "6h", "__rate_interval": "5m"}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The service and a function that queries Prometheus, once the demo's traffic has stopped and been scraped."""
    with (
        running_service(tmp_path_factory.mktemp("demo") / "data") as service,
        running_prometheus(service.port, ALERTS, free_port()) as url,
    ):

        def query(expression):
            reply = httpx.get(f"{url}/api/v1/query", params={"query": expression}).raise_for_status()
            return [(each["metric"], float(each["value"][1])) for each in reply.json()["data"]["result"]]

        wait_for(lambda: query("rca_storage_up"), "the first scrape")
        stop = threading.Event()
        sender = threading.Thread(target=traffic.run, args=(service.url, stop))
        sender.start()
        try:
            wait_for(lambda: query('ALERTS{alertname="ToolIncident", subject="pay_order"}'), "the incident", 300)
            spans = service.settle()["spans"]
            wait_for(lambda: service.settle()["spans"] > spans, "the trickle")
        finally:
            stop.set()
            sender.join()
        calls = service.settle()["calls"]
        wait_for(lambda: query("sum(rca_tool_calls_total)") == [({}, calls)], "every call to be counted", 30)
        yield service, query


def test_promtool_accepts_the_rules_and_they_pass_their_cases():
    prometheus_programs()
    subprocess.run(["promtool", "check", "rules", "--lint-fatal", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alert_cases.yaml")], check=True)


def test_promtool_accepts_the_metrics(demo):
    subprocess.run(["promtool", "check", "metrics"], input=demo[0].http.get("/metrics").content, check=True)


def test_every_dashboard_query_returns_data(demo):
    _, query = demo
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            # The zero that stands in for no data would hide a query that matches nothing.
            expression = Template(target["expr"].replace(" or vector(0)", "")).substitute(EVERYTHING)
            found = query(expression)
            assert found and all(value >= 0 for _, value in found), panel["title"]
            shown = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
            assert shown <= {name for labels, _ in found for name in labels}, panel["title"]
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
            assert len(query(f"count by ({label}) ({Template(series).substitute(EVERYTHING)})")) > 1


def test_the_counts_equal_those_of_the_api(demo):
    service, query = demo
    deployments = query("sum by (service, environment) (rca_tool_calls_total)")
    assert len(deployments) == 3
    for labels, calls in deployments:
        name, environment = labels["service"], labels["environment"]
        where = [f"service.name={name}", f"deployment.environment.name={environment}"]
        heatmap = service.http.get("/api/v1/heatmap", params=ALL_TIME | {"where": where}).json()
        cells = Counter({(None, None): heatmap["unattributed"]})
        for cell in heatmap["cells"]:
            cells[cell["layer"], cell["fault_type"]] += cell["count"]
        failed = f'rca_tool_calls_total{{service="{name}", environment="{environment}", outcome="failed"}}'
        scraped = query(f"sum by (layer, fault_type) ({failed})")
        assert calls == heatmap["calls"]
        assert {(each.get("layer"), each.get("fault_type")): count for each, count in scraped} == +cells
    tools = {labels["tool"] for labels, _ in query("rca_tool_calls_total")}
    assert "(made up)" in tools and not any(tool.endswith("_v2") for tool in tools)
    assert not query("resets(rca_tool_calls_total[1h]) > 0")


def test_the_findings_equal_those_of_the_api_and_only_production_alerts(demo):
    service, query = demo
    names = ("service", "environment", "detector", "subject")
    listed = {tuple(map(each.get, names)) for each in service.http.get("/api/v1/findings").json()["items"]}

    def found(expression):
        return {tuple(map(labels.get, names)) for labels, _ in query(expression)}

    assert found("rca_finding_open") == listed
    alerts = found('ALERTS{alertname=~"ToolIncident|ToolFindingToReview", alertstate="firing"}')
    assert alerts == {finding for finding in listed if finding[1] == "production"}
