"""Which inbox a process writes to, and which sources its worker drains."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.protocol import Source
from rca.ingest.sources.set_aside import SetAside
from rca.model.errors import Unavailable
from rca.runtime.stores import Stores
from rca.settings import MEGABYTE, Settings
from rca.storage.state.checkpoints import count_checkpoints, set_checkpoint

if TYPE_CHECKING:
    from rca.ingest.sources.kafka import KafkaInbox

_HOLDING = "inbox:"


class Intake:
    def __init__(
        self,
        settings: Settings,
        stores: Stores,
        identity: str,
        aside: SetAside,
        wake: Callable[[], None],
        leading: Callable[[], bool],
        closing: ExitStack,
    ) -> None:
        self._state, self._shared = stores.state, not stores.engine.embedded
        self._checkpoint = _HOLDING + identity
        # The inbox is opened even with Kafka, for spans from before Kafka was set up and for when it is down.
        self.inbox = Inbox(
            settings.data / "inbox",
            aside,
            settings.max_inbox_mb * MEGABYTE,
            settings.min_free_disk_mb * MEGABYTE,
            on_append=wake,
            on_holding=self._publish_holding,
        )
        self._kafka: KafkaInbox | None = None
        self._watched: list[Source] = [self.inbox]
        if settings.kafka_brokers:
            from rca.ingest.sources import kafka

            self._kafka = kafka.KafkaInbox(settings, aside, wake)
            self._kafka.watch()
            self._watched.append(self._kafka)
        if settings.otel_table:
            from rca.ingest.sources.collector_table import OtelTable

            self._watched.append(OtelTable(stores.engine, stores.state, settings.otel_table, aside, leading))
        # The inbox closes last, because Kafka's last failures fall back on it.
        for source in self._watched:
            closing.callback(source.close)
        # Only the process that holds a local inbox can drain it, whatever its roles.
        self.sources = self._watched if "worker" in settings.roles else self._watched[:1]

    @property
    def problems(self) -> dict[str, str]:
        return {"kafka": problem} if self._kafka and (problem := self._kafka.problem) else {}

    def append(self, payload: Payload) -> Future[None]:
        """The future is done once the payload is in Kafka or, if there is none or it is down, in the local inbox."""
        if self._kafka is None:
            return self.inbox.append(payload)
        try:
            sent = self._kafka.append(payload)
        except Unavailable:
            return self.inbox.append(payload)
        durable: Future[None] = Future()
        durable.set_running_or_notify_cancel()

        def fall_back(sent: Future[None]) -> None:
            last = self.inbox.append(payload) if isinstance(sent.exception(), Unavailable) else sent
            last.add_done_callback(partial(_pass_on, durable))

        sent.add_done_callback(fall_back)
        return durable

    def backlog(self) -> int:
        waiting = sum(source.backlog() for source in self._watched)
        return waiting or (count_checkpoints(self._state, _HOLDING) if self._shared else 0)

    def _publish_holding(self, holding: bool) -> None:
        """Other processes cannot see this inbox, so they learn from the state database whether it is empty."""
        if self._shared:
            with self._state.begin() as connection:
                set_checkpoint(connection, self._checkpoint, "holding" if holding else None)


def _pass_on(target: Future[None], done: Future[None]) -> None:
    if error := done.exception():
        target.set_exception(error)
    else:
        target.set_result(None)
