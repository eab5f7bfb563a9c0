"""Text for people is written in English where it is used, and translated by the files in `dashboards/locales`."""

from functools import cache

import yaml

from rca.model.errors import BadInput
from rca.shipped import DASHBOARDS

LANGUAGES = ("en", "zh")


@cache
def catalogue(language: str) -> dict[str, str]:
    """Each English text's translation. `language` may carry a region, as in zh-CN."""
    code = language.lower().replace("_", "-").partition("-")[0]
    if code not in LANGUAGES:
        raise BadInput(f"There is no wording in {language!r}; use one of {', '.join(LANGUAGES)}.")
    texts: dict[str, str] = {}
    for path in sorted((DASHBOARDS / "locales" / code).glob("*.yaml")):
        texts |= yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
    return texts


def translate(language: str, english: str, /, **values: object) -> str:
    """The text in the language, with its `{name}`s filled from `values`."""
    return catalogue(language).get(english, english).format(**values)
