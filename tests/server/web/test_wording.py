import ast
import inspect
import re
from datetime import UTC

import yaml

from rca.analysis import sentence
from rca.analysis.translation import catalogue
from rca.model.taxonomy import FAULT_TYPES, LAYERS, OUTCOMES, SCOPES
from rca.server.web.wording import Wording, english_label
from rca.shipped import DASHBOARDS
from rca.verdicts.gaps import GAPS


def placeholders(text):
    return sorted(re.findall(r"\{(\w+)\}", text))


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
