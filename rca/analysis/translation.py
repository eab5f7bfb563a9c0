"""Text for people is written in English where it is used, and translated by the files in `dashboards/locales`."""

import re
from collections.abc import Mapping
from functools import cache

from rca.model.errors import BadInput
from rca.shipped import DASHBOARDS
from rca.yaml_files import read_yaml

LANGUAGES = ("en", "zh")

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_COUNTED = re.compile(r"(\{(\w+)\} (?:more )?(?:good |failed )?(?:call|failure|refusal|day|one))s\b")
_BETWEEN_ITEMS = re.compile(", | and ")


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each English text's translation. `language` may carry a region, as in zh-CN."""
    code = language.lower().replace("_", "-").partition("-")[0]
    if code not in LANGUAGES:
        raise BadInput(f"There is no wording in {language!r}; use one of {', '.join(LANGUAGES)}.")
    texts: dict[str, str] = {}
    for path in sorted((DASHBOARDS / "locales" / code).glob("*.yaml")):
        texts |= read_yaml(path).content
    return texts


def translate(language: str, english: str, /, **values: object) -> str:
    """The text in the language, with its `{name}`s filled from `values`."""
    return template(language, english, values).format(**values)


def template(language: str, english: str, values: Mapping[str, object]) -> str:
    """The text in the language, ready for these values: in English, "{count} calls" loses its s for a count of 1."""
    text = catalogue(language).get(english, english)
    return _COUNTED.sub(lambda counted: counted[1] if values[counted[2]] in (1, "1") else counted[0], text)


def translate_stored(language: str, text: str, depth: int = 3) -> str:
    """Translate a text that was stored in English with its values filled in. One that we did not word stays as it is.

    A value whose name begins with `ours` is itself such a text, and one named `items` is a list of them.
    """

    def inner(name: str, value: str) -> str:
        if depth and name == "items":
            items = (translate_stored(language, f"[item] {item}", 0) for item in _BETWEEN_ITEMS.split(value))
            return translate(language, " and ").join(items)
        return translate_stored(language, value, depth - 1) if depth and name.startswith("ours") else value

    for pattern, translation in _stored_patterns(language):
        if match := pattern.fullmatch(text):
            return translation.format(**{name: inner(name, value) for name, value in match.groupdict().items()})
    return text


@cache
def _stored_patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    """The texts of `stored.yaml`, those with the most words of their own first."""
    texts = read_yaml(DASHBOARDS / "locales" / language / "stored.yaml").content if catalogue(language) else {}
    patterns = []
    for english in sorted(texts, key=lambda text: -len(_PLACEHOLDER.sub("", text))):
        opening, *parts = _PLACEHOLDER.split(english)
        groups = [f"(?P<{name}>.*?){re.escape(words)}" for name, words in zip(parts[::2], parts[1::2], strict=True)]
        # Each value ends at the first chance and is never tried again, so no text from a trace can make this slow.
        pattern = re.escape(opening) + "".join(f"(?>{group})" for group in groups[:-1]) + "".join(groups[-1:])
        patterns.append((re.compile(pattern, re.DOTALL), texts[english]))
    return patterns
