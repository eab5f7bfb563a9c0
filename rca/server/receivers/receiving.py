"""What both OTLP receivers do with a request: count it and word the answer."""

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from rca.ingest.otlp.payload import Acceptance
from rca.model.errors import RcaError
from rca.server.health import REQUESTS_REFUSED, SPANS_RECEIVED


def acknowledge(receipt: Acceptance) -> ExportTraceServiceResponse:
    SPANS_RECEIVED.labels("accepted").inc(receipt.accepted)
    response = ExportTraceServiceResponse()
    if receipt.rejected:
        SPANS_RECEIVED.labels("rejected").inc(receipt.rejected)
        response.partial_success.rejected_spans = receipt.rejected
        response.partial_success.error_message = receipt.problem
    return response


def refuse(error: RcaError) -> str:
    REQUESTS_REFUSED.labels(type(error).__name__).inc()
    return str(error)
