import json

import pytest

from rca.ingest.mentions import Mentions
from rca.ingest.otlp.encoding import encode
from rca.model.spans import Span

TRACE = "0a" * 16


def forms(user):
    nested = json.dumps({"user_id": user})
    yield encode([Span("b" * 32, "f" * 16, attributes={"user.id": user, "next": 1})])
    yield encode([Span("b" * 32, "f" * 16, attributes={"metadata": nested})])
    yield json.dumps({"stringValue": nested}).encode()
    for escaped in (False, True):
        yield json.dumps({"intValue" if type(user) is int else "stringValue": user}, ensure_ascii=escaped).encode()


@pytest.mark.parametrize(("user", "other"), [("u-17", "u-170"), (42, 420), ("a" * 50, "a" * 51), ("u.1", "ux1")])
def test_an_id_is_found_as_a_whole_value_in_every_encoding(user, other):
    mentions = Mentions([str(user)], [TRACE])
    assert all(map(mentions.found_in, forms(user)))
    assert not any(map(mentions.found_in, forms(other)))


def test_an_id_outside_ascii_is_found_however_it_was_escaped():
    assert all(map(Mentions(["小王"], []).found_in, forms("小王")))


@pytest.mark.parametrize("data", [encode([Span(TRACE, "f" * 16)]), b'"traceId": "%s"' % TRACE.upper().encode()])
def test_a_trace_is_found_by_its_id(data):
    assert Mentions(["u-17"], [TRACE]).found_in(data)
    assert not Mentions(["u-17"], ["c" * 32]).found_in(data)
