-- The engine keeps this in step with the rows, through inserts, merges and deletions, so it always tells what changed.
ALTER TABLE call_rows$local MODIFY SETTING deduplicate_merge_projection_mode = 'rebuild';
ALTER TABLE call_rows$local ADD PROJECTION IF NOT EXISTS hours (
    SELECT toStartOfHour(time), service, environment, deleted, count(), sum(version), max(time)
    GROUP BY toStartOfHour(time), service, environment, deleted
);
ALTER TABLE call_rows$local MATERIALIZE PROJECTION hours SETTINGS mutations_sync = 2, max_execution_time = 0;

-- The builds that are complete. A build holds the roll-ups of a day or a week, and is a partition of each below.
CREATE TABLE IF NOT EXISTS rollup_builds$local (build String) ENGINE = MergeTree ORDER BY build SETTINGS $durable;

CREATE TABLE IF NOT EXISTS rollup_tools$local (
    build LowCardinality(String),
    time DateTime64(9, 'UTC'),
    service LowCardinality(String),
    environment LowCardinality(String),
    tool LowCardinality(String),
    dimensions LowCardinality(String),
    experiment LowCardinality(String),
    variant LowCardinality(String),
    outcome LowCardinality(String),
    failed Bool,
    weight UInt32
) ENGINE = MergeTree
PARTITION BY build
ORDER BY tool
SETTINGS $durable;

-- A reader wants a few users from every build, so the granules and the compressed blocks are small.
CREATE TABLE IF NOT EXISTS rollup_users$local (
    build LowCardinality(String),
    time DateTime64(9, 'UTC'),
    service LowCardinality(String),
    environment LowCardinality(String),
    tool LowCardinality(String),
    dimensions LowCardinality(String),
    experiment LowCardinality(String),
    variant LowCardinality(String),
    outcome LowCardinality(String),
    failed Bool,
    user_id String,
    weight UInt32
) ENGINE = MergeTree
PARTITION BY build
ORDER BY user_id
SETTINGS $durable, index_granularity = 256, min_compress_block_size = 4096;

CREATE TABLE IF NOT EXISTS rollup_failures$local (
    build LowCardinality(String),
    time DateTime64(9, 'UTC'),
    service LowCardinality(String),
    environment LowCardinality(String),
    tool LowCardinality(String),
    dimensions LowCardinality(String),
    experiment LowCardinality(String),
    variant LowCardinality(String),
    outcome LowCardinality(String),
    failed Bool,
    user_id String,
    time_ns Int64,
    trace_id String,
    call_key String,
    session_id String,
    duration_ms Nullable(Float64),
    layer LowCardinality(String),
    fault_type LowCardinality(String),
    basis LowCardinality(String),
    rule LowCardinality(String),
    gap LowCardinality(String),
    upstream_host LowCardinality(String),
    upstream_status Int32,
    error_type LowCardinality(String),
    error_template LowCardinality(String),
    error_message String CODEC(ZSTD(1)),
    evidence String CODEC(ZSTD(1)),
    recovered_by String,
    task_success Nullable(Bool),
    input_token_share Float64,
    output_token_share Float64,
    cost_share Nullable(Float64),
    weight UInt32
) ENGINE = MergeTree
PARTITION BY build
ORDER BY time
SETTINGS $durable;
