from rca.model.rows import CallRow
from rca.storage import schema
from rca.storage.selection import Selection
from rca.training.production.exports import rewards
from rca.training.production.settings import Weights


def test_calls_stored_without_the_check_warning_column_keep_their_rewards(engine, store_rows):
    engine.command("ALTER TABLE call_rows DROP COLUMN check_warning")
    engine.command("TRUNCATE TABLE migrations")
    engine.command("INSERT INTO migrations VALUES (1)")
    try:
        engine.command(
            """INSERT INTO call_rows (trace_id, call_key, time, position, outcome, warnings) VALUES
            ('old', 'warned', '2026-03-01 12:00:00', 0, 'ok', ['slower than its deadline', 'check sure: not met']),
            ('old', 'slow', '2026-03-01 12:00:00', 1, 'ok', ['slower than its deadline'])"""
        )
    finally:
        schema.migrate(engine)
    store_rows([CallRow("new", "worded alike", 2 * 10**18, "t", outcome="ok", warnings=["check the deadline"])])
    expected = {"warned": 0.25, "slow": 0.5, "worded alike": 0.5}
    assert {one.call_key: one.result for one in rewards(engine, Selection(), Weights())} == expected
    engine.command("OPTIMIZE TABLE call_rows FINAL")
    assert {one.call_key: one.result for one in rewards(engine, Selection(), Weights())} == expected
