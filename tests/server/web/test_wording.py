import ast
import inspect
import re
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest
import yaml

from rca.analysis import sentence
from rca.analysis.fixes.wording import fix_of, say
from rca.analysis.translation import catalogue
from rca.model.taxonomy import FAULT_TYPES, LAYERS, OUTCOMES, SCOPES
from rca.server.web.wording import Wording, english_label
from rca.shipped import DASHBOARDS, RULES
from rca.verdicts.gaps import GAPS
from tests.training.production.test_mining import BAD_ARGUMENTS, ID, WRONG, call, triplets


def placeholders(text):
    return sorted(name for name in re.findall(r"\{(\w+)\}", text) if name != "s")


def test_every_text_is_translated():
    source = "".join(path.read_text() for path in (DASHBOARDS / "templates").iterdir())
    texts = {match[2] for match in re.finditer(r"""\bt\((["'])(.+?)\1[,)]""", source)}
    texts |= {f"{{count}} {noun}s" for noun in re.findall(r"""\bn\([^{}]*?, "([a-z ]+)"\)""", source)}
    texts |= {english_label(name) for name in (*OUTCOMES, *LAYERS, *FAULT_TYPES, *SCOPES)}
    assert len(texts) > 200
    assert texts - catalogue("zh").keys() == set()


def test_every_part_of_a_sentence_and_every_gap_is_translated():
    calls = [node for node in ast.walk(ast.parse(inspect.getsource(sentence))) if isinstance(node, ast.Call)]
    said = [call.args[0] for call in calls if getattr(call.func, "id", "") == "say"]
    texts = {node.value for text in said for node in ast.walk(text) if isinstance(node, ast.Constant)}
    assert len(texts) > 25
    texts |= {text for pair in sentence.FAULTS.values() for text in pair}
    texts |= {phrase for _, phrase in sentence.ATTRIBUTES.values()}
    texts |= {sentence.COHORT, *sentence.CHANGES.values(), *GAPS.values()}
    assert texts - catalogue("zh").keys() == set()


def test_no_text_is_translated_in_two_files():
    files = (DASHBOARDS / "locales" / "zh").iterdir()
    assert sum(len(yaml.load(path.read_text(), yaml.BaseLoader)) for path in files) == len(catalogue("zh"))


def test_translations_keep_their_placeholders():
    assert [text for text, chinese in catalogue("zh").items() if placeholders(text) != placeholders(chinese)] == []


def test_values_in_a_sentence_are_escaped():
    assert Wording("zh", UTC).translate("Since {time}", time="<b>{0}") == "始于 &lt;b&gt;{0}"


def test_counts_agree_with_their_nouns():
    assert [Wording("en", UTC).counted(count, "call") for count in (1, 1200)] == ["1 call", "1,200 calls"]
    again = "{tool} fails again after being marked as fixed, in {failures} calls: {error}"
    said = [Wording("en", UTC).translate(again, tool="a", failures=count, error="1 calls") for count in ("1", "21")]
    assert [text.partition(", ")[2] for text in said] == ["in 1 call: 1 calls", "in 21 calls: 1 calls"]
    fix = fix_of("deadline", [say("{near} of {good} good calls ended.", near=1, good=1)])
    assert fix.summary == "1 of 1 good call ended."


@pytest.mark.parametrize(
    ("english", "chinese"),
    [
        ("a.example is failing under pay, ship and 5 other tools: 9% of calls", "pay、ship、另外 5 个工具 的上游"),
        ("The responses of f changed: a is new, b is gone (shop, eu)", "已变化：新增 a、b 消失 (shop, eu)"),
        ("f: Add this enum to size: s, m (shop, eu)", "f：为 size 添加枚举：s, m (shop, eu)"),
        ("f: The model chose f where g was expected, in 1 of 1 failed call", "1 次失败的调用中有 1 次，本应使用 g"),
    ],
)
def test_the_titles_of_tickets_are_translated(english, chinese):
    assert chinese in Wording("zh", UTC).stored(english)


@pytest.mark.parametrize(
    "url", ["/tickets/7", "/incidents/7", "/problems/7", "/traces/x", "/traces/7a", "/?last=x", "/?where=x", "/nothing"]
)
def test_a_refusal_is_translated(story, url):
    reply = story.http.get(url, headers={"accept": "text/html", "accept-language": "zh"})
    assert re.search('id="refusal">[^<]*。</p>', reply.text)


def test_the_evidence_of_every_shipped_rule_is_translated():
    lines = [line for path in (RULES / "attribution").iterdir() for line in path.read_text().splitlines()]
    texts = [yaml.safe_load(line)["evidence"] for line in lines if line.strip().startswith("evidence:")]
    assert len(texts) > 40
    stored = [re.sub(r"\{\w+\}", "7", text) for text in texts]
    assert [text for text in stored if re.search("[a-z]{3} [a-z]{2}", Wording("zh", UTC).stored(text))] == []


def test_stored_text_keeps_its_values_and_other_peoples_words():
    stored = Wording("zh", UTC).stored
    assert stored("The tool refused: it recovered {0}") == "工具拒绝执行：it recovered {0}"
    assert stored("The result breaks the output schema: /a is missing.") == "结果不符合输出 Schema：缺少 /a。"
    assert stored("Our gateway said no (again)") == "Our gateway said no (again)"


def test_stored_times_are_shown_in_the_readers_zone():
    dated = Wording("en", ZoneInfo("Asia/Tokyo")).dated
    assert dated("until 2026-03-01T20:00:00.123456+00:00") == "until 2026-03-02 05:00:00"
    assert dated("order 2026-99-01T20:00:00Z") == "order 2026-99-01T20:00:00Z"


def test_the_reasons_of_mined_triplets_are_translated():
    named = [[call(0, "get_order", "failed", ID, expected_tool="get_invoice", corrected=it, **WRONG)] for it in (0, 1)]
    recovered = [call(0, "get_order", "failed", ID, **BAD_ARGUMENTS), call(1, "get_invoice", arguments=ID)]
    for calls in (*named, recovered):
        reason = Wording("zh", UTC).stored(triplets(*calls)[0].rejected_tools[0].rejection_reason)
        assert '"Reads a sales order"' in reason
        assert not re.search("[a-z]", re.sub('`.*?`|".*?"', "", reason)), reason
