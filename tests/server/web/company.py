"""The story's shop, beside a billing service and a staging whose tools have the same names."""

import time
from contextlib import contextmanager

from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from tests.running import running_service
from tests.server.web.story import HOUR, MARKUP, MINUTE, RISK, SESSION, STOCK, WEATHER, request, requests

SHOP, STAGING = Deployment(f"shop{MARKUP}", "production"), Deployment(f"shop{MARKUP}", "staging")
BILLING = Deployment("billing & co", "production")
BILLING_TRACE = "ba" * 16


def run_in(deployment, spans):
    for span in spans:
        span.resource = span.resource | {SERVICE: deployment.service, ENVIRONMENT: deployment.environment}
    return spans


def taught(now, **details):
    """Requests that give a triplet, a confirmed example and a pair of arguments."""
    for step in range(12):
        said = {"rca.expected_tool": STOCK, "rca.task.success": False}
        yield request(now - HOUR + step, WEATHER, rivals=[STOCK], routing=said, **details)
    yield request(now - HOUR, STOCK, routing={"rca.expected_tool": STOCK, "rca.task.success": True}, **details)
    bad = request(now - HOUR, WEATHER, arguments={"city": 7}, status=400, **details)
    good = request(now - HOUR + 1, WEATHER, trace_id=bad[0].trace_id, **details)
    for span in good:
        span.span_id, span.parent_span_id = (key and f"a{key[1:]}" for key in (span.span_id, span.parent_span_id))
    yield bad + good


def company_spans(now):
    for spans in (*requests(now), *taught(now)):
        yield from run_in(SHOP, spans)
    for deployment, status in (BILLING, 500), (STAGING, 429):
        for step in range(200):
            spans = request(now - 2 * HOUR + step * 35.7, RISK, status=status if step >= 170 else 200)
            for span in spans:
                if "server.address" in span.attributes:
                    span.attributes["server.address"] = f"host{status}.example"
            yield from run_in(deployment, spans)
    yield from run_in(BILLING, request(now - 38 * MINUTE, WEATHER, trace_id=BILLING_TRACE, session=SESSION))


@contextmanager
def company_service(data):
    config = data.with_suffix(".yaml")
    config.write_text("training: {review_share: 1}")
    with running_service(data, arguments=("--no-schedule", "--config", str(config))) as service:
        service.send(list(company_spans(time.time())))
        service.settle()
        service.http.post("/api/v1/detectors/run", json={}).raise_for_status()
        service.settle()
        yield service
