import re
from datetime import UTC

from rca.model.taxonomy import FAULT_TYPES, LAYERS, OUTCOMES, SCOPES
from rca.server.web.wording import Wording, catalogue, english_label
from rca.shipped import DASHBOARDS


def placeholders(text):
    return sorted(re.findall(r"\{(\w+)\}", text))


def test_every_text_is_translated():
    source = "".join(path.read_text() for path in (DASHBOARDS / "templates").iterdir())
    texts = {match[2] for match in re.finditer(r"""\bt\((["'])(.+?)\1[,)]""", source)}
    texts |= {f"{{count}} {noun}s" for noun in re.findall(r"""\bn\([^{}]*?, "([a-z ]+)"\)""", source)}
    texts |= {english_label(name) for name in (*OUTCOMES, *LAYERS, *FAULT_TYPES, *SCOPES)}
    assert len(texts) > 200
    assert texts - catalogue("zh").keys() == set()


def test_translations_keep_their_placeholders():
    assert [text for text, chinese in catalogue("zh").items() if placeholders(text) != placeholders(chinese)] == []


def test_values_in_a_sentence_are_escaped():
    assert Wording("zh", UTC).translate("Since {time}", time="<b>{0}") == "始于 &lt;b&gt;{0}"


def test_counts_agree_with_their_nouns():
    assert [Wording("en", UTC).counted(count, "call") for count in (1, 1200)] == ["1 call", "1,200 calls"]
