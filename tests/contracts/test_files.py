from datetime import UTC, datetime

import pytest

from rca.contracts.files import read_contracts
from rca.model.errors import BadInput


def read(tmp_path, text):
    (tmp_path / "tools.yaml").write_text(text)
    return read_contracts(tmp_path / "tools.yaml")


def test_a_schema_holds_what_was_written(tmp_path):
    text = """
    name: ship
    detect_errors: no
    timeout_ms: 1e3
    input_schema:
      additionalProperties: no
      required: [on]
      x-enum: 1
      properties:
        on: {enum: [SE, NO, 12:30, 0150], default: NO, example: {requird: 1}}
        typ: {maxLength: 1e2}
    """
    (contract,) = read(tmp_path, text)
    country = {"enum": ["SE", "NO", "12:30", "0150"], "default": "NO", "example": {"requird": 1}}
    properties = {"on": country, "typ": {"maxLength": 100}}
    schema = {"additionalProperties": False, "required": ["on"], "x-enum": 1, "properties": properties}
    assert contract.fields == {"detect_errors": False, "timeout_ms": 1000, "input_schema": schema}


@pytest.mark.parametrize("written", ["2026-05-01", "2026-05-01T00:00:00Z", "2026-05-01 02:00:00 +02:00"])
def test_effective_from_needs_no_quotes(tmp_path, written):
    (contract,) = read(tmp_path, f"name: a\neffective_from: {written}")
    assert contract.effective_from == datetime(2026, 5, 1, tzinfo=UTC)


def test_our_fields_count_beside_an_openai_function(tmp_path):
    (contract,) = read(tmp_path, "[{type: function, function: {name: a}, timeout_ms: 5}]")
    assert contract.fields == {"timeout_ms": 5}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{name: a, parameters: {}, timeout: 5}", "did you mean `timeout_ms`"),
        ("{name: a, inputSchema: {}, output_shema: {}}", "did you mean `output_schema`"),
        ("{name: a, inputSchema: {}, failurePattern: x}", "did you mean `failure_pattern`"),
        ("{name: a, output_schema: {items: {requird: [a]}}}", "did you mean `required`"),
        ("{name: a, checks: [{name: c, schema: {properties: {a: {min_length: 1}}}}]}", "did you mean `minLength`"),
        ("{name: a, output_schema: {type: integer, min: 3}}", "did you mean `minimum`"),
        ("{name: a, checks: [{name: c, schema: {}, severty: fail}]}", "fields are name, schema, severity"),
        ("tools:\n- name: a\ntimeout_ms: 5", "Indent it"),
        ("name: a\ntimeout_ms: 5\ntimeout_ms: 6", ":3: `timeout_ms` is given twice"),
    ],
)
def test_no_key_is_dropped_in_silence(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        read(tmp_path, text)
