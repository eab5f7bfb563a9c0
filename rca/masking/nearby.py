"""Finds a secret that no syntax ties to its name: in a table's column, in an answer, or later in a sentence."""

import re
from collections.abc import Iterator

from rca.masking.names import Secrecy
from rca.masking.values import is_no_word, is_secret, stands_out
from rca.model.spans import MASK

_BREAK = r"(?:\r?\n|(?:\\{1,8}r)?\\{1,8}n)"
_ROW = re.compile(rf"{_BREAK}((?:(?!{_BREAK})[^\n]){{1,1000}}+)")
_SEPARATORS = [re.compile(form) for form in (r"[|│]", r"\t|\\{1,8}t", ",", ";", r"(?<=\S) {2,}")]
_PADDING = " \\\"'`"
_INSERT = re.compile(r"[\w`\"\\, ]{0,200}\)\s{0,20}(?i:values) ?(?=\()")
_TUPLE = re.compile(r",?\s{0,20}\(((?:'[^'\n]{0,300}'|\(\)|[^()']){1,1000}+)\)")
_WORD = re.compile(rf"(?P<line>{_BREAK})|\\+.|\[masked\]|\[ref=\w+\]|[^\s\\\"'`,;:()\[\]<>|\u2000-\uffff]{{1,4096}}")
# What leads up to a value says that it is the secret, or that it is something else.
_OFFERED = re.compile(
    r"(?i)(?:\b(?:is|was|its|be|is now|use|try|to|as|ist|lautet|est?|with|password \d)|\d\)|\)[:,]|['’]s|[\]\w'\"]:"
    r"|[-=]>|send\w*\(?|<td>| [/( ]|\t)[ :\\\"'`*]*$"
)
_SOMETHING_ELSE = re.compile(
    r"(?i)(?:(?<![a-z])(?:id|user(?:name)?|account|commit|sha\d*|md5|h1|hash|digest|fingerprint|etag|request|trace"
    r"|version|order|ticket|case|ref|reference|number|named?|called|host|error|code|pod|sent to|serial|policy|session)"
    r"|[#@]|(?-i:Id|Name)|\b(?:my|your) (?!pass|pw|new|old|key|api|token|secret)\w+(?= is))(?: is| was)?[ :=\\\"'`*#]*$"
    r"|\b(?:for|of|by|from|in|on|at) [\\\"'`]*$"
)
_ASKING = re.compile(r"\?|^[\\\"')]*$|^:[\\\"')]+|\.$")
_HEADING = re.compile(rf"[ \"'`*\\]{{0,20}}?(?:[|│\t,;)]|  |\\t|{_BREAK})")


def secrets_nearby(text: str, start: int, end: int, level: Secrecy) -> list[tuple[int, int]]:
    """Where the secrets are that the name between `start` and `end` heads or announces."""
    # Whatever follows the next mention of the name is read in that one's turn.
    again = text.find(text[start:end], end, end + 200)
    cells = list(_column(text, start, end, level)) if _HEADING.match(text, end) else []
    return cells or _announced(text, end, end + 4400 if again < 0 else again, level)


def _column(text: str, start: int, end: int, level: Secrecy) -> Iterator[tuple[int, int]]:
    line = text[max(0, start - 300) : start].rpartition("\n")[2].rpartition("\\n")[2].rpartition('": "')[2]
    rest = text[end : end + 300].partition("\n")[0].partition("\\n")[0].removesuffix("\\r").rstrip("\\\r")
    rows, at = _ROW, end + len(rest)
    if "(" in line and (insert := _INSERT.match(text, end)):
        rows, at, line, rest = _TUPLE, insert.end(), line.rpartition("(")[2], rest.partition(")")[0]
    separator = next((each for each in _SEPARATORS if each.search(f"{line}x{rest}")), None)
    if not separator or re.search("[:=(){}]", line + rest) or not rows.match(text, at):
        return
    left, right = separator.split(f"{line}x"), separator.split(f"x{rest}")
    misses, lists_accounts = 0, level == Secrecy.PASSWORD and re.search("(?i)user|login|mail|account", line)
    while misses < 4 and (row := rows.match(text, at)):
        at, misses = row.end(), misses + 1
        cuts = [row.start(1), *(i for cut in separator.finditer(text, *row.span(1)) for i in cut.span()), row.end(1)]
        if len(cuts) == 2 * (len(left) + len(right) - 1):
            cell_start, cell_end = cuts[2 * len(left) - 2 : 2 * len(left)]
            cell = text[cell_start:cell_end].strip(_PADDING)
            is_word = lists_accounts and len(cell) > 5 and cell.isalpha() and cell.islower()
            if " " not in cell and (is_secret(cell, level) if is_word else is_no_word(cell, level)):
                found, misses = text.index(cell, cell_start), 0
                yield found, found + len(cell)


def _announced(text: str, end: int, limit: int, level: Secrecy) -> list[tuple[int, int]]:
    """The first value that stands out on the name's line, or on the next one if that could be an answer."""
    lines, line_start, asks = 0, end, False
    for count, word in enumerate(_WORD.finditer(text, end, limit)):
        if word["line"]:
            if text[line_start : word.start()].strip("` ") or not lines:
                lines, asks = lines + 1, bool(_ASKING.search(text[end : word.start()]))
            line_start = word.end()
        lead = text[max(line_start, word.start() - 40) : word.start()]
        if (
            count > 24
            or lines > 1
            or word.start() > end + 200
            or word[0] == MASK
            or re.search(r"[\"'], ?\\*[\"']$", lead)
        ):
            break
        lead = re.sub(r"^\W*User:", "Person:", lead) if asks else lead
        value = word[0].rstrip(".?").removeprefix("**").removesuffix("**")
        if len(value) < 6 or word["line"] or word.end() == limit or text.startswith("(", word.end()):
            continue
        is_alone = (
            lines
            and not lead.strip(_PADDING)
            and re.match(rf"[\\\"'`]*(?:{_BREAK}|$)", text[word.end() : word.end() + 20])
        )
        is_answer = asks and re.match(r"(?i)\W*(?:[\w\[\]]+(?: \w+)?\W{0,2}:|\w*\.?send)", lead)
        is_offered = bool(is_alone or not count or _OFFERED.search(text[max(0, word.start() - 16) : word.start()]))
        is_placed = not lines or is_alone or is_answer
        if is_placed and stands_out(value, level, is_offered) and not _SOMETHING_ELSE.search(lead):
            return [(found := text.index(value, word.start()), found + len(value))]
    return []
