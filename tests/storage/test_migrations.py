import json

import pyarrow as pa

from rca.storage import schema
from rca.storage.selection import BY_DEPLOYMENT, Selection

NOON_NS = 1_772_366_400 * 10**9


def attributes(service, environment):
    return json.dumps({"service.name": service, "deployment.environment.name": environment})


def test_rows_of_the_first_format_gain_their_service_and_environment(engine, monkeypatch):
    for (table,) in engine.rows("SHOW TABLES"):
        engine.command(f"DROP TABLE {table} SYNC")
    with monkeypatch.context() as first_format:
        first_format.setattr(schema, "_MIGRATIONS", schema._MIGRATIONS[:1])
        schema.migrate(engine)
    time = f"fromUnixTimestamp64Nano({NOON_NS})"
    for trace, service in [("a", "shop"), ("b", "unknown_service"), ("no calls", "billing")]:
        engine.command(f"INSERT INTO trace_rows (trace_id, time) SELECT '{trace}', {time}")
        engine.command(f"INSERT INTO decision_rows (trace_id, time, service) SELECT '{trace}', {time}, '{service}'")
    for trace, dimensions in [("a", attributes("shop", "prod")), ("b", attributes("unknown_service", "dev"))]:
        engine.command(
            "INSERT INTO call_rows (trace_id, time, offer_id, dimensions) "
            f"SELECT '{trace}', {time}, 'offer', {{dimensions:String}}",
            {"dimensions": dimensions},
        )
    engine.command(f"INSERT INTO definition_rows (offer_id, tool, time) SELECT 'offer', 'pay', {time}")
    engine.insert("spans", pa.table({"trace_id": ["no calls"], "resource": [attributes("billing", "qa")]}))

    called = [("", "dev", 1), ("shop", "prod", 1)]
    for _ in range(2):
        schema.migrate(engine)
        found = {
            view: sorted(engine.rows(*Selection().select("count()", by=BY_DEPLOYMENT, view=view)))
            for view in ("calls", "definitions", "traces", "decisions")
        }
        assert found["calls"] == found["definitions"] == called
        assert found["traces"] == found["decisions"] == sorted([*called, ("billing", "qa", 1)])
        # A start that dies before it notes the migration repeats it.
        engine.command("TRUNCATE TABLE migrations")
    schema.migrate(engine)
