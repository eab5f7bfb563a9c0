import pytest

from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import Unavailable

FIRST, SECOND = Payload(Encoding.JSON, b"first"), Payload(Encoding.PROTOBUF, b"second")


@pytest.fixture
def open_inbox(tmp_path):
    return lambda **options: Inbox(tmp_path / "inbox", SetAside(tmp_path / "aside"), **{"max_bytes": 1000} | options)


def test_a_batch_comes_again_after_a_restart_until_it_is_released(open_inbox, tmp_path):
    inbox = open_inbox()
    for payload in (FIRST, SECOND):
        inbox.append(payload).result()
    assert inbox.take(allow_partial=False) is None
    assert (inbox.take(allow_partial=True).load(), inbox.backlog()) == ([FIRST, SECOND], 2)
    inbox = open_inbox()
    batch = inbox.take(allow_partial=False)
    assert batch.load() == [FIRST, SECOND]
    inbox.release(batch)
    assert (inbox.backlog(), list((tmp_path / "inbox").iterdir())) == (0, [])


@pytest.mark.parametrize("tail", [b"\x09", bytes(40), b"\xff\x00\x00\x00abcd\x01short"])
def test_a_torn_write_loses_only_itself(open_inbox, tmp_path, tail):
    open_inbox().append(FIRST).result()
    (segment,) = (tmp_path / "inbox").iterdir()
    segment.write_bytes(segment.read_bytes() + tail)
    inbox = open_inbox()
    inbox.append(SECOND).result()
    assert [inbox.take(allow_partial=True).load() for _ in range(2)] == [[FIRST], [SECOND]]


def test_a_full_inbox_refuses_until_it_drains(open_inbox):
    inbox = open_inbox(max_bytes=20)
    inbox.append(FIRST).result()
    with pytest.raises(Unavailable, match="inbox is full"):
        inbox.append(SECOND).result()
    inbox.release(inbox.take(allow_partial=True))
    inbox.append(SECOND).result()
    assert inbox.take(allow_partial=True).load() == [SECOND]


def test_a_nearly_full_disk_refuses(open_inbox):
    with pytest.raises(Unavailable, match="disk is nearly full"):
        open_inbox(min_free_bytes=1 << 60).append(FIRST).result()


def test_requests_that_are_written_together_do_not_make_one_huge_batch(open_inbox, monkeypatch):
    monkeypatch.setattr("rca.ingest.sources.inbox.BATCH_BYTES", 20)
    inbox = open_inbox()
    with inbox._lock:
        written = [inbox.append(FIRST) for _ in range(10)]
    assert [each.result() for each in written] == [None] * 10
    assert [len(inbox.take(allow_partial=True).load()) for _ in range(5)] == [2] * 5
