-- Every derived row gains the service and the environment. A call's follow from its dimensions.
ALTER TABLE call_rows$local
    ADD COLUMN IF NOT EXISTS service LowCardinality(String) DEFAULT if(
        startsWith(JSONExtractString(dimensions, 'service.name'), 'unknown_service'),
        '', JSONExtractString(dimensions, 'service.name')
    ),
    ADD COLUMN IF NOT EXISTS environment LowCardinality(String)
        DEFAULT JSONExtractString(dimensions, 'deployment.environment.name');

ALTER TABLE trace_rows$local
    ADD COLUMN IF NOT EXISTS service LowCardinality(String),
    ADD COLUMN IF NOT EXISTS environment LowCardinality(String);

ALTER TABLE decision_rows$local ADD COLUMN IF NOT EXISTS environment LowCardinality(String);

-- A stored trace takes them from its first call or, if it has none, from the resource of its first span.
INSERT INTO trace_rows$local
SELECT stored.* REPLACE (found_service AS service, found_environment AS environment, version + 1 AS version)
FROM trace_rows$local AS stored FINAL
JOIN (
    SELECT trace_id, argMin(service, rank) AS found_service, argMin(environment, rank) AS found_environment
    FROM (
        SELECT trace_id, toString(service) AS service, toString(environment) AS environment,
            (0, toInt64(position)) AS rank
        FROM call_rows$local FINAL WHERE deleted = 0
        UNION ALL
        SELECT trace_id,
            replaceRegexpOne(JSONExtractString(resource, 'service.name'), '^unknown_service.*', ''),
            coalesce(
                nullIf(JSONExtractString(resource, 'deployment.environment.name'), ''),
                JSONExtractString(resource, 'deployment.environment')
            ),
            (1, start_ns)
        FROM spans$local
    )
    GROUP BY trace_id
) AS found ON stored.trace_id = found.trace_id
WHERE deleted = 0 AND (found_service != '' OR found_environment != '')
SETTINGS join_algorithm = 'grace_hash', max_bytes_in_join = 100000000,
    max_bytes_before_external_group_by = 100000000, max_execution_time = 0;

INSERT INTO decision_rows$local
SELECT stored.* REPLACE (
    if(service = '' OR startsWith(service, 'unknown_service'), found_service, service) AS service,
    found_environment AS environment,
    version + 1 AS version
)
FROM decision_rows$local AS stored FINAL
LEFT JOIN (
    SELECT trace_id, service AS found_service, environment AS found_environment
    FROM trace_rows$local FINAL WHERE deleted = 0
) AS found ON stored.trace_id = found.trace_id
WHERE deleted = 0
SETTINGS join_algorithm = 'grace_hash', max_bytes_in_join = 100000000, max_execution_time = 0;

-- A stored definition becomes one row for each deployment whose calls were offered it in that hour.
ALTER TABLE definition_rows$local
    ADD COLUMN IF NOT EXISTS service LowCardinality(String),
    ADD COLUMN IF NOT EXISTS environment LowCardinality(String),
    ADD COLUMN IF NOT EXISTS rewritten Bool,
    MODIFY ORDER BY (toStartOfHour(time), offer_id, tool, service, environment);

INSERT INTO definition_rows$local
    (offer_id, tool, time, description, input_schema, output_schema, service, environment, rewritten)
SELECT stored.offer_id, tool, greatest(time, first_time), description, input_schema, output_schema,
    found_service, found_environment, true
FROM definition_rows$local AS stored FINAL
LEFT JOIN (
    SELECT toString(offer_id) AS offer, toStartOfHour(time) AS hour, service AS found_service,
        environment AS found_environment, min(time) AS first_time
    FROM call_rows$local FINAL WHERE deleted = 0
    GROUP BY offer, hour, found_service, found_environment
) AS found ON stored.offer_id = offer AND toStartOfHour(stored.time) = hour
SETTINGS max_execution_time = 0;

ALTER TABLE definition_rows$local DELETE WHERE NOT rewritten SETTINGS mutations_sync = 2, max_execution_time = 0;

ALTER TABLE definition_rows$local DROP COLUMN IF EXISTS rewritten;
