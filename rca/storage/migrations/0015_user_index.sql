-- One user's calls are few and scattered, so this spares nearly all of a pass over the range.
ALTER TABLE call_rows$local ADD INDEX IF NOT EXISTS user user_id TYPE bloom_filter(0.01);
ALTER TABLE call_rows$local MATERIALIZE INDEX user SETTINGS mutations_sync = 2, max_execution_time = 0;
