from msgspec.structs import fields

from rca.model.rows import MASKED_COLUMNS, CallRow
from rca.queries.calls import judged
from rca.queries.exports import calls_csv, masked_call
from rca.storage.selection import Selection

ADDRESS = "ann@example.com"


def test_every_column_says_whether_it_is_masked():
    declared = {column.name: getattr(column.type, "__metadata__", ()) for column in fields(CallRow)}
    assert [name for name, kind in declared.items() if kind not in (("masked",), ("plain",))] == [], (
        "Declare the column as Masked[...] if it can hold personal data, and as Plain[...] if it cannot."
    )
    assert {name for name, kind in declared.items() if kind == ("masked",)} == MASKED_COLUMNS


def test_no_export_shows_personal_data_from_a_masked_column(engine, store_rows):
    texts = dict.fromkeys(MASKED_COLUMNS, ADDRESS) | {"warnings": [ADDRESS], "dimensions": f'{{"team":"{ADDRESS}"}}'}
    row = CallRow("a" * 32, "c", 10**18, "mail", **texts)
    store_rows([row])
    assert {"arguments", "result", "query", "user_id", "error_message"} <= texts.keys()
    for exported in (repr(masked_call(judged(row))), "".join(calls_csv(engine, Selection()))):
        assert "[masked]" in exported
        assert ADDRESS not in exported
