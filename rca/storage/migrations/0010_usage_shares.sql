ALTER TABLE call_rows$local
    ADD COLUMN IF NOT EXISTS input_token_share Float64 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS output_token_share Float64 CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS cost_share Nullable(Float64) CODEC(ZSTD(1));
