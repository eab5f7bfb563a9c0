"""A temporary OTLP receiver that writes to a file, for the length of one command."""

import asyncio
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from secrets import token_hex
from socket import create_server
from typing import BinaryIO

import uvicorn
from fastapi import FastAPI, HTTPException

from rca.ingest.cleaning import clean
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload, decode
from rca.model.spans import KIND_LOG_RECORD, Span
from rca.queries.lookups.traces import trace_id_in
from rca.server.api.feedback import FeedbackBody
from rca.server.receivers import otlp_http
from rca.server.receivers.otlp_grpc import grpc_receiver
from rca.settings import local_settings

_HOST = "127.0.0.1"
_HTTP2_START = b"PRI"


class Recording:
    def __init__(self, file: BinaryIO) -> None:
        self.settings = local_settings(Path(), host=_HOST, grpc_port=0)
        self.spans = 0
        self.error: OSError | None = None
        self._file, self._lock = file, threading.Lock()

    def accept(self, payload: Payload) -> Future[None]:
        """Credentials are masked first, because recordings are kept as artefacts of public builds."""
        spans = decode([payload])
        clean(spans)
        with self._lock:
            try:
                # Protobuf messages of one type, written one after another, read as one.
                self._file.write(encode(spans))
                self._file.flush()
            except OSError as error:
                self.error = error
            self.spans += sum(span.kind != KIND_LOG_RECORD for span in spans)
        done: Future[None] = Future()
        done.set_result(None)
        return done

    async def run(self, command: list[str], environment: dict[str, str]) -> int:
        """Run the command with its exporters pointed here, and return its exit code."""
        with ExitStack() as closing:
            listener = closing.enter_context(create_server((_HOST, 0)))
            ports = listener.getsockname()[1], closing.enter_context(grpc_receiver(self, None))
            config = uvicorn.Config(self._app(), access_log=False, log_config=None, lifespan="off", ws="none")
            http = uvicorn.Server(config)
            serving = threading.Thread(target=http.run, args=([listener],))
            serving.start()
            closing.callback(serving.join)
            closing.callback(setattr, http, "should_exit", True)
            front = await asyncio.start_server(partial(_pass_on, *ports), _HOST, 0)
            closing.callback(front.close)
            url = f"http://{_HOST}:{front.sockets[0].getsockname()[1]}"
            process = await asyncio.create_subprocess_exec(*command, env=_pointed_at(url, environment))
            return await process.wait()

    def _app(self) -> FastAPI:
        app = FastAPI(openapi_url=None)
        app.state.service = self
        app.include_router(otlp_http.router)
        # The SDK also talks to the API. It finds a service with no history, and checks its contracts by itself.
        app.get("/api/v1/policy")(lambda: {"version": 0, "tools": {}, "experiments": []})
        app.get("/api/v1/examples")(lambda: {"tools": {}})
        app.put("/api/v1/tools/{name:path}")(lambda: {})
        app.post("/api/v1/feedback")(self._keep_feedback)
        return app

    def _keep_feedback(self, body: FeedbackBody) -> None:
        """A file holds only spans, so feedback becomes one more span of its trace."""
        trace_id, now = trace_id_in(body.trace_id), time.time_ns()
        if not trace_id or body.call_key:
            raise HTTPException(400, "A recording keeps feedback about a whole trace, named by its id.")
        said = {"rca.task.success": body.task_success, "rca.expected_tool": body.expected_tool}
        if attributes := {name: value for name, value in said.items() if value is not None}:
            span = Span(trace_id, token_hex(8), name="feedback", start_ns=now, end_ns=now, attributes=attributes)
            self.accept(Payload(Encoding.PROTOBUF, encode([span])))


def _pointed_at(url: str, environment: dict[str, str]) -> dict[str, str]:
    """A variable for one signal would outrank ours, and the headers and certificates are another backend's."""
    kept = {name: value for name, value in environment.items() if not name.startswith("OTEL_EXPORTER_OTLP_")}
    kept.pop("RCA_TOKEN", None)
    for name in ("no_proxy", "NO_PROXY"):
        kept[name] = ",".join(filter(None, (kept.get(name) or environment.get(name.swapcase()), _HOST)))
    return kept | {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf", "RCA_URL": url}


async def _pass_on(http_port: int, grpc_port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Exporters of both protocols read the same variable, so one port has to take both."""
    with suppress(OSError, EOFError, asyncio.CancelledError):
        start = await reader.readexactly(len(_HTTP2_START))
        replies, requests = await asyncio.open_connection(_HOST, grpc_port if start == _HTTP2_START else http_port)
        requests.write(start)
        await asyncio.gather(_copy(reader, requests), _copy(replies, writer))
    writer.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(1 << 16):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()
