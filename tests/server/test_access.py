import grpc
import httpx
import pytest

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from tests.running import running_service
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


def test_grpc_needs_an_ingest_token(service):
    with grpc.insecure_channel(f"127.0.0.1:{service.grpc_port}") as channel:
        body = encode(Workload().spans(1))
        sent = [
            channel.unary_unary(EXPORT).future(body, metadata=list(bearer(kind).items()))
            for kind in ("wrong", "read", "ingest")
        ]
        assert [reply.code().name for reply in sent] == ["UNAUTHENTICATED", "PERMISSION_DENIED", "OK"]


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
