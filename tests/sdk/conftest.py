import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from rca_sdk import connection, tracing


@pytest.fixture(autouse=True)
def isolated_sdk(tmp_path, monkeypatch):
    monkeypatch.setenv("RCA_SDK_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("RCA_TOKEN", raising=False)
    monkeypatch.setattr(connection, "_contracts", {})
    yield
    if connection.current():
        connection.current().close(0)
    tracing.use_provider(None)


@pytest.fixture
def provider():
    return TracerProvider(resource=Resource({"service.name": "agent", "cloud.region": "eu"}), shutdown_on_exit=False)


@pytest.fixture
def spans(provider):
    """Gives the spans finished so far."""
    exporter = InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracing.use_provider(provider)
    return exporter.get_finished_spans


class ScriptedHandler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.open.wait()
        self.server.queries.append(self.path)
        self.path = self.path.partition("service=")[0].rstrip("?&")
        reply = self.server.replies.get(self.path, (200, {}))
        status, content = reply(body) if callable(reply) else reply
        self.server.requests.append((self.command, self.path, body, self.headers, status))
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def scripted():
    """An HTTP server for the answers that the real service cannot be made to give."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), ScriptedHandler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.replies = {"/api/v1/policy": (200, {"version": 0}), "/api/v1/examples": (200, {"tools": {}})}
    server.requests, server.queries = [], []
    server.open = threading.Event()
    server.open.set()
    server.accepted = lambda path: [json.loads(r[2]) for r in server.requests if r[1] == path and r[4] == 200]
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.open.set()
    server.shutdown()
    server.server_close()
