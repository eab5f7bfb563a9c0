"""A stand-in for Langfuse, which answers the routes that an import uses as its API definition describes them."""

import base64
import json
import threading
from contextlib import contextmanager
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

KEYS = ("pk-lf-test", "sk-lf-test")
_PAGE_SIZE = 3
_FIELD_GROUPS = {
    "core": "id traceId startTime endTime projectId parentObservationId type",
    "basic": "name level statusMessage version environment userId sessionId",
    "io": "input output",
    "metadata": "metadata",
    "model": "model",
    "usage": "usageDetails",
    "prompt": "promptVersion",
    "trace_context": "release",
}
_PARAMETERS = {
    "v2/observations": "fields expandMetadata limit cursor fromStartTime toStartTime",
    "v3/scores": "fields limit cursor fromTimestamp toTimestamp",
    "v2/scores": "page limit fromTimestamp toTimestamp",
    "traces": "page limit fromTimestamp toTimestamp orderBy",
}


def _within(rows, field, start, end):
    start, end = datetime.fromisoformat(start), datetime.fromisoformat(end)
    found = [row for row in rows if start <= datetime.fromisoformat(row[field]) < end]
    return sorted(found, key=lambda row: row[field], reverse=True)


def _by_cursor(rows, query):
    start = int(base64.b64decode(query["cursor"])) if "cursor" in query else 0
    end = start + _PAGE_SIZE
    return {"data": rows[start:end], "meta": {"cursor": base64.b64encode(b"%d" % end).decode()} if rows[end:] else {}}


def _by_number(rows, query):
    page = int(query["page"])
    meta = {"page": page, "limit": _PAGE_SIZE, "totalItems": len(rows), "totalPages": -(-len(rows) // _PAGE_SIZE)}
    return {"data": rows[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE], "meta": meta}


def _selected(observation, query):
    names = " ".join(_FIELD_GROUPS[group] for group in query.get("fields", "core,basic").split(",")).split()
    row = {name: value for name, value in observation.items() if name in names}
    row |= {name: json.dumps(row[name]) for name in ("input", "output") if isinstance(row.get(name), dict)}
    if "metadata" in row:
        whole = query.get("expandMetadata", "").split(",")
        row["metadata"] = {k: v if k in whole else json.dumps(v)[:200] for k, v in json.loads(row["metadata"]).items()}
    return row


class Langfuse:
    def __init__(self, observations, scores, old=False):
        self.observations, self.scores, self.old = observations, scores, old
        self.requests = []
        self.failures = {}
        """The status to give instead of an answer, by the request's number from 1."""

    def answer(self, route, query):
        self.requests.append((route, query))
        if status := self.failures.get(len(self.requests)):
            return status, {"message": "Not now"}
        if query.keys() - set(_PARAMETERS.get(route, "").split()) or int(query.get("limit", 50)) > 100:
            return 400, {"message": "Invalid request data"}
        body = self._old_route(route, query) if self.old else self._current_route(route, query)
        return (404, {"message": "Not found"}) if body is None else (200, body)

    def _current_route(self, route, query):
        if route == "v2/observations":
            rows = _within(self.observations, "startTime", query["fromStartTime"], query["toStartTime"])
            return _by_cursor([_selected(row, query) for row in rows], query)
        if route == "v3/scores":
            rows = [
                dict(row) for row in _within(self.scores, "timestamp", query["fromTimestamp"], query["toTimestamp"])
            ]
            for row in rows:
                subject = {"kind": "trace", "id": row.pop("traceId")}
                row |= {"value": bool(row["value"])} if row["dataType"] == "BOOLEAN" else {}
                row |= {"subject": subject} if "subject" in query.get("fields", "") else {}
            return _by_cursor(rows, query)
        return None

    def _old_route(self, route, query):
        traces = {row["traceId"]: {"id": row["traceId"], "timestamp": row["startTime"]} for row in self.observations}
        if route.startswith("traces/"):
            trace = traces[route.removeprefix("traces/")]
            return trace | {"observations": [row for row in self.observations if row["traceId"] == trace["id"]]}
        if route in ("traces", "v2/scores"):
            rows = traces.values() if route == "traces" else self.scores
            rows = _within(rows, "timestamp", query["fromTimestamp"], query["toTimestamp"])
            return _by_number(rows[::-1] if query.get("orderBy") == "timestamp.asc" else rows, query)
        return None


@contextmanager
def serving(langfuse):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, (status, body) = urlsplit(self.path), (401, {"message": "Invalid credentials"})
            if self.headers["Authorization"] == "Basic " + base64.b64encode(":".join(KEYS).encode()).decode():
                route = unquote(url.path.removeprefix("/api/public/"))
                status, body = langfuse.answer(route, dict(parse_qsl(url.query)))
            self.send_response(status)
            if status == 429:
                self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
