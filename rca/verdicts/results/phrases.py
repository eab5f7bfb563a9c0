"""The named phrases of `rules/phrases.yaml`, for the rules and for the code that reads results."""

import re
from typing import Any

import re2

from rca.shipped import RULES
from rca.yaml_files import read_yaml

WRITTEN: dict[str, dict[str, str]] = read_yaml(RULES / "phrases.yaml", 1 << 20).content
"""Each phrase's patterns, by their examples."""


def spelled_out(pattern: str) -> str:
    """With each `(?&name)` replaced by that phrase."""
    return re.sub(r"\(\?&(\w+)\)", lambda found: _either(found[1]), pattern)


def _either(name: str) -> str:
    return f"(?:{spelled_out('|'.join(WRITTEN[name].values()))})"


PHRASES = {name: f"(?i){_either(name)}" for name in WRITTEN}


def opening(name: str) -> re.Pattern[str]:
    return re.compile(PHRASES[name])


def anywhere(*names: str) -> Any:
    """For a search through a text, where RE2 is many times faster than trying each alternative."""
    options = re2.Options()
    # With less memory than this, RE2 gives up its fast method on the longer lists.
    options.never_capture, options.max_mem = True, 32 << 20
    return re2.compile("|".join(PHRASES[name] for name in names), options)
