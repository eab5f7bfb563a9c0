import json

import pytest

from rca.detectors.thresholds import load_thresholds
from rca.model.errors import BadInput, TooLarge
from rca.remediation.workflows.definitions import load_workflows
from rca.training.production.task_tree import load_task_tree
from rca.verdicts.rules.files import read_rules
from rca.yaml_files import read_yaml


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", **options):
        (tmp_path / "file.yaml").write_text(text, encoding=encoding)
        return read_yaml(tmp_path / "file.yaml", **options)

    return read


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("[SE, NO, on, Off, yes, y, =]", ["SE", "NO", "on", "Off", "yes", "y", "="]),
        (
            "[2026-05-01, 2026-13-45, 12:30, 010, 08, 2026_05]",
            ["2026-05-01", "2026-13-45", "12:30", "010", "08", "2026_05"],
        ),
        ("[1e3, 1E-3, 2.5e+1, 1.0, .5, -3, 100_000, 0xFF]", [1000, 0.001, 25, 1.0, 0.5, -3, 100_000, 255]),
        ("[123e4567, 1.2.3, '1', \"true\", !!str 1, !!int '1']", ["123e4567", "1.2.3", "1", "true", "1", 1]),
        ("[true, False, TRUE, null, ~, {a: }]", [True, False, True, None, None, {"a": None}]),
        ("{on: 1, 404: 2, null: 3, 2026-05-01: 4}", {"on": 1, "404": 2, "null": 3, "2026-05-01": 4}),
        ("- &a {x: 1, y: 1}\n- {y: 2, <<: [*a, {x: 3}]}", [{"x": 1, "y": 1}, {"x": 1, "y": 2}]),
        ("---\na: |\n  1\n---\n", {"a": "1\n"}),
        ("# nothing", None),
    ],
)
def test_values_are_what_people_mean(read, text, meant):
    assert json.dumps(read(text).content, sort_keys=True) == json.dumps(meant, sort_keys=True)


def test_yes_and_no_work_where_a_switch_is_expected(read):
    text = "{a: no, b: {a: On, c: no}, c: {x: yes}, d: {a: 'no'}, e: {a: {const: NO}}}"
    assert read(text, switches=("a", "c.*")).content == (
        {"a": False, "b": {"a": True, "c": "no"}, "c": {"x": True}, "d": {"a": "no"}, "e": {"a": {"const": "NO"}}}
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(read, encoding):
    file = read("a:\r\n  - 1\r\n  - b: 天气\r\n", encoding)
    assert (file.content, file.line_of("a", 1, "b"), file.line_of("a", 0, "none")) == ({"a": [1, {"b": "天气"}]}, 3, 2)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a:\n  b: 1\n  'b': 2", ":3: `b` is given twice"),
        ("a: 1\nwhen: ! errored", ":2: .* in quotes"),
        ("a: {{ name }}", ":1: a key must be text"),
        ("a: 1\n---\nb: 2", ":3: a second document"),
        ("a: 1\n\tb: 2", ":2: not valid YAML"),
        ("a:\n\tb: 2", ":2: .* Indent with spaces"),
        ("<<: 1", "takes a mapping"),
        ("a: 1\nb: é", ":2: not UTF-8"),
    ],
)
def test_mistakes_are_named_with_their_line(read, text, words):
    with pytest.raises(BadInput, match=words):
        read(text, "latin-1")


DOUBLING = "\n".join(["- &a0 [1]", *(f"- &a{n + 1} [*a{n}, *a{n}]" for n in range(40))])


@pytest.mark.parametrize("text", ["&a [*a]", "[" * 150 + "]" * 150, DOUBLING, "#" * (2 << 20)], ids=range(4))
def test_endless_files_are_refused(read, text):
    with pytest.raises(TooLarge):
        read(text)


def test_each_kind_of_file_is_read_this_way(tmp_path):
    def saved(text):
        (tmp_path / "file.yaml").write_text(text)
        return tmp_path / "file.yaml"

    example = "{arguments: {country: NO}, facts: {errored: yes}}"
    (rule,) = read_rules(saved(f"rules: [{{name: no, when: errored, gap: rule, examples: [{example}]}}]")).rules
    assert (rule.name, rule.examples[0].arguments, rule.examples[0].facts) == (
        "no",
        {"country": "NO"},
        {"errored": True},
    )
    workflow = load_workflows(saved("workflows: {on: {subjects: [off], steps: [{do: ticket, approval: yes}]}}"), {})[
        "on"
    ]
    assert (workflow.subjects, workflow.steps[0].approval) == (["off"], True)
    assert load_task_tree(saved("{name: 2026-05-01, subtasks: [{id: on}]}")).subtasks[0].id == "on"
    thresholds = load_thresholds(saved("tools: {on: {failure_spike: {enabled: no}}}"))
    assert not thresholds["failure_spike"].of("on").enabled
    for load in (
        read_rules,
        load_task_tree,
        load_thresholds,
        lambda path: load_workflows(path, {}),
    ):
        with pytest.raises(BadInput, match="given twice"):
            load(saved("a: 1\na: 2"))
        with pytest.raises(BadInput, match="nmae"):
            load(saved("nmae: 1"))
