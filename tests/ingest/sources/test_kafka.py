"""Kafka's clients are stand-ins here. tests/services runs against a broker."""

import threading
from types import SimpleNamespace

import pytest
from kafka.errors import KafkaTimeoutError

from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources import kafka
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import Unavailable
from rca.settings import Settings

PAYLOAD = Payload(Encoding.PROTOBUF, b"12345678")


@pytest.fixture
def inbox(tmp_path):
    inbox = kafka.KafkaInbox(Settings(), SetAside(tmp_path), lambda: None)
    yield inbox
    inbox.close()


def test_waiting_requests_are_capped_and_fail_together(inbox, monkeypatch):
    timed_out, attempts = threading.Event(), []

    class Down:
        DEFAULT_CONFIG = ()

        def __init__(self, **_):
            attempts.append(timed_out.wait(10))
            raise KafkaTimeoutError

    monkeypatch.setattr(kafka, "KafkaProducer", Down)
    monkeypatch.setattr(kafka, "_MAX_BYTES_IN_FLIGHT", 24)
    waiting = [inbox.append(PAYLOAD) for _ in range(3)]
    with pytest.raises(Unavailable, match="as fast as"):
        inbox.append(PAYLOAD)
    timed_out.set()
    assert all(isinstance(sent.exception(), Unavailable) for sent in waiting)
    assert attempts == [True]
    with pytest.raises(Unavailable, match="a moment ago"):
        inbox.append(PAYLOAD)


def test_a_consumer_that_keeps_failing_is_reported(inbox, monkeypatch):
    retried = threading.Semaphore(0)

    def down():
        retried.acquire(timeout=10)
        raise KafkaTimeoutError

    monkeypatch.setattr(inbox, "_consumer", down)
    monkeypatch.setattr(inbox._stopping, "wait", lambda _: inbox._consumer_failures < 3 or inbox._stopping.set())
    assert inbox.take(allow_partial=True) is None
    retried.release(3)
    inbox._consuming.join()
    assert "keeps failing" in inbox.problem


def test_no_offset_passes_a_batch_that_is_not_yet_stored(inbox):
    inbox._consuming = threading.Thread(target=int)
    inbox._consuming.start()
    batches = []
    for offset in range(2):
        inbox._fetched.append(SimpleNamespace(topic="spans", partition=0, offset=offset, value=b"x"))
        batches.append(inbox.take(allow_partial=True))
    inbox.release(batches[1])
    assert inbox._released == {}
    inbox.release(batches[0])
    assert list(inbox._released.values()) == [2]
