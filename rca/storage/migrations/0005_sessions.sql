ALTER TABLE call_rows$local
    ADD COLUMN IF NOT EXISTS approval LowCardinality(String),
    ADD COLUMN IF NOT EXISTS answered_in String,
    ADD COLUMN IF NOT EXISTS recovered_in String;

-- One row for each trace that may need another trace of its session. Most traces have none.
CREATE TABLE IF NOT EXISTS loose_ends$local (
    session_id String CODEC(LZ4),
    trace_id String CODEC(LZ4),
    time_ns Int64,
    environment LowCardinality(String),
    awaits Bool,
    answers Bool,
    ends String CODEC(ZSTD(1)),
    linked String,
    failures String CODEC(LZ4),
    version Int64 CODEC(Delta, LZ4),
    INDEX trace trace_id TYPE bloom_filter(0.001)
) ENGINE = ReplacingMergeTree(version)
ORDER BY (session_id, trace_id)
SETTINGS $durable, index_granularity = 1024, old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
