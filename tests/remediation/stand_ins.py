"""Local stand-ins for the services that cannot run in a test. They follow the vendors' documented shapes."""

import base64
import hmac
import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes
    target: str

    @property
    def json(self):
        return json.loads(self.body)


class StandIn:
    """Takes anything. `faults` holds replies to give first; "lose" does the work and hangs up without a reply."""

    def __init__(self):
        self.requests = []
        self.faults = []

    def answer(self, request):
        return 200, {}

    def handle(self, request):
        self.requests.append(request)
        if not self.faults:
            return self.answer(request)
        fault = self.faults.pop(0)
        if fault != "lose":
            return fault
        self.answer(request)
        return None


class GitHubStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.issues = []

    def answer(self, request):
        number = request.path.rpartition("/issues")[2].strip("/")
        if request.method == "POST":
            number = len(self.issues) + 1
            made = {"number": number, "state": "open", "html_url": f"{self.url}/{number}", "labels": []}
            self.issues.append(request.json | made)
            return 201, self.issues[-1]
        if not number:
            size, page = int(request.query["per_page"]), int(request.query["page"])
            more = {"link": f'<{self.url}>; rel="next"'} if size * page < len(self.issues) else {}
            return 200, self.issues[::-1][size * (page - 1) : size * page], more
        issue = self.issues[int(number) - 1]
        if request.method == "PATCH":
            issue.update(request.json)
        return 200, issue


class JiraStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.issues = {}
        self.indexed = True

    def answer(self, request):
        kind, *rest = request.path.partition("/rest/api/3/")[2].split("/")
        if kind == "search":
            jql = request.json["jql"]
            keys = [key for key, fields in self.issues.items() if f'"{fields["labels"][-1]}"' in jql and self.indexed]
            return 200, {"issues": [{"key": key} for key in keys], "isLast": True}
        if not rest:
            key = f"OPS-{len(self.issues) + 1}"
            self.issues[key] = request.json["fields"] | {"status": {"statusCategory": {"key": "new"}}}
            return 201, {"id": "1", "key": key}
        fields = self.issues[rest[0]]
        categories = {"11": ("To Do", "new"), "21": ("Won't Do", "done"), "31": ("Done", "done")}
        if rest[1:] and request.method == "GET":
            moves = [{"id": i, "name": n, "to": {"statusCategory": {"key": c}}} for i, (n, c) in categories.items()]
            return 200, {"transitions": moves}
        if rest[1:]:
            name, category = categories[request.json["transition"]["id"]]
            fields["status"] = {"statusCategory": {"key": category}}
            fields["resolution"] = {"name": name} if category == "done" else None
        elif request.method == "PUT":
            fields.update(request.json["fields"])
        return 200, {"fields": fields}


class FeishuStandIn(StandIn):
    secret = None

    def answer(self, request):
        if self.secret:
            sent_at = request.json.get("timestamp", "0")
            expected = hmac.new(f"{sent_at}\n{self.secret}".encode(), digestmod="sha256").digest()
            if abs(time.time() - int(sent_at)) > 3600 or base64.b64decode(request.json["sign"]) != expected:
                return 200, {"code": 19021, "msg": "sign match fail or timestamp is not within one hour"}
        return 200, {"code": 0, "msg": "success", "data": {}}


class AlertmanagerStandIn(StandIn):
    """It keeps no silences. Those are tested against the real one, in tests/services."""

    def __init__(self):
        super().__init__()
        self.alerts = {}

    def answer(self, request):
        if request.path == "/api/v2/alerts":
            self.alerts |= {frozenset(alert["labels"].items()): alert for alert in request.json}
        return 200, []

    def firing(self):
        return [datetime.fromisoformat(alert["endsAt"]).timestamp() > time.time() for alert in self.alerts.values()]


class PagerDutyStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.alerts = {}

    def answer(self, request):
        if request.path == "/v2/change/enqueue":
            return 202, {"status": "success"}
        action, key = request.json["event_action"], request.json["dedup_key"]
        is_open = self.alerts.get(key, "resolved") != "resolved"
        if action == "trigger":
            payload = request.json["payload"]
            known_severity = payload["severity"] in ("critical", "error", "warning", "info")
            if not (known_severity and payload["source"] and 0 < len(payload["summary"]) <= 1024):
                return 400, {"status": "invalid event"}
            self.alerts[key] = self.alerts[key] if is_open else "triggered"
        elif is_open:
            self.alerts[key] = f"{action}d"
        return 202, {"status": "success", "dedup_key": key}


class KubeflowStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.runs = []

    def answer(self, request):
        if request.method == "POST":
            self.runs.append(request.json | {"run_id": str(len(self.runs)), "state": "PENDING"})
            return 200, self.runs[-1]
        if run_id := request.path.removeprefix("/apis/v2beta1/runs").strip("/"):
            return 200, self.runs[int(run_id)]
        (wanted,) = json.loads(request.query["filter"])["predicates"]
        runs = [run for run in self.runs if run[wanted["key"]] == wanted["string_value"]]
        return 200, {"runs": runs} if runs else {}


@contextmanager
def serving(stand_in):
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            address = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            request = Request(self.command, address.path, dict(parse_qsl(address.query)), headers, body, self.path)
            reply = stand_in.handle(request)
            if reply is None:
                return
            status, content, *extra = reply
            payload = content if isinstance(content, bytes) else json.dumps(content).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"content-length": len(payload), **(extra[0] if extra else {})}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(payload)

        do_GET = do_POST = do_PUT = do_PATCH = respond

        def log_message(self, *arguments):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    stand_in.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield stand_in
    finally:
        server.shutdown()
        server.server_close()
