"""Text for people is written in English where it is used, and translated by the files in `dashboards/locales`."""

import re
from functools import cache

from rca.model.errors import BadInput
from rca.shipped import DASHBOARDS
from rca.yaml_files import read_yaml

LANGUAGES = ("en", "zh")

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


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
    return catalogue(language).get(english, english).format(**values)


def translate_stored(language: str, text: str, depth: int = 3) -> str:
    """Translate a text that was stored in English with its values filled in. One that we did not word stays as it is.

    A value whose name begins with `ours` is itself such a text.
    """
    for pattern, translation in _stored_patterns(language):
        if match := pattern.fullmatch(text):
            values = {
                name: translate_stored(language, value, depth - 1) if depth and name.startswith("ours") else value
                for name, value in match.groupdict().items()
            }
            return translation.format(**values)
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
