import pytest

from rca.model.spans import STATUS_ERROR, Span
from rca.queries.lookups.traces import span_tree, trace_id_in

ID = "0af7651916cd43dd8448eb211c80319c"


@pytest.mark.parametrize(
    "pasted",
    [
        ID,
        f' "{ID.upper()}" ',
        "0af76519-16cd-43dd-8448-eb211c80319c",
        f"0x{ID}",
        ID.lstrip("0"),
        f"00-{ID}-b7ad6b7169203331-01",
        f"Traceparent: 00-{ID}-b7ad6b7169203331-01",
    ],
)
def test_ways_to_paste_a_trace_id(pasted):
    assert trace_id_in(pasted) == ID


@pytest.mark.parametrize("text", ["", "beef", f"{ID}0", "get_weather", ID.replace("a", "g")])
def test_other_text_is_no_trace_id(text):
    assert trace_id_in(text) is None


def span(name, parent="", start=0, **fields):
    return Span(ID, name, parent, name, start_ns=start, end_ns=start + 1, **fields)


def test_orphans_and_cycles_are_kept_and_marked():
    spans = [span("child", "root", 1), span("root"), span("lost", "absent", 2), span("own", "own", 3)]
    spans += [span("hen", "egg", 4), span("egg", "hen", 5)]
    assert [(each.name, each.depth, each.orphan) for each in span_tree(spans, set())] == [
        ("root", 0, False),
        ("child", 1, False),
        ("lost", 0, True),
        ("own", 0, True),
        ("hen", 0, True),
        ("egg", 1, False),
    ]


def test_a_failed_call_marks_its_branch_though_its_span_is_green():
    spans = [span("root"), span("fine", "root"), span("step", "root"), span("tool", "step")]
    assert [each.name for each in span_tree(spans, {"tool"}) if each.failing_branch] == ["root", "step", "tool"]


def test_a_very_deep_trace():
    spans = [span(str(depth), str(depth - 1), depth) for depth in range(5000)]
    spans[-1].status = STATUS_ERROR
    tree = span_tree(spans, set())
    assert (tree[-1].depth, tree[0].failing_branch) == (4999, True)
