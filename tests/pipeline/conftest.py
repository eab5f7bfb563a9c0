import threading
import time

import msgspec
import pytest

from rca.contracts.book import ContractBook
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources.inbox import Inbox
from rca.ingest.sources.set_aside import SetAside
from rca.model.rows import CallRow, TraceRow
from rca.pipeline import deriving, recomputing
from rca.pipeline.batching import Batching
from rca.pipeline.deriving import DerivingOptions
from rca.pipeline.leases import Leases
from rca.pipeline.processes import Processes
from rca.pipeline.worker import Worker
from rca.pipeline.writing import RowWriter
from rca.storage import deletion
from rca.storage.state import dirty
from rca.verdicts.judge import Judge


class Pipeline:
    def __init__(self, engine, state, folder):
        self.engine, self.state = engine, state
        self.aside = SetAside(folder / "aside")
        self.inbox = Inbox(folder / "inbox", self.aside, 1 << 30)
        self.options = DerivingOptions(ContractBook(), (), 1000)
        leases = Leases(state, "only", lambda: 0.0)
        leases.renew()
        shards = [deletion.Shard(engine)]
        self.judge = Judge(engine, folder / "rules")
        self.writer = RowWriter(engine, state, self.judge, leases, self.aside, shards, lambda: self.options)
        self.worker = Worker([self.inbox], self.writer, Processes(0), threading.Event())
        self.worker.batching = Batching(0, trickle_seconds=0)

    def send(self, spans):
        self.inbox.append(Payload(Encoding.PROTOBUF, encode(spans))).result()

    def drain(self, *requests):
        for spans in requests:
            self.send(spans)
        deadline = time.monotonic() + 30
        while self.inbox.backlog() + dirty.count_dirty(self.state):
            assert time.monotonic() < deadline
            dirty.end_waits(self.state)
            self.run_round()

    def run_round(self):
        for part in (self.worker, *self.worker.recomputers):
            part.run_round()

    def calls(self):
        return self.engine.records("SELECT * FROM calls ORDER BY trace_id, position", None, CallRow)

    def traces(self):
        return self.engine.records("SELECT * FROM traces ORDER BY trace_id", None, TraceRow)

    def rows(self):
        """Without the number that tells apart calls with one key, which is given in order of arrival."""
        return self.traces() + [
            msgspec.structs.replace(call, call_key=call.call_key[:16], recovered_by=call.recovered_by[:16])
            for call in self.calls()
        ]

    def counts(self):
        return self.engine.rows("SELECT sum(span_count), sum(call_count), (SELECT count() FROM calls) FROM traces")[0]


@pytest.fixture
def pipeline(engine, state, tmp_path):
    return Pipeline(engine, state, tmp_path)


@pytest.fixture
def recomputed(monkeypatch):
    """The id of each trace that is assembled from its stored spans, as often as it is."""
    trace_ids = []

    def noting(stored, options):
        trace_ids.extend(set(stored["trace_id"].to_pylist()))
        return deriving.derive_stored(stored, options)

    monkeypatch.setattr(recomputing, "derive_stored", noting)
    return trace_ids
