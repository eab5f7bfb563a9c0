"""Health and metrics, which every role serves."""

from collections.abc import Iterator

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Response
from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rca.metrics.families import tool_families
from rca.model.errors import Unavailable
from rca.runtime.service import Service
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply

router = APIRouter(tags=["operations"])

_REGISTRY = CollectorRegistry()
ProcessCollector(registry=_REGISTRY)
SPANS_RECEIVED = Counter("rca_spans_received", "Spans acknowledged or rejected", ["result"], registry=_REGISTRY)
REQUESTS_REFUSED = Counter("rca_exports_refused", "OTLP requests refused", ["reason"], registry=_REGISTRY)
ACKNOWLEDGEMENT = Histogram("rca_acknowledgement_seconds", "Time to make a request durable", registry=_REGISTRY)


class Health(msgspec.Struct):
    status: str
    set_aside: int
    failing: list[str]
    """The parts that are failing now. The status endpoint, which needs a token, says why."""


@router.get("/healthz", responses=documented(Health))
def health(service: ServiceDep) -> Response:
    """200 once ready, with the status `degraded` while a part fails; 503 once no input could be stored for a minute."""
    failing, stalled = sorted(service.failing()), service.worker.stalled
    status = "stalled" if stalled else "degraded" if failing else "ok"
    return reply(Health(status, service.aside.count(), failing), 503 if stalled else 200)


@router.get("/metrics", response_class=Response)
def metrics(service: ServiceDep) -> Response:
    """Prometheus metrics of this process. The leading process adds those of tool calls and findings."""
    return Response(
        generate_latest(_REGISTRY) + generate_latest(_ServiceMetrics(service)), media_type=CONTENT_TYPE_LATEST
    )


class _ServiceMetrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        yield GaugeMetricFamily("rca_inbox_bytes", "Bytes waiting in the local inbox", service.intake.inbox.size())
        yield GaugeMetricFamily("rca_worker_stalled", "1 if no round finished for a minute", service.worker.stalled)
        yield GaugeMetricFamily(
            "rca_worker_lag_seconds", "Time since the worker was caught up", service.worker.lag_seconds
        )
        yield GaugeMetricFamily("rca_failing", "Parts of this process that are failing", len(service.failing()))
        yield GaugeMetricFamily("rca_set_aside", "Requests and traces set aside", service.aside.count())
        try:
            yield GaugeMetricFamily("rca_buckets_owned", "Buckets of trace ids leased", len(service.leases.buckets()))
            with service.state.connect() as connection:
                connection.execute(sa.select(1))
            status = service.status()
            if service.leases.leading():
                yield from tool_families(service.call_counter, service.state)
        except (Unavailable, sa.exc.OperationalError, sa.exc.TimeoutError):
            yield GaugeMetricFamily("rca_storage_up", "1 if storage answers", 0)
            return
        yield GaugeMetricFamily("rca_storage_up", "1 if storage answers", 1)
        yield GaugeMetricFamily("rca_spans", "Distinct spans stored", status.spans)
        yield GaugeMetricFamily("rca_calls", "Distinct calls stored", status.calls)
        yield GaugeMetricFamily("rca_backlog", "Accepted work not yet done", status.backlog)
        yield GaugeMetricFamily("rca_problems", "Problems that the status names", len(status.problems))
