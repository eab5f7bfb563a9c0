"""Deletes data for good, from every place that holds it: one user's, or all that is past retention.

Each step can be repeated, and what leads to the rest goes last, so a second try finishes what a first one began.
"""

import sys
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from rca.assembly.dialects.identity import METADATA, as_dimension, our_name, read_metadata
from rca.ingest.mentions import Mentions
from rca.masking import stored_user_id
from rca.model.errors import Unavailable
from rca.model.spans import Span
from rca.model.taxonomy import USER
from rca.model.time import nanoseconds
from rca.pipeline.worker import Worker
from rca.remediation import erasure
from rca.remediation.database import Database
from rca.remediation.findings.detection import DetectorRunner
from rca.runtime.intake import Intake
from rca.runtime.stores import Stores
from rca.storage import deletion
from rca.storage.rollups.building import RollupBuilder
from rca.storage.sessions import linked_traces
from rca.storage.state import dirty, feedback
from rca.storage.state.checkpoints import LAST_DELETION, set_checkpoint
from rca.storage.state.database import drop_old_pages, rewrite_tables
from rca.storage.traces import find_arrivals, load_spans
from rca.training.production.reviews import ReviewQueue

_OWN_INPUT_SECONDS = 60
_OTHER_INPUT_SECONDS = 5


@dataclass
class Eraser:
    stores: Stores
    database: Database
    intake: Intake
    worker: Worker
    detection: DetectorRunner
    rollups: RollupBuilder
    inbox: Path
    set_aside: Path
    scratch: Path
    caches: Sequence[Callable[[], None]]
    """Each empties something that is kept in memory."""
    _removing: threading.Lock = field(default_factory=threading.Lock)
    """Removing the record of a deletion would fail another deletion that is still waiting for it."""

    def erase_user(self, user_id: str) -> int:
        """Returns how many traces were erased."""
        engine, state, began = self.stores.engine, self.stores.state, time.time()
        user_ids = {user_id, stored_user_id(user_id)}
        self._wait_for_accepted_input()
        with self._removing, self.worker.writing:
            # A log record whose span never came is in no row that names its user.
            logged = (one for one, key in deletion.log_records_naming(engine, user_ids) if our_name(key, ()) == USER)
            trace_ids = list({*deletion.traces_of_user(engine, user_ids), *self._uncomputed_traces(user_ids), *logged})
            mentions = Mentions(user_ids, trace_ids)
            for folder, before in ((self.set_aside, time.time()), (self.scratch, began)):
                _delete_files(folder, before, mentions.found_in)
            ReviewQueue(state).forget(trace_ids)
            with state.begin() as connection:
                feedback.delete_notes(connection, trace_ids)
            # Another person's call can hold a result that one of these traces recorded, as when this user approved it.
            linked = linked_traces(engine, trace_ids)
            self._recompute(linked)
            deletion.delete_traces(self.stores.shards, trace_ids)
            deletion.delete_calls(self.stores.shards, linked)
            # The first request covers a crash, but another worker may have answered it already.
            self._recompute(linked)
            self.worker.writes += 1
        # Findings come after the traces, or a detector could quote the user in them again.
        with self.detection.paused():
            for each in user_ids:
                erasure.mask_user(self.database, each)
            for forget in self.caches:
                forget()
        _clear_function_caches()
        self._remove_remains()
        rewrite_tables(state)
        return len(trace_ids)

    def expire(self, cutoff: datetime) -> None:
        with self._removing:
            deletion.delete_expired(self.stores.shards, nanoseconds(cutoff))
        with self.stores.state.begin() as connection:
            feedback.delete_notes_before(connection, cutoff)
        ReviewQueue(self.stores.state).expire(cutoff)
        self.worker.writes += 1
        _delete_files(self.set_aside, cutoff.timestamp())
        self._remove_remains()

    def _recompute(self, trace_ids: list[str]) -> None:
        with self.stores.state.begin() as connection:
            dirty.mark_dirty(connection, trace_ids)

    def _wait_for_accepted_input(self) -> None:
        """Whose a span is shows only once its trace is computed, so input is stored first and then erased."""
        segments = list(self.inbox.glob("*.segment"))
        self.worker.hurry()
        stored = _wait(lambda: not any(path.exists() for path in segments), _OWN_INPUT_SECONDS)
        # Kafka and other processes' inboxes say only how much waits, which under steady traffic is never nothing.
        _wait(lambda: not self.intake.backlog(), _OTHER_INPUT_SECONDS)
        waiting = deletion.waiting_traces(self.stores.state)

        def computed() -> bool:
            dirty.end_waits(self.stores.state)
            waiting.intersection_update(deletion.waiting_traces(self.stores.state))
            return not waiting

        if not (stored and _wait(computed, _OWN_INPUT_SECONDS)):
            raise Unavailable("Nothing was erased, because accepted spans are still waiting to be stored. Try again.")

    def _uncomputed_traces(self, user_ids: set[str]) -> list[str]:
        """A trace that was set aside has no row that names its user, so its spans are searched."""
        noted = self._still_stored({path.stem for path in self.set_aside.glob("*.reason")})
        return [
            trace_id
            for trace_id in noted
            if any(user_ids & _users_named(span) for span in load_spans(self.stores.engine, trace_id))
        ]

    def _still_stored(self, trace_ids: set[str]) -> set[str]:
        return set(find_arrivals(self.stores.engine, trace_ids)["trace_id"].to_pylist()) if trace_ids else set()

    def _remove_remains(self) -> None:
        with self.detection.paused():
            erasure.drop_quotes(self.database, self._still_stored)
        with self.stores.state.begin() as connection:
            set_checkpoint(connection, LAST_DELETION, uuid.uuid4().hex)
        # A round writes definitions before their calls, so they are listed between rounds.
        with self.worker.writing:
            offers = deletion.defined_offers(self.stores.engine)
        with self._removing:
            deletion.delete_unused_definitions(self.stores.engine, self.stores.shards, offers)
            self.rollups.drop_outdated()
            deletion.remove_remains(self.stores.shards)
        drop_old_pages(self.stores.state)


def _users_named(span: Span) -> set[str]:
    values = span.resource | span.attributes
    named = {as_dimension(value) for key, value in values.items() if our_name(key, ()) == USER}
    return named | {read_metadata(values.get(name), ()).get(USER, "") for name in METADATA}


def _wait(is_done: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (done := is_done()) and time.monotonic() < deadline:
        time.sleep(0.1)
    return done


def _delete_files(folder: Path, before: float, holding: Callable[[bytes], bool] | None = None) -> None:
    """Files with the same stem, which are a piece of input and the reason for setting it aside, go together."""
    paths, stems = [path for path in folder.iterdir() if path.is_file()], set()
    for path in paths:
        # A scratch file goes by itself when its work is done.
        with suppress(FileNotFoundError):
            if path.stat().st_mtime <= before and (holding is None or holding(path.name.encode() + path.read_bytes())):
                stems.add(path.stem)
    for path in paths:
        if path.stem in stems:
            path.unlink(missing_ok=True)


def _clear_function_caches() -> None:
    """Many of our functions remember the texts that they were last given."""
    for name, module in list(sys.modules.items()):
        if name.startswith("rca."):
            for value in list(vars(module).values()):
                if hasattr(type(value), "cache_clear") and value.cache_info().maxsize:
                    value.cache_clear()
