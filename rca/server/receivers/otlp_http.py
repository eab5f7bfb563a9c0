"""OTLP over HTTP."""

import asyncio

from fastapi import APIRouter, Request, Response
from google.protobuf.json_format import MessageToJson
from starlette.concurrency import run_in_threadpool

from rca.ingest.otlp.payload import Acceptance, Encoding, inflate
from rca.model.errors import RcaError
from rca.server.errors import PROTOBUF_TYPES, content_type_of, error_reply, status_of
from rca.server.health import ACKNOWLEDGEMENT
from rca.server.receivers.receiving import Keeper, Signal, acknowledge, admit_signal, refuse
from rca.settings import MEGABYTE

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_ENCODINGS = {_JSON: Encoding.JSON} | dict.fromkeys(PROTOBUF_TYPES, Encoding.PROTOBUF)
_WORTH_A_THREAD = 1 << 20
_BODY = {"requestBody": {"required": True, "content": {_PROTOBUF: {}, _JSON: {"schema": {"type": "object"}}}}}

router = APIRouter(tags=["ingest"])


@router.post("/v1/traces", openapi_extra=_BODY)
@router.post("/api/public/otel/v1/traces", openapi_extra=_BODY)
async def export_traces(request: Request) -> Response:
    """Takes an OTLP trace export as protobuf or JSON, gzipped or not. 200 means that the spans are on disk."""
    return await _receive(request, "traces")


@router.post("/v1/logs", openapi_extra=_BODY)
@router.post("/api/public/otel/v1/logs", include_in_schema=False)
async def export_logs(request: Request) -> Response:
    """Takes OTLP logs. Only records with a trace id and GenAI content or an exception are kept."""
    return await _receive(request, "logs")


@router.post("/v1/metrics", openapi_extra=_BODY)
@router.post("/api/public/otel/v1/metrics", include_in_schema=False)
async def export_metrics(request: Request) -> Response:
    """Accepts OTLP metrics and drops them."""
    return await _receive(request, "metrics")


async def _receive(request: Request, signal: Signal) -> Response:
    service: Keeper = request.app.state.service
    content_type = content_type_of(request)
    compression = request.headers.get("content-encoding", "identity").strip().lower()
    encoding = _ENCODINGS.get(content_type)
    if encoding is None:
        return error_reply(request, 415, f"Content-Type must be {_PROTOBUF} or {_JSON}.")
    if compression not in ("identity", "", "gzip", "x-gzip", "deflate"):
        return error_reply(request, 415, "Content-Encoding must be gzip, deflate or none.")

    def check(body: bytes) -> Acceptance:
        if compressed:
            body = inflate(body, service.settings.max_request_mb * MEGABYTE)
        return admit_signal(signal, encoding, body, service.settings)

    compressed = compression not in ("identity", "")
    try:
        body = await request.body()
        is_small = signal != "logs" and not compressed and len(body) < _WORTH_A_THREAD
        receipt = check(body) if is_small else await run_in_threadpool(check, body)
        if not receipt.is_empty:
            with ACKNOWLEDGEMENT.time():
                await asyncio.wrap_future(service.accept(receipt.payload))
    except RcaError as error:
        return error_reply(request, status_of(error), refuse(error))
    response = acknowledge(receipt)
    if encoding is Encoding.PROTOBUF:
        return Response(response.SerializeToString(), media_type=content_type)
    return Response(MessageToJson(response, indent=None), media_type=_JSON)
