-- A replaced part holds the rows that were deleted from it, so it goes as soon as no query reads it.
-- It was kept as a spare in case of a power cut, so the part that replaces it is now synced to disk instead.
ALTER TABLE spans$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
ALTER TABLE arrivals$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
ALTER TABLE call_rows$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
ALTER TABLE trace_rows$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
ALTER TABLE decision_rows$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
ALTER TABLE definition_rows$local MODIFY SETTING old_parts_lifetime = 0, min_rows_to_fsync_after_merge = 1;
