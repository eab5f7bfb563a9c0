"""Who owns each bucket of trace ids, and who runs the jobs that must run once."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from rca.storage.state.database import insert_into, metadata
from rca.storage.state.dirty import BUCKETS

log = logging.getLogger(__name__)

LEASE_SECONDS = 15.0
_RENEW_SECONDS = 2.0
_LEADER, _MEMBER = "leader", "member:"

leases = sa.Table(
    "leases",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("owner", sa.Text),
    sa.Column("expires", sa.Double),
)


class Leases:
    """Shares the buckets evenly between the live processes. A process that runs alone holds them all and leads."""

    def __init__(self, state: sa.Engine, owner: str, clock: Callable[[], float] = time.time) -> None:
        self._state, self._owner, self._clock = state, owner, clock
        self._held: frozenset[str] = frozenset()
        self._valid_until = 0.0
        self._in_use = threading.Lock()
        self._surplus = False
        self.losses = 0
        """Rises whenever something that we held may have had another owner."""
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="leases", daemon=True)

    def start(self) -> None:
        self.renew()
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self._stopping.set()
            self._thread.join()
            with self._state.begin() as connection:
                connection.execute(leases.delete().where(leases.c.owner == self._owner))

    def held(self) -> frozenset[str]:
        return self._held if self._clock() < self._valid_until else frozenset()

    def buckets(self) -> frozenset[str]:
        return self.held() & frozenset(BUCKETS)

    def leading(self) -> bool:
        return _LEADER in self.held()

    @contextmanager
    def using_buckets(self) -> Iterator[frozenset[str]]:
        """Yields our buckets, none of which is handed to another process until the block ends."""
        if self._surplus:
            self.renew()
        with self._in_use:
            yield self.buckets()

    def renew(self) -> None:
        may_give = self._in_use.acquire(blocking=False)
        try:
            now = self._clock()
            with self._state.begin() as connection:
                held = self._share_out(connection, now, may_give)
            self.losses += not (held & self.held()) >= self._held
            self._held, self._valid_until = held, now + LEASE_SECONDS - _RENEW_SECONDS
        finally:
            if may_give:
                self._in_use.release()

    def _share_out(self, connection: sa.Connection, now: float, may_give: bool) -> frozenset[str]:
        mine, expires = leases.c.owner == self._owner, now + LEASE_SECONDS
        if connection.dialect.name == "postgresql":
            # Two members that claim rows in different orders would deadlock.
            connection.exec_driver_sql("LOCK TABLE leases IN EXCLUSIVE MODE")
        connection.execute(leases.update().where(mine).values(expires=expires))
        connection.execute(leases.delete().where(leases.c.expires < now))
        owners = {row.name: row.owner for row in connection.execute(sa.select(leases))}
        members = {name for name in owners if name.startswith(_MEMBER)} | {_MEMBER + self._owner}
        share = math.ceil(len(BUCKETS) / len(members))
        own = [bucket for bucket in BUCKETS if owners.get(bucket) == self._owner]
        self._surplus = len(own) > share and not may_give
        if len(own) > share and may_give:
            connection.execute(leases.delete().where(leases.c.name.in_(own[share:])))
        free = [bucket for bucket in BUCKETS if bucket not in owners][: max(share - len(own), 0)]
        wanted = [name for name in (_MEMBER + self._owner, _LEADER, *free) if name not in owners]
        if wanted:
            rows = [{"name": name, "owner": self._owner, "expires": expires} for name in wanted]
            connection.execute(insert_into(connection, leases).on_conflict_do_nothing(), rows)
        return frozenset(connection.scalars(sa.select(leases.c.name).where(mine)))

    def _keep(self) -> None:
        while not self._stopping.wait(_RENEW_SECONDS):
            try:
                self.renew()
            except sa.exc.SQLAlchemyError as error:
                log.warning("Cannot renew leases: %s", error)
