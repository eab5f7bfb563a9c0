import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rca.verdicts.results.values import python_literal

texts = st.text("a '\"\\\n/\x01天😀") | st.sampled_from(["True", "null", "None"])
scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(texts | st.integers(), inner)
)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(values)
def test_what_python_printed_is_read_as_python_reads_it(value):
    assert repr(python_literal(repr([value]))) == repr(ast.literal_eval(repr([value])))


@pytest.mark.parametrize("text", ["{'ok': true}", "['open]", "[Nonesuch]"])
def test_what_python_would_not_read_is_no_literal(text):
    assert python_literal(text) is None
