"""Text for people is written in English where it is used, and translated by the files in `dashboards/locales`."""

from functools import cache

from rca.model.errors import BadInput
from rca.shipped import DASHBOARDS
from rca.yaml_files import read_yaml

LANGUAGES = ("en", "zh")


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
