import pytest

from rca.server.web.json_text import differences, highlighted, pretty

ORDER = '{"id": 1, "items": [{"id": 2, "tags": []}, {"id": 3, "a/b": ["x", "y: z"]}], "<b>": {"id": 4}}'


@pytest.mark.parametrize(
    ("pointer", "line"),
    [
        ("/id", '"id": 1,'),
        ("/items/1/id", '"id": 3,'),
        ("/items/1/a~1b/1", '"y: z"'),
        ("/items/0/tags", '"tags": []'),
        ("/<b>/id", '"id": 4'),
    ],
)
def test_the_pointers_field_is_marked(pointer, line):
    html = highlighted(ORDER, pointer)
    assert html[html.index("<mark>") : html.index("</mark>")].striptags() == line
    assert "<b>" not in html


@pytest.mark.parametrize(("text", "pointer"), [(ORDER, "/absent"), (ORDER, "/items/2"), ("{\n  <b>: x", "/b")])
def test_nothing_is_marked_for_a_field_that_is_not_there(text, pointer):
    assert "<" not in highlighted(text, pointer)


def test_values_stay_as_they_were_written():
    assert pretty('{"n":1.10,"n":12345678901234567890123}') == '{\n  "n": 1.10,\n  "n": 12345678901234567890123\n}'
    assert pretty(r'["\u8d85\u65f6", "\\u8d85", "\u0022"]') == '[\n  "超时",\n  "\\\\u8d85",\n  "\\u0022"\n]'


@pytest.mark.parametrize("text", ["{'a': 1}", '{"cut": "ab', "plain", "", r'["\ud800"]', "[" * 10_000 + "]" * 10_000])
def test_other_text_is_left_alone(text):
    assert pretty(text) == text


def test_a_diff_shows_only_real_changes():
    changed = [line for line in differences({"a": 1}, {"b": 2, "a": 1}) if line[0] != "same"]
    assert changed == [("added", '  "b": 2')]
