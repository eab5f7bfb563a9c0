import re

import pyarrow as pa
import pytest

from rca.ingest.sources.collector_table import OtelTable
from rca.ingest.sources.set_aside import SetAside
from rca.storage.engine import OverLimit


class SmallEngine:
    """A stand-in with memory for 3,000 rows."""

    def rows(self, sql, params=None):
        return [(1, 20_000)] if params else [("2026-01-01", 20_000)]

    def arrow(self, sql, params=None):
        limit = int(re.search(r"LIMIT (\d+)", sql)[1])
        if limit > 3000:
            raise OverLimit("memory")
        return pa.table({"minute": [1] * limit, "span_hash": range(limit)})


def test_fewer_rows_are_read_after_a_query_passes_its_limit(state, tmp_path):
    table = OtelTable(SmallEngine(), state, "otel.traces", SetAside(tmp_path / "aside"), lambda: True)
    for _ in range(2):
        with pytest.raises(OverLimit):
            table.take(allow_partial=True)
    assert table.take(allow_partial=True).position.num_rows == 2500
