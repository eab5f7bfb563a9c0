-- What the Prometheus counters have seen of each minute. Rows are changes, which add up. Minute -1 holds the totals.
CREATE TABLE IF NOT EXISTS counted_calls$local (
    minute Int64 CODEC(Delta, ZSTD(1)),
    service LowCardinality(String),
    environment LowCardinality(String),
    tool LowCardinality(String),
    outcome LowCardinality(String),
    layer LowCardinality(String),
    fault_type LowCardinality(String),
    bucket Int64 CODEC(ZSTD(1)),
    calls Int64 CODEC(ZSTD(1)),
    microseconds Int64 CODEC(ZSTD(1)),
    revised Int64 CODEC(ZSTD(1))
) ENGINE = SummingMergeTree
ORDER BY (minute, service, environment, tool, outcome, layer, fault_type, bucket)
SETTINGS $durable;
