"""What recording a release and checking its upgrade share: the service's surroundings, and how it is questioned."""

import gzip
import hashlib
import json
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASES = ROOT / "tests" / "data" / "releases"


def releases():
    found = sorted(folder for folder in RELEASES.iterdir() if folder.is_dir())
    assert found, f"{RELEASES} holds no release"
    return found


class Webhooks(ThreadingHTTPServer):
    """Stands in for every destination. The path of a request is the destination's name."""

    def __init__(self, refusals):
        super().__init__(("127.0.0.1", 0), _WebhookHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.refusals = refusals
        self.received = []


class _WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        name = self.path.strip("/")
        self.server.received.append(
            {"to": name, "id": self.headers["webhook-id"], "type": body["type"], "finding_id": body["data"]["id"]}
        )
        status, headers = self.server.refusals.get(name, (204, {}))
        self.send_response(status)
        for header, value in headers.items():
            self.send_header(header, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def running_webhooks(refusals=None):
    """`refusals` gives a status and headers for each destination that does not accept."""
    with Webhooks(refusals or {}) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server
        finally:
            server.shutdown()


def service_options(release, webhooks, env):
    """The release's own config file and rules folder, which its users keep through an upgrade."""
    return {
        "arguments": ["--no-schedule", "--config", str(release / "config.yaml")],
        "env": {"RCA_RULES": str(release / "rules"), "WEBHOOKS_URL": webhooks.url, **env},
    }


def get(service, path):
    reply = service.http.get(f"/api/v1{path}")
    assert reply.status_code == 200, f"GET {path}: {reply.status_code} {reply.text}"
    if path.startswith("/exports/"):
        return [json.loads(line) for line in reply.content.splitlines()]
    return reply.json()


def post(service, path, body=None, method="POST"):
    reply = service.http.request(method, f"/api/v1{path}", json=body)
    assert reply.status_code == 200, f"{method} {path}: {reply.status_code} {reply.text}"
    return reply.json()


def run_detectors(service, now):
    run = post(service, "/detectors/run", {"now": now.isoformat()})
    assert not run["problems"], run["problems"]
    service.settle()
    return run["items"]


def migration_checksums(checkout):
    """By file name, so that the files may move. Only numbered files are migrations."""
    return {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted((checkout / "rca").rglob("[0-9]*_*.*"))
        if path.suffix in (".py", ".sql") and "migrations" in str(path.relative_to(checkout))
    }


def read_recording(release, storage):
    return json.loads(gzip.decompress((release / f"{storage}.json.gz").read_bytes()))


def unpack(release, storage, folder):
    with tarfile.open(release / f"{storage}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
