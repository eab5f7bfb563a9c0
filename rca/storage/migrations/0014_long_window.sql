-- A turn mostly repeats the one before it, which lies further back the more runs go on side by side.
-- Blocks and the compressor's window are therefore 16 MB. Only wide parts heed the size of a block.
-- Stored parts stay as they are until they are merged.
ALTER TABLE spans$local MODIFY COLUMN attributes String CODEC(ZSTD(1, 24));
ALTER TABLE spans$local MODIFY SETTING max_compress_block_size = 16777216, min_bytes_for_wide_part = 16777216;
