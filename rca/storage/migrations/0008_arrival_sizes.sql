-- About how much memory a batch's spans of the trace take when they are read. It is 0 where it was never measured.
ALTER TABLE arrivals$local ADD COLUMN IF NOT EXISTS size UInt64 CODEC(T64, LZ4);

ALTER TABLE note_arrivals MODIFY QUERY
SELECT cityHash64(trace_id) AS trace_hash, arrival, sum(
    300 + length(name) + length(status_message) + length(attributes) + length(prompt_attributes) + length(resource)
    + length(events) + length(links) + length(cut)
) AS size FROM spans$local GROUP BY trace_hash, arrival;
