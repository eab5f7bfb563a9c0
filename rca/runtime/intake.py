"""Which inbox a process writes to, and which sources its worker drains."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack

from rca.ingest.otlp.payload import Payload
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.protocol import Source
from rca.ingest.sources.set_aside import SetAside
from rca.runtime.stores import Stores
from rca.settings import MEGABYTE, Settings
from rca.storage.checkpoints import count_checkpoints, set_checkpoint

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
        # The inbox is opened even with Kafka, because it may hold spans from before Kafka was set up.
        self.inbox = Inbox(
            settings.data / "inbox",
            aside,
            settings.max_inbox_mb * MEGABYTE,
            settings.min_free_disk_mb * MEGABYTE,
            on_append=wake,
            on_holding=self._publish_holding,
        )
        self.append: Callable[[Payload], Future[None]] = self.inbox.append
        self._watched: list[Source] = [self.inbox]
        if settings.kafka_brokers:
            from rca.ingest.sources.kafka import KafkaInbox

            kafka = KafkaInbox(settings, aside, wake)
            self.append = kafka.append
            self._watched.append(kafka)
        if settings.otel_table:
            from rca.ingest.sources.collector_table import OtelTable

            self._watched.append(OtelTable(stores.engine, stores.state, settings.otel_table, aside, leading))
        for source in self._watched:
            closing.callback(source.close)
        # Only the process that holds a local inbox can drain it, whatever its roles.
        self.sources = self._watched if "worker" in settings.roles else self._watched[:1]

    def backlog(self) -> int:
        waiting = sum(source.backlog() for source in self._watched)
        return waiting or (count_checkpoints(self._state, _HOLDING) if self._shared else 0)

    def _publish_holding(self, holding: bool) -> None:
        """Other processes cannot see this inbox, so they learn from the state database whether it is empty."""
        if self._shared:
            with self._state.begin() as connection:
                set_checkpoint(connection, self._checkpoint, "holding" if holding else None)
