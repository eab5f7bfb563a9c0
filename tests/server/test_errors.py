import asyncio
from types import SimpleNamespace

import httpx
import pytest
import sqlalchemy as sa
from google.rpc.status_pb2 import Status

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.model.errors import Unavailable
from rca.server.app import create_app
from rca.server.tokens import Tokens
from rca.settings import Settings
from tests.running import PROTOBUF

SETTINGS = Settings(admin_tokens=["token"], max_request_mb=1).model_copy(update={"roles": ["receiver"]})
BEARER = {"authorization": "Bearer token"}


def export(body, headers, failure=None):
    def accept(_):
        raise failure

    # This state database has no tables, so each query fails.
    app = create_app(
        SimpleNamespace(
            worker=SimpleNamespace(hurry=lambda: None),
            settings=SETTINGS,
            state=sa.create_engine("sqlite://"),
            accept=accept,
        )
    )
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False))
    reply = asyncio.run(client.post("http://127.0.0.1/v1/traces", content=body, headers=PROTOBUF | headers))
    return reply.status_code, Status.FromString(reply.content).message


@pytest.mark.parametrize(
    ("failure", "answer"),
    [
        (Unavailable("The inbox is full."), (503, "The inbox is full.")),
        (KeyError("private"), (500, "The service failed unexpectedly. Its log has the cause.")),
    ],
)
def test_a_failure_of_ours_is_a_status(failure, answer):
    assert export(encode(Workload().spans(1)), BEARER, failure) == answer


def test_a_body_past_the_limit_gets_a_status_with_or_without_a_length():
    async def chunks():
        yield bytes(2 << 20)

    for body in (bytes(2 << 20), chunks()):
        assert export(body, BEARER) == (413, "The body is over 1 MB. Send less at a time.")


def test_a_session_that_cannot_be_checked_is_not_let_in():
    cookie = f"rca_session={Tokens(SETTINGS, None).session(b'token')}"
    assert export(b"", {"cookie": cookie}) == (503, "The state database is unavailable. Try again.")
