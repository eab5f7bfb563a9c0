-- The version with which a row was first stored. Rows that replace it keep it.
ALTER TABLE call_rows$local ADD COLUMN IF NOT EXISTS first_version Int64 CODEC(Delta, LZ4);

ALTER TABLE trace_rows$local
    ADD COLUMN IF NOT EXISTS first_version Int64 CODEC(Delta, LZ4),
    ADD COLUMN IF NOT EXISTS query String CODEC(ZSTD(1));

ALTER TABLE decision_rows$local ADD COLUMN IF NOT EXISTS first_version Int64 CODEC(Delta, LZ4);
