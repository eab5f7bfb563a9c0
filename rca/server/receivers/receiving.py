"""What both OTLP receivers do with a request: check it, count it and word the answer."""

from concurrent.futures import Future
from typing import Literal, Protocol

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from rca.ingest.otlp.payload import Acceptance, Encoding, Payload, admit, admit_logs
from rca.model.errors import RcaError
from rca.server.health import REQUESTS_REFUSED, SPANS_RECEIVED
from rca.settings import Settings

Signal = Literal["traces", "logs", "metrics"]


class Keeper(Protocol):
    """What a receiver hands requests to: the service, or a recording."""

    settings: Settings

    def accept(self, payload: Payload) -> Future[None]: ...


def admit_signal(signal: Signal, encoding: Encoding, body: bytes, settings: Settings) -> Acceptance:
    """Metrics are dropped unread. Refusing them would fill the log of every agent that exports all three signals."""
    if signal == "traces":
        return admit(encoding, body, settings.max_spans_per_trace)
    return admit_logs(encoding, body) if signal == "logs" else Acceptance(Payload(encoding, b""), 0, 0)


def acknowledge(receipt: Acceptance) -> ExportTraceServiceResponse:
    """The answer to a full success is an empty message, which is the same for every signal."""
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
