"""Recognises an error message by the form of its sentence, whatever its subject.

A result that went well states what is or what was done. One that did not denies something, lays down what must be, or
tells the caller what to do instead.
"""

import re

from rca.verdicts.results.purpose import Purpose
from rca.verdicts.results.wording import SOFTWARE_SUBJECT, any_of, anywhere

_DENIAL = r"(?:\b(?:not|cannot|unable)|n['’]t)\b"
_FAULT = r"\b(?:invalid|unknown|unsupported|unavailable|missing|incorrect|ambiguous|denied|refused|blocked|too \w+)\b"
_DEMAND = (
    r"\b(?:must|ha(?:s|ve) to|needs? to|requires?|(?:is|are) (?:required|mandatory)|expects|can only|only accepts)\b"
)
_ADVICE = (
    r"(?:please |you (?:must|need to|should) )?(?:provide|specify|supply|pass|use|call|run|set|install|configure|choose"
    r"|select|enter|ensure|make sure|verify|check (?:the|that|your|if)|try|retry|did you mean"
    r"|(?:available|valid|supported|allowed|known)(?: \w+){0,2}(?::| are))"
)

# Every sentence below has one of these words, so most good results need no other test.
CUES = rf"{_DENIAL}|{_FAULT}|{_DEMAND}|^(?:no|only|please)\b|should|exceeds|required| before |[不未无没]|必须"

_NOT_DONE = any_of(
    rf"[^.,:;!?(]{{0,100}}?(?:(?<!will ){_DENIAL}|{_DEMAND}|\b(?:is|are|was|were) {_FAULT}|\bexceeds\b)",
    r"only [^.]{1,60} (?:can|may|allowed|supported)\b|no changes to (?:make|apply): ",
    r"[^，。：:]{0,24}(?:不能|无法|不可|未能|未成功|不支持|不允许|必须|无效|不正确)",
)
_PREREQUISITE = anywhere(
    r"[.!] (?:please )?(?:read|open|call|run|use|load|select) [^.]{1,60} before (?:attempt|try|retry)"
)
_LEFT_OUT = any_of(
    r"no (?:\S+ ){1,3}(?:was |were )?(?:provided|specified|supplied|given)(?:[.!]?$| (?:for|to|in) |[.,] please)",
    r"at least one .{1,100} (?:must be (?:provided|specified)|is required)",
    r"(?:[\w,]+ ){1,6}not (?:been |yet )?(?:provided|supplied|initiali[sz]ed|implemented|authenticated)(?:[.!,]|$)",
    r"(?!no |not |none )\w+ (?:is )?required\.?$",
    # A person or another agent may ask for something too, and says "I" or "your".
    r"please (?:provide|specify|supply|install|configure|set) (?!.*\b(?:I|me|us|your)\b)[^?]*$",
)
_CONSTRAINT = any_of(rf"((?:[^\s:]+ ){{1,5}}?)(?:{_DEMAND}|should be|can(?:not|'t) (?:be|contain|exceed)|is too )")
_ADVISED = anywhere(
    rf"^((?:[^.!?]|\.\S)*(?:{_DENIAL}|{_FAULT})(?:[^.!?]|\.\S)*)[.!;,] +{_ADVICE}(?:\W|$)",
    r"^([^，。]*[不未无没][^，。]*)[，。]请(?:检查|确认|输入|提供|使用|先|重新)",
)
# A sentence that first reports success, as in "Table booked for two, guests must...", is no complaint.
_DONE = any_of(
    r"(?:(?!(?:not|cannot|be|must|the|an?|no)\b)[^\s']+ ){0,4}(?!fail|expect|un|need|requir|denied|refus|block)"
    r"(?:[a-z]{2,}ed|sent|written)\b(?! (?:\S+ ){0,2}(?:is|are|was|must|can|cannot|does|not)\b)"
)
_IDENTIFIER = re.compile(r"[a-z]_[a-z]|^(?:parameter|argument)s?$|^['\"`]\w+['\"`]$")


def complaint_in_sentence(line: str, purpose: Purpose, arguments: str) -> str:
    """The words of a short result's first line that make it a complaint, if any do."""
    if purpose.judges or purpose.runs_code or purpose.reads_logs:
        return ""
    if purpose.changes and (found := _PREREQUISITE.search(line)):
        return str(found[0])
    if _DONE.match(line):
        return ""
    if (found := (purpose.changes and _NOT_DONE.match(line)) or _LEFT_OUT.match(line)) is not None:
        return "" if _ends_in_echo(found[0], arguments) else found[0]
    # "Bags must weigh under 23 kg" may be the answer, so from other tools the sentence has to be about the call.
    if (found := _CONSTRAINT.match(line)) and _has_parameter(found[1], arguments):
        return found[0]
    if not line.startswith(("No ", "I ")) and (found := _ADVISED.search(line)):
        denied = found[1] or ""
        if found[2] or SOFTWARE_SUBJECT.search(denied) or _has_parameter(denied, arguments):
            return str(found[0])
    return ""


def _has_parameter(clause: str, arguments: str) -> bool:
    words = clause.lower().split()
    return any(_IDENTIFIER.search(word) or f'"{word.strip(",:")}":' in arguments for word in words)


def _ends_in_echo(clause: str, arguments: str) -> bool:
    return " ".join(clause.split()[-2:]) in arguments
