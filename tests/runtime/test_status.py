from rca.model.rows import TraceRow
from rca.runtime import status
from rca.runtime.status import StoredCounts


def test_only_a_large_store_is_too_slow_to_count_for_a_page(engine, store_rows):
    counts, seen = StoredCounts(engine), []
    for writes, spans in enumerate((5, status._MANY_SPANS)):
        store_rows([TraceRow(f"{writes:032x}", 10**18, span_count=spans, call_count=1)])
        assert counts.read(settled=True, writes=writes) == counts.last
        seen.append((counts.last[1], counts.are_many))
    assert seen == [(1, False), (2, True)]
