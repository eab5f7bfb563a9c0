"""Builds the roll-ups of periods that have none or have changed, and drops the builds that are no longer right."""

import threading
import time
from collections.abc import Sequence

from rca.model.time import DAY_NS, start_of_day
from rca.storage.deletion import Shard
from rca.storage.engine import Engine
from rca.storage.rollups.builds import Period, complete_builds, outdated, rolled_up, stored_periods
from rca.storage.rollups.tables import BY_TOOL, BY_USER, FAILURES, ROLLUPS
from rca.storage.selection import Selection
from rca.storage.sql import sql

FEWEST_ROWS = 10_000
"""A day or a week with fewer is read as quickly as it is."""

# Large blocks make few parts, in each of which a reader must look for its users.
_UNHURRIED = (
    "max_execution_time = 0, max_bytes_before_external_group_by = 200000000, min_insert_block_size_rows = 4000000"
)


class RollupBuilder:
    def __init__(self, engine: Engine, shards: Sequence[Shard], fewest_rows: int = FEWEST_ROWS) -> None:
        self._engine, self._shards, self._fewest_rows = engine, shards, fewest_rows
        self._last_seen: set[Period] = set()
        self._outdated: set[str] = set()
        self._building = threading.Lock()

    def catch_up(self, seconds: float) -> None:
        """Builds the past days and weeks that have not changed since the last call, until `seconds` have passed."""
        deadline, today = time.monotonic() + seconds, time.time_ns() // DAY_NS
        stored, periods = self._stored(), stored_periods(self._engine)
        # A reader may have chosen a build just before its days changed, so it stays until the next call.
        self._drop(outdated(stored & self._outdated, periods))
        wanted = (periods & self._last_seen) - set(map(Period.read_by, complete_builds(self._engine)))
        self._last_seen, self._outdated = periods, outdated(stored, periods)
        for period in sorted(wanted, key=lambda period: (period.length, -period.first_day)):
            if period.days.stop <= today and period.rows >= self._fewest_rows and time.monotonic() < deadline:
                with self._building:
                    self._build(period)

    def drop_outdated(self) -> None:
        """After a deletion, these are the builds that hold something of the deleted calls."""
        # They are listed before the days are looked at, or one that another process has just begun would seem outdated.
        with self._building:
            self._drop(outdated(self._stored(), stored_periods(self._engine)))

    def _build(self, period: Period) -> None:
        build, start, complete = period.new_build(), start_of_day(period.first_day), False
        # A week is added up from its days.
        calls = rolled_up(self._engine, Selection(start, start_of_day(period.days.stop)))
        rows = {
            rollup: calls.select(
                "$start, sum(weight), $build", by=rollup.columns, view="counts", start=start, build=build
            )
            for rollup in (BY_TOOL, BY_USER)
        }
        rows[FAILURES] = calls.only("failed").select(*FAILURES.columns, "1, $build", build=build)
        # The embedded engine shares its cores with ingest.
        settings = _UNHURRIED + (", max_threads = 1" if self._engine.embedded else "")
        try:
            for rollup, query in rows.items():
                columns = ", ".join(dict.fromkeys([*rollup.columns, "time", "weight", "build"]))
                insert = f"INSERT INTO {rollup.table} ({columns}) SETTINGS {settings} $rows"
                self._engine.command(*sql(insert, rows=query))
            if complete := period in stored_periods(self._engine):
                self._engine.command(*sql("INSERT INTO rollup_builds SELECT $build", build=build))
        finally:
            if not complete:
                self._drop({build})

    def _stored(self) -> set[str]:
        """The builds of which anything is stored, complete or not."""
        stored = set(complete_builds(self._engine))
        for shard in self._shards:
            parts = "SELECT DISTINCT partition FROM system.parts WHERE active AND database = currentDatabase()"
            tables = [rollup.table + shard.suffix for rollup in ROLLUPS]
            stored.update(build for (build,) in shard.engine.rows(*sql(f"{parts} AND table IN $tables", tables=tables)))
        return stored

    def _drop(self, builds: set[str]) -> None:
        if not builds:
            return
        # No build may count as complete once a part of it is gone.
        for shard in self._shards:
            unlist = (
                f"ALTER TABLE rollup_builds{shard.suffix} DELETE WHERE build IN $builds SETTINGS mutations_sync = 2"
            )
            shard.engine.command(*sql(unlist, builds=sorted(builds)))
        drops = ", ".join(f"DROP PARTITION '{build}'" for build in builds)
        for shard in self._shards:
            for rollup in ROLLUPS:
                shard.engine.command(f"ALTER TABLE {rollup.table}{shard.suffix} {drops}")
