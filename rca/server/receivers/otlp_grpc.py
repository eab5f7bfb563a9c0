"""OTLP over gRPC."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import grpc

from rca.ingest.otlp.payload import Encoding
from rca.model.errors import BadInput, RcaError, Unavailable
from rca.server.health import ACKNOWLEDGEMENT
from rca.server.receivers.receiving import Keeper, Signal, acknowledge, admit_signal, refuse
from rca.server.tokens import Tokens
from rca.settings import MEGABYTE

_SERVICES: dict[Signal, str] = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_THREADS = 32
_GRACE_SECONDS = 10


@contextmanager
def grpc_receiver(service: Keeper, tokens: Tokens | None) -> Iterator[int]:
    """Gives its port, which the system chooses if the settings say 0."""
    settings = service.settings

    def export(signal: Signal, body: bytes, context: grpc.ServicerContext) -> bytes:
        if tokens and settings.has_tokens:
            grants = tokens.grants_of_header(dict(context.invocation_metadata()).get("authorization", ""))
            if "ingest" not in grants:
                code = grpc.StatusCode.PERMISSION_DENIED if grants else grpc.StatusCode.UNAUTHENTICATED
                context.abort(code, "Send an ingest token as the header `authorization: Bearer TOKEN`.")
        try:
            receipt = admit_signal(signal, Encoding.PROTOBUF, body, settings)
            if not receipt.is_empty:
                with ACKNOWLEDGEMENT.time():
                    service.accept(receipt.payload).result()
        except BadInput as error:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, refuse(error))
        except Unavailable as error:
            context.abort(grpc.StatusCode.UNAVAILABLE, refuse(error))
        return acknowledge(receipt).SerializeToString()

    server = grpc.server(
        ThreadPoolExecutor(_THREADS, "grpc"),
        # With no deserialiser the handler gets the bytes, which is what the inbox stores.
        [
            grpc.method_handlers_generic_handler(
                name, {"Export": grpc.unary_unary_rpc_method_handler(partial(export, signal))}
            )
            for signal, name in _SERVICES.items()
        ],
        options=[("grpc.max_receive_message_length", settings.max_request_mb * MEGABYTE), ("grpc.so_reuseport", 0)],
    )
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    try:
        port = server.add_insecure_port(f"{host}:{settings.grpc_port}")
    except RuntimeError:
        raise RcaError(
            f"Cannot listen on {host}:{settings.grpc_port}. Give another --grpc-port, or 0 to turn gRPC off."
        ) from None
    server.start()
    try:
        yield port
    finally:
        server.stop(_GRACE_SECONDS).wait()
