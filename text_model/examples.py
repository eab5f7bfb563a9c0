"""Reads the written examples. README.md beside this file gives their format."""

import re
from pathlib import Path

from msgspec import Struct

from rca.verdicts.facts.templates import VALUE
from rca.verdicts.results.programs import exit_code
from rca.verdicts.results.purpose import Purpose, purpose_of
from rca.verdicts.text_model.features import Words, words_of

FOLDER = Path(__file__).with_name("examples")
CAUSE_LABELS = "PMBTUXDF"
"""In the order of `CAUSES`."""
SUCCESS = "S"

_ARGUMENT = re.compile(r"⟦(.*?)⟧", re.DOTALL)
_MESSAGE = re.compile(r'": ?"((?:[^"\\]|\\.){12,})"')
_LABEL = re.compile(r"(?:\w*Error|ERROR|错误)[:：] ?(?=.{12})")


class Example(Struct, frozen=True):
    label: str
    tool: str
    marked: str
    place: str

    @property
    def text(self) -> str:
        return _ARGUMENT.sub(r"\1", self.marked)

    @property
    def failed(self) -> bool:
        return self.label != SUCCESS

    @property
    def purpose(self) -> Purpose:
        return purpose_of(self.tool, None)

    @property
    def exit_code(self) -> int:
        return exit_code(self.text.splitlines() or [""], reports_on_others=False) or 0

    def readings(self) -> list[Words]:
        """With the call's values masked and not, since many traces lack them, and with and without its envelope."""
        texts = [self.marked]
        if self.failed and self.marked.startswith("{") and (messages := _MESSAGE.findall(self.marked)):
            texts.append(max(messages, key=len))
        if self.failed and (label := _LABEL.match(texts[-1])):
            texts.append(texts[-1][label.end() :])
        forms = (_ARGUMENT.sub(shown, text) for text in texts for shown in (VALUE, r"\1"))
        return list(dict.fromkeys(map(words_of, forms)))


def read_examples() -> list[Example]:
    examples = []
    for path in sorted(FOLDER.glob("*.txt")):
        for number, line in enumerate(path.read_text(encoding="utf-8").removesuffix("\n").split("\n"), 1):
            fields = line.split(" ¦ ", 2)
            if len(fields) != 3 or fields[0] not in (SUCCESS, *CAUSE_LABELS):
                raise ValueError(f"{path}:{number}: write LABEL ¦ tool ¦ text")
            examples.append(Example(fields[0], fields[1], fields[2].replace("\\n", "\n"), f"{path.name}:{number}"))
    return examples
