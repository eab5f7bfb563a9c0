import json

import pytest
import re2

from rca.verdicts.teaching.likeness import result_template

OSLO = '{"city": "Oslo"}'


@pytest.mark.parametrize(
    ("taught", "like", "unlike"),
    [
        ("Forecast for Oslo", "Forecast for San Jose\n", "Forecast for Rome: sun"),
        ("Held as T-1041 at 2026-03-01T10:00:00Z.", "Held as T-77 at 2027-01-09T23:10:00Z.", "Sent as T-77 at 1."),
        ('{"state": "queued", "ticket": 12}', '{"state": "queued", "ticket": 907}', '{"state": "done", "ticket": 12}'),
        ('{"code": 40013, "id": 5}', '{"code": 40013, "id": 6}', '{"code": 200, "id": 5}'),
        ('{"rows": 0, "ms": 12}', '{"rows": 0, "ms": 3.5}', '{"rows": 8, "ms": 12}'),
        ('{"skipped": 4}', '{"skipped": 10}', '{"skipped": 0}'),
        ('{"celsius": -999}', '{"celsius": -999}', '{"celsius": -3}'),
        ("订单A1001正在排队", "订单B22正在排队", "订单B22已发货"),
        (json.dumps({"m": "排队 7"}), json.dumps({"m": "排队 81"}), json.dumps({"m": "完成 7"})),
        ("42", "42", "43"),
        ("Oslo", "Oslo", "Rome"),
        ("", " ", "x"),
        ("(a+)[b\\", "(a+)[b\\", "aab"),
        ("word " * 900 + "a", "word " * 900 + "b", "word " * 10),
    ],
)
def test_a_results_template_covers_its_variants_only(taught, like, unlike):
    _, pattern = result_template(taught, OSLO)
    assert [bool(re2.search(pattern, text)) for text in (taught, like, unlike)] == [True, True, False]


def test_a_template_holds_no_personal_data():
    result = '{"first_name": "Annabel", "note": "Held. Write to ann@example.org"}'
    template, pattern = result_template(result, None)
    assert template == '{"first_name": "<value>", "note": "Held. Write to <value>"}'
    assert "ann" not in pattern.lower()
    assert re2.search(pattern, result)
