"""Kafka as the inbox: receivers and Collectors produce OTLP, and workers consume it as one group."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

import msgspec
from kafka import KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.errors import KafkaError, MessageSizeTooLargeError

from rca.ingest.otlp import from_protobuf
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload, decode, looks_like_json
from rca.ingest.sources.kafka_batches import UNPACKING_ERROR, pass_bad_batches
from rca.ingest.sources.protocol import BATCH_BYTES, Batch
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import BadInput, TooLarge, Unavailable
from rca.settings import Settings

log = logging.getLogger(__name__)

_MESSAGE_BYTES = 900_000
"""Brokers refuse messages over about a million bytes unless configured otherwise."""
_WAIT_MS = 8000
_BATCHES_AHEAD = 2
_MAX_BYTES_IN_FLIGHT = 256 << 20
_BACK_OFF_SECONDS = 3
"""After a failure, requests are refused at once for this long, so that they do not each wait their turn to fail."""
_FAILURES_TOLERATED = 2
_STEADY_SECONDS = 30
"""Failures are forgotten only after this long, since a new consumer polls well until it meets the same fault."""
_PROBE_SECONDS = 3
_LOST_SECONDS = 15
_RECORDS_A_POLL = 50
"""Fetches are limited in compressed bytes, so this is what limits the bytes that one poll unpacks."""

# The client warns of this whenever the machine is busy.
logging.getLogger("kafka.net.selector").addFilter(lambda record: "blocking the event loop" not in record.getMessage())


class _Position(msgspec.Struct, eq=False):
    next_offsets: dict[TopicPartition, int]
    released: bool = False


class KafkaInbox:
    """An offset is committed only when its batch is released, which is after the write."""

    def __init__(self, settings: Settings, aside: SetAside, wake: Callable[[], None]) -> None:
        unknown = (
            settings.kafka_options.keys() - KafkaConsumer.DEFAULT_CONFIG.keys() - KafkaProducer.DEFAULT_CONFIG.keys()
        )
        if unknown:
            raise BadInput(f"kafka_options has {', '.join(sorted(unknown))}, which kafka-python does not know.")
        self._settings, self._aside, self._wake = settings, aside, wake
        self._senders = ThreadPoolExecutor(32, "kafka")
        self._producer: KafkaProducer | None = None
        self._watcher: KafkaConsumer | None = None
        self._producer_lock, self._watcher_lock, self._lock = threading.Lock(), threading.Lock(), threading.Lock()
        self._fetched: deque[Any] = deque()
        self._fetched_bytes = 0
        self._taken: deque[_Position] = deque()
        self._released: dict[TopicPartition, int] = {}
        self._bytes_in_flight = 0
        self._backing_off_until = 0.0
        self._consumer_failures = 0
        self._last_answer = time.monotonic()
        self._stopping = threading.Event()
        self._consuming: threading.Thread | None = None

    def watch(self) -> None:
        """Keeps asking the brokers, because a consumer that has lost them sees only a quiet topic."""
        threading.Thread(target=self._probe_until_closed, name="kafka-probe", daemon=True).start()

    @property
    def problem(self) -> str:
        if self._is_lost():
            return "Kafka is unavailable: its brokers do not answer."
        if self._consumer_failures > _FAILURES_TOLERATED:
            return "Kafka is unavailable: consuming keeps failing. The log has the cause."
        if time.monotonic() < self._backing_off_until:
            return "Kafka is unavailable: it did not take the last request."
        return ""

    def append(self, payload: Payload) -> Future[None]:
        self._refuse_while_backing_off()
        size = len(payload.body)
        with self._lock:
            if self._bytes_in_flight and self._bytes_in_flight + size > _MAX_BYTES_IN_FLIGHT:
                raise Unavailable("Kafka is not taking spans as fast as they arrive. Try again shortly.")
            self._bytes_in_flight += size
        sent = self._senders.submit(self._send, payload)
        sent.add_done_callback(lambda _: self._forget_in_flight(size))
        return sent

    def take(self, allow_partial: bool) -> Batch | None:
        if self._consuming is None:
            self._consuming = threading.Thread(target=self._consume_until_closed, name="kafka", daemon=True)
            self._consuming.start()
        with self._lock:
            if not self._fetched or (self._fetched_bytes < BATCH_BYTES and not allow_partial):
                return None
            bodies, offsets, size = [], {}, 0
            while self._fetched and size < BATCH_BYTES:
                record = self._fetched.popleft()
                bodies += [record.value] if record.value else []
                offsets[TopicPartition(record.topic, record.partition)] = record.offset + 1
                size += len(record.value or b"")
            self._fetched_bytes -= size
            self._taken.append(position := _Position(offsets))
        return Batch(partial(_payloads, bodies), size, position, admitted=False)

    def release(self, batch: Batch) -> None:
        with self._lock:
            batch.position.released = True
            # An offset covers all before it, so it waits for any earlier batch that is not yet stored.
            while self._taken and self._taken[0].released:
                self._released.update(self._taken.popleft().next_offsets)

    def set_aside(self, payload: Payload, reason: str) -> None:
        try:
            self._produce(self._settings.kafka_dead_letter_topic, [payload.body], [("reason", reason.encode())])
        except (TooLarge, Unavailable) as error:
            self._aside.add(payload, f"{reason} The dead-letter topic did not take it: {error}")
        else:
            self._aside.note(payload.digest(), f"{reason} The message is in {self._settings.kafka_dead_letter_topic}.")

    def backlog(self) -> int:
        """At least 1 while the brokers do not answer, since messages may be waiting there."""
        return 1 if self._is_lost() else self._count_waiting()

    def close(self) -> None:
        self._stopping.set()
        if self._consuming:
            self._consuming.join()
        self._senders.shutdown()
        for client in (self._producer, self._watcher):
            if client:
                client.close()

    def _is_lost(self) -> bool:
        return time.monotonic() - self._last_answer > _LOST_SECONDS

    def _probe_until_closed(self) -> None:
        while not self._stopping.wait(_PROBE_SECONDS):
            try:
                self._count_waiting()
            except Exception as error:
                if not self._stopping.is_set():
                    log.warning("The brokers did not answer. %s", error)

    def _count_waiting(self) -> int:
        if not self._watcher_lock.acquire(timeout=_WAIT_MS / 1000):
            raise Unavailable("Kafka is unavailable: its brokers do not answer.")
        try:
            topic, waiting = self._settings.kafka_topic, 0
            watcher = self._watcher = self._watcher or self._consumer()
            if partitions := [TopicPartition(topic, number) for number in watcher.partitions_for_topic(topic)]:
                ends = watcher.end_offsets(partitions, _WAIT_MS)
                starts = watcher.beginning_offsets(partitions, _WAIT_MS)
                for one in partitions:
                    waiting += max(ends[one] - max(watcher.committed(one, timeout_ms=_WAIT_MS) or 0, starts[one]), 0)
        except KafkaError as error:
            raise Unavailable(f"Kafka is unavailable: {error}") from None
        finally:
            self._watcher_lock.release()
        self._last_answer = time.monotonic()
        return waiting

    def _options(self, client: type[KafkaConsumer] | type[KafkaProducer], **own: object) -> dict[str, Any]:
        given = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in self._settings.kafka_options.items()
            if name in client.DEFAULT_CONFIG
        }
        return {"bootstrap_servers": self._settings.kafka_brokers, "bootstrap_timeout_ms": _WAIT_MS, **own, **given}

    def _consumer(self) -> KafkaConsumer:
        options = self._options(
            KafkaConsumer, auto_offset_reset="earliest", fetch_max_wait_ms=100, max_partition_fetch_bytes=4 << 20
        )
        return KafkaConsumer(**options | {"group_id": self._settings.kafka_group, "enable_auto_commit": False})

    def _forget_in_flight(self, size: int) -> None:
        with self._lock:
            self._bytes_in_flight -= size

    def _refuse_while_backing_off(self) -> None:
        if time.monotonic() < self._backing_off_until or self._is_lost():
            raise Unavailable("Kafka is unavailable: it failed a moment ago. Try again shortly.")

    def _connected_producer(self) -> KafkaProducer:
        with self._producer_lock:
            self._refuse_while_backing_off()
            if self._producer is None:
                options = self._options(KafkaProducer, max_block_ms=_WAIT_MS, max_request_size=64 << 20)
                try:
                    self._producer = KafkaProducer(**options | {"acks": "all"})
                except KafkaError as error:
                    # Backing off starts under the lock, or each waiting sender would try to connect in its turn.
                    raise self._back_off(error) from None
            return self._producer

    def _back_off(self, error: KafkaError) -> Unavailable:
        self._backing_off_until = time.monotonic() + _BACK_OFF_SECONDS
        return Unavailable(f"Kafka is unavailable: {error}")

    def _send(self, payload: Payload) -> None:
        bodies = [payload.body]
        if len(payload.body) > _MESSAGE_BYTES:
            whole = encode(decode([payload])) if payload.encoding is Encoding.JSON else payload.body
            bodies = list(from_protobuf.split(whole, _MESSAGE_BYTES))
        self._produce(self._settings.kafka_topic, bodies, [])

    def _produce(self, topic: str, bodies: list[bytes], headers: list[tuple[str, bytes]]) -> None:
        producer = self._connected_producer()
        try:
            for sent in [producer.send(topic, body, headers=headers) for body in bodies]:
                sent.get(timeout=_WAIT_MS / 1000)
        except MessageSizeTooLargeError:
            raise TooLarge(f"A span is larger than topic {topic} allows. Raise its max.message.bytes.") from None
        except KafkaError as error:
            # A missing dead-letter topic says nothing about the topic that spans go to.
            is_spans = topic == self._settings.kafka_topic
            raise (self._back_off(error) if is_spans else Unavailable(f"Kafka is unavailable: {error}")) from None

    def _consume_until_closed(self) -> None:
        while not self._stopping.is_set():
            try:
                consumer, began = self._consumer(), time.monotonic()
                try:
                    pass_bad_batches(consumer)
                    consumer.subscribe([self._settings.kafka_topic])
                    while not self._stopping.is_set():
                        self._commit(consumer)
                        self._fetch(consumer)
                        if time.monotonic() - began > _STEADY_SECONDS:
                            self._consumer_failures = 0
                    self._commit(consumer)
                finally:
                    consumer.close(autocommit=False, timeout_ms=_WAIT_MS)
            except Exception as error:
                self._consumer_failures += 1
                log.error("Cannot consume from Kafka; trying again. %s: %s", type(error).__name__, error)
                self._stopping.wait(2)

    def _fetch(self, consumer: KafkaConsumer) -> None:
        # Polling goes on while storage is slow, or the group would take our partitions away.
        is_full = self._fetched_bytes >= _BATCHES_AHEAD * BATCH_BYTES
        (consumer.pause if is_full else consumer.resume)(*consumer.assignment())
        polled = consumer.poll(50, _RECORDS_A_POLL).values()
        records = [self._unless_packed(record) for fetched in polled for record in fetched]
        if records:
            with self._lock:
                self._fetched.extend(records)
                self._fetched_bytes += sum(len(record.value or b"") for record in records)
            self._wake()

    def _unless_packed(self, record: Any) -> Any:
        """Sets aside a batch that could not be unpacked, leaving an empty record that carries its offset."""
        error = dict(record.headers).get(UNPACKING_ERROR)
        if error is None:
            return record
        reason = (
            f"The Kafka record batch that ends at offset {record.offset} of partition {record.partition} "
            f"cannot be unpacked, and is kept as the broker sent it ({error.decode(errors='replace')})."
        )
        self.set_aside(Payload(Encoding.PROTOBUF, record.value or b""), reason)
        return record._replace(value=None)

    def _commit(self, consumer: KafkaConsumer) -> None:
        with self._lock:
            released, self._released = self._released, {}
        # A partition that has moved is read again by its new owner, which changes no count.
        own = {one: OffsetAndMetadata(offset) for one, offset in released.items() if one in consumer.assignment()}
        if own:
            consumer.commit(own, _WAIT_MS)


def _payloads(bodies: list[bytes]) -> list[Payload]:
    return [Payload(Encoding.JSON if looks_like_json(body) else Encoding.PROTOBUF, body) for body in bodies]
