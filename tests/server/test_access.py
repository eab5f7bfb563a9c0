import base64

import grpc
import httpx
import pytest
from google.rpc.status_pb2 import Status

from benchmarks.workload import Workload
from rca.client import Client
from rca.ingest.otlp.encoding import encode
from rca.model.errors import RcaError
from tests.running import PROTOBUF, running_service
from tests.server.test_receivers import EXPORT

TOKENS = {kind: f"{kind}-0123456789abcdef" for kind in ("ingest", "read", "admin")}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    env = {f"RCA_{kind.upper()}_TOKENS": f"older-{token},{token}" for kind, token in TOKENS.items()}
    with running_service(tmp_path_factory.mktemp("access") / "data", grpc=True, env=env) as running:
        yield running


def bearer(kind):
    return {"authorization": f"Bearer {TOKENS.get(kind, kind)}"}


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("POST", "/v1/traces", {"ingest", "admin"}),
        ("PUT", "/api/v1/tools/search", {"ingest", "admin"}),
        ("GET", "/api/v1/policy", {"ingest", "read", "admin"}),
        ("GET", "/api/v1/heatmap", {"read", "admin"}),
        ("GET", "/metrics", {"read", "admin"}),
        ("POST", "/api/v1/detectors/run", {"admin"}),
        ("DELETE", "/api/v1/users/nobody", {"admin"}),
    ],
)
def test_each_token_allows_only_its_own(service, method, path, allowed):
    statuses = {kind: service.http.request(method, path, json={}, headers=bearer(kind)).status_code for kind in TOKENS}
    assert statuses == {kind: 200 if kind in allowed else 403 for kind in TOKENS}
    assert service.http.request(method, path, json={}, headers=bearer("wrong")).status_code == 401


def test_no_documented_route_but_health_answers_without_a_token(service):
    paths = service.http.get("/openapi.json", headers=bearer("read")).json()["paths"]
    answered = [
        path
        for path, methods in paths.items()
        for method in methods
        if service.http.request(method, path).status_code != 401
    ]
    assert answered == ["/healthz"]


def test_a_key_pair_carries_the_token_as_its_secret(service):
    assert service.http.post("/v1/traces", json={}, auth=("pk", TOKENS["ingest"])).status_code == 200


@pytest.mark.parametrize(
    ("metadata", "code"),
    [
        ({}, "UNAUTHENTICATED"),
        (bearer("wrong"), "UNAUTHENTICATED"),
        ({"authorization": "Bearer"}, "UNAUTHENTICATED"),
        ({"authorization": TOKENS["ingest"]}, "UNAUTHENTICATED"),
        (bearer("read"), "PERMISSION_DENIED"),
        (bearer("ingest"), "OK"),
        (bearer("admin"), "OK"),
        (bearer(f"older-{TOKENS['ingest']}"), "OK"),
        ({"authorization": "Basic " + base64.b64encode(f"pk:{TOKENS['ingest']}".encode()).decode()}, "OK"),
    ],
)
def test_grpc_takes_spans_only_with_an_ingest_token(service, metadata, code):
    def accepted():
        lines = service.http.get("/metrics", headers=bearer("read")).text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if "_total{" in line and '"accepted"' in line)

    before, spans = accepted(), Workload().spans(1)
    with grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}") as channel:
        reply = channel.unary_unary(EXPORT).future(encode(spans), metadata=list(metadata.items()))
        assert reply.code().name == code
    assert accepted() - before == (len(spans) if code == "OK" else 0)


@pytest.mark.parametrize(
    ("method", "path", "headers", "status", "words"),
    [
        ("POST", "/v1/traces", {}, 401, "valid token"),
        ("POST", "/api/public/otel/v1/traces", bearer("read"), 403, "ingest access"),
        ("POST", "/v1/traces", bearer("ingest") | {"origin": "https://other.example"}, 403, "another web site"),
        ("POST", "/v1/logs", bearer("read"), 403, "ingest access"),
        ("POST", "/v1/metrics", {}, 401, "valid token"),
        ("POST", "/v1/traces/v1/traces", bearer("ingest"), 404, "Not Found"),
        ("PUT", "/v1/traces", bearer("ingest"), 405, "Not Allowed"),
    ],
)
def test_every_refusal_of_otlp_is_a_status(service, method, path, headers, status, words):
    binary = service.http.request(method, path, headers=headers | PROTOBUF)
    assert (binary.status_code, binary.headers["content-type"]) == (status, PROTOBUF["content-type"])
    assert words in Status.FromString(binary.content).message
    assert words in service.http.request(method, path, headers=headers, json={}).json()["message"]


def test_the_client_reads_a_status(service):
    with Client(service.url, TOKENS["read"]) as client, pytest.raises(RcaError, match=r"^This needs a token"):
        client.send("/v1/traces", b"", PROTOBUF["content-type"])


def test_signing_in_opens_the_pages_with_that_tokens_access(service):
    with httpx.Client(base_url=service.url, timeout=60) as browser:
        assert browser.get("/tools?last=1h").headers["location"] == "/sign-in?next=%2Ftools%3Flast%3D1h"
        assert browser.post("/sign-in", data={"token": TOKENS["ingest"]}).status_code == 401
        signed_in = browser.post("/sign-in", data={"token": TOKENS["read"], "next": "//other.example"})
        assert signed_in.headers["location"] == "/"
        assert TOKENS["read"] not in signed_in.headers["set-cookie"]
        assert browser.get("/tools").status_code == 200
        assert browser.post("/api/v1/detectors/run", json={}).status_code == 403
        forged = {"cookie": "rca_session=9" + browser.cookies["rca_session"]}
        browser.post("/sign-out")
        assert [browser.get("/tools", headers=headers).status_code for headers in ({}, forged)] == [303, 303]
    assert not any(token in service.log.read_text() for token in TOKENS.values())


def sign_in(service, **headers):
    reply = httpx.post(f"{service.url}/sign-in", data={"token": TOKENS["admin"]}, headers=headers)
    return {"cookie": reply.headers["set-cookie"].partition(";")[0]}


def test_a_browser_keeps_nothing_that_needed_a_sign_in(service):
    cookie = sign_in(service)
    for path in ("/", "/api/v1/calls", "/traces/none"):
        assert service.http.get(path, headers=cookie).headers["cache-control"] == "no-store"
    assert "immutable" in service.http.get("/static/console.js").headers["cache-control"]


def test_signing_out_ends_that_session_for_good(service):
    def statuses():
        return [
            service.http.request(method, path, json={}, headers=cookie).status_code
            for cookie in (ended, replaced, other)
            for method, path in (("GET", "/api/v1/calls"), ("PUT", "/api/v1/tools/a"))
        ]

    replaced, other = sign_in(service), sign_in(service)
    ended = sign_in(service, **replaced)
    assert service.http.get("/", headers=ended).status_code == 200
    service.http.post("/sign-out", headers=ended)
    assert statuses() == [401, 401, 401, 401, 200, 200]
    service.kill()
    service.start()
    assert statuses() == [401, 401, 401, 401, 200, 200]
    from_an_open_form = service.http.post("/tools", headers=ended | {"accept": "text/html"})
    assert from_an_open_form.headers["location"] == "/sign-in"
