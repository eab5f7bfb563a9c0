ALTER TABLE call_rows$local ADD COLUMN IF NOT EXISTS repeat_of String;

ALTER TABLE trace_rows$local
    ADD COLUMN IF NOT EXISTS model_error LowCardinality(String),
    ADD COLUMN IF NOT EXISTS model_error_message String CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS dimensions LowCardinality(String);
