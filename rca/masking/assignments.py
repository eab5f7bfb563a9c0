"""Finds the value that text gives to a telling name, in configuration, code, commands and prose."""

import re
from collections.abc import Iterator

from rca.masking.names import COLLECTIONS, FOREIGN_PASSWORD, Secrecy, secrecy
from rca.masking.nearby import secrets_nearby
from rca.masking.values import JUDGED, SCHEME, echoes, is_expression, is_no_word, is_secret, is_variable

_RARE_WORD = (
    r"pass[-_ ]?(?:w|phrase|code)|pwd|(?:root|bind)pw|(?:store|key|require|-)pass\b|masterauth|contrase|senha|secret"
    r"|kennwort|wachtwoord|mot de passe|_pass\b|\b(?:pw|pass) is|[#,|] ?pass\b ?[|,'\"\\]|\bpass show"
    r"|credential|authorization|cookie|honeycomb-team|(?:seed|recovery)[-_ ]?phrase|(?:recovery|backup|auth)[-_ ]?code"
    r"|(?:api|access|private|subscription|account|signing|encryption|master|license|auth|shared)[-_. ]?key"
    r"|(?:access|refresh|auth|api|id|session|bearer|security|private|bot|csrf)[-_. ]?token|token (?:for|is|was)"
)
_SHORT_WORD_IN_PLACE = (
    r"(?:pass|_pw|psk)[\\\"' ]*[:=]|(?:pass|_pw)[\\\"' ,]+[\w@$!#]*[\d@$!#]|(?:pin|otp)(?:[\\\"' :=]| is )+\d{4}"
    r"|(?:[?&;\"]|u0026)(?:sig|signature|code|appid|key|token|auth|jwt)="
    r"|\bcreds\b|_signing\b|(?:token|auth)\\*\": ?[\[{]|(?:tokens|keys)\\*\": ?[\[{]\s*\\*\""
)
# These words are in most traces, so they are a hint only before a value that could be a key.
_COMMON_WORD_AND_VALUE = (
    r"(?:(?:token|key|auth|creds?|pw|\bpat|_pat|jwt|salt|hmac)[s12]?(?:[-_]\w+)?|session|sess(?:ion)?(?-i:id|ID)"
    r"|\bsid|-signature)"
    r"(?:[\\\"'`*\] ]*(?:[:=>|]|[(,] ?\\*[\"']| is| was| for| to| provided)"
    r"(?:[\\\"'`*\[:=>|& -]|\\[nt]|\s|(?:str|string|value)\b|\]byte\()*|[\\\"' ]+)"
    r"(?:[\w.~+/=@!#$%^*-]{20}|[\w.~+/=@!#$%^*-]{4}[a-z_.-]*[\d+/@!#$%^*]|(?-i:[\w.~+/-]*[A-Z\d][\w.~+/-]{4}))"
)
_COMMON_WORD_AND_LATER_KEY = r"\b(?:token|key)\d?(?:[^\w\"]+\w+){0,5}[^\w\"]+[a-z\d+/]{24}"
# JSON writers often escape these.
_OTHER_SCRIPTS = (
    r"密码|口令|密钥|秘钥|令牌|パスワード|[пП]ароль|비밀번호|u5bc6|u53e3\\+u4ee4|u79d8\\+u94a5|u4ee4\\+u724c|u30d1\\+u30b9"
    r"|u0440\\+u043e\\+u043b\\+u044c|ube44\\+ubc00"
)
NAME_HINT = (
    rf"(?i:{_RARE_WORD}|{_SHORT_WORD_IN_PLACE}|{_COMMON_WORD_AND_VALUE}|{_COMMON_WORD_AND_LATER_KEY})"
    rf"|_TOKENS?\b|{_OTHER_SCRIPTS}"
)
_FOREIGN_NAME = re.compile(rf"(?i:{FOREIGN_PASSWORD})(?![A-Za-z_])|[^\0-~]{{2}}")

# Text that is cut short cannot be parsed, so quotes and new lines may still carry JSON's backslashes.
_Q = r"(?:\\{0,15}+[\"'`]|&quot;)"
_NEWLINE = r"(?:\r?\n|\\{1,8}n)"
_NAME_END = re.compile(r"(?:[\wñ.-]*\w)?(?i:(?: access)? (?:key|token|phrase|code)s?\b)?", re.ASCII)
_NAME_START = re.compile(r"[\w.-]*", re.ASCII)
_CLOSED = rf"(?:{_Q})?(?:\]|\[\d{{0,4}}\])?[*`]{{0,2}}"
_TYPE = r"(?:\??: ?&?[A-Za-z][\w.\[\]<>|' ?]{0,30}?(?= =)|:str| string| As String| ?\(\w{1,20}\))"
# A list, or a YAML value that starts on the next line.
_OPENING = rf"(?:\[\s{{0,40}}(?={_Q})|(?:[|>][-+]?)?[ \t]{{0,8}}{_NEWLINE}[ \t]{{1,40}}(?:- |(?![\w.-]{{1,80}}:)))"
_WRAPPER = (
    rf"(?:(?:[bru@]|SecretStr\(|Secret\(|String::from\(|\{{\s{{0,40}}{_Q}value{_Q}: ?|\[\]byte\("
    rf"|(?:process\.env\.|\$)\w{{1,60}} (?:\|\||\?\?) )(?={_Q}))"
)
_ASSIGNED = re.compile(
    rf"{_CLOSED}{_TYPE}?[ \t]{{0,60}}(?P<sign>:=|=>|\?=|\|\|=|<-|=(?![=~])"
    rf"|:-(?=[^\s}}]{{1,200}}\}})|:(?!:)|：|%3D|[是为は][:：]?)(?:\*\*(?= ))?"
    rf"(?P<opening>[ \t]{{0,8}}{_OPENING})?(?P<space>[ \t]{{0,60}}){_WRAPPER}?"
)
# The rest of an XML element, from its name on.
_ELEMENT = re.compile(
    r"(?:[\\\"']{0,8}(?: [^<>\n]{0,200})?)>(?:<!\[CDATA\[)?\s{0,40}([^<\n]{1,4096}?)(?:\]\]>)?\s{0,40}</"
)
# A name that is itself a value, as in `name: DB_PASSWORD`, and the way from it to the value of its pair.
_LABELLED = re.compile(
    r"(?i)(?:name|key|\bid|type|selector|label|element|field|variable|placeholder|set)\W{1,8}(?:[\w/]{1,40}[/ ])?$"
)
_PAIRED = re.compile(
    r"(?i)(?:(?!(?<![/\"] )(?<!/)name|key\b|[}\[]|/>|\n\n|- )[\s\S]){0,100}?"
    r"(?:(?:(?<![a-z])|(?<=parameter))(?:value|text|default|content)"
    rf"(?:{_Q})? {{0,20}}[:=] ?|--(?:value|body|secret-string)[ =]|<value>)|</key>{_NEWLINE}?\s{{0,40}}<string>"
)
# `set("password", ...)`, `setPassword(...)`, `locator("#password").fill(...)` and `getenv("PASSWORD") or ...`.
_ARGUMENT = re.compile(
    rf"(?:[\\\"'\]]{{0,8}}\)\.(?:fill|type|val|send_?[kK]eys|value ?=) ?\(?"
    rf"|(?P<second>[\\\"'\]]{{1,8}}, ?)|\(|{_Q}\) (?:or|\|\||\?\?) "
    rf"|(?:{_Q})? (?:field |input |box )?with |{_Q}, with: )(?={_Q})"
)
# What stands between a name and its value in a sentence, a table or a command.
_SAID = re.compile(
    rf"{_CLOSED}(?:(?: (?:for|of|on|to|in|has|used|I|you|we)(?: [^\s:=]{{1,40}}){{0,5}}?)??"
    r"(?: (?:is|was|to|provided|be)(?: now| (?:set|reset|changed) to)?:?|:| [-–—]| {1,40}\|))?"
    r"[ \t]{1,60}(?:\*\*)?"
)
# Dockerfiles, shells and netrc put only a space between a name and its value.
_DIRECTIVE = re.compile(
    r"(?:\b(?:ENV|setx|setenv|SetEnv|login \S+|configure set|config set|set -g?x)"
    r"|(?:^|\n|\\n)[ \t]+(?=password$))\s*[\w.-]+$"
)
_QUOTED = (
    rf"(?P<quote>\"\"\"|{_Q}|[“‘])(?:{SCHEME})?(?P<value>(?:(?!(?P=quote))(?:\\++.|[^\n”’])){{0,%s}}+)"
    r"(?P<closed>(?P=quote)|[”’])?"
)
_BARE = rf"(?:{SCHEME})?(?P<value>(?:(?![&;,][\w.\[\] -]{{1,40}}=|</|%%26)[^\s\\\"'`\u2000-\uffff]){{1,%s}}+)"
_VALUES = [(re.compile(form % JUDGED), re.compile(form % "")) for form in (_QUOTED, _BARE)]
_LINE_END = re.compile(r"[ \t]{0,60}(?:[\r\n]|\\{1,8}[nr]|$|#|\\{0,15}\")")
_NEXT_ITEM = re.compile(rf",\s{{0,40}}(?={_Q})|{_NEWLINE}[ \t]{{1,40}}- ")
# In "the password is swordfish." the last word is no adjective or participle.
_LAST_NOUN = re.compile(
    r"[A-Za-z_-]{8,40}+(?<!ed|ly|ic|al|id|en|ct|nt|ry)(?<!ing|ive|ble|ure|ous|ate|ong|ete)\.?(?:$|\n|\\n)"
)
# A pair whose value stands before its name.
_VALUE_FIRST = re.compile(
    r"(?:value[\\\"']*: |text=|(?:type|fill)\w*\((?=[\\\"']))[\\\"']*([^\s\\\"']+)[\\\"']*(?:,|\n|\\n)\s*"
    r"[\\\"']*(?:name|key|selector)[\\\"']*(?:: |=)[\\\"'#]*$"
)
_ABOUT_AN_OPTION = re.compile(
    r"[A-Z_]+|[a-z]{1,3}|options?|flags?|arguments?|parameter|instead|requires|when|with|must|cannot"
)
_ENTRY = rf"(?:{_Q})?(?P<name>[\w-]{{1,40}})(?:{_Q})?(?:: | = )"
_FIRST_ENTRY = re.compile(rf"{_CLOSED} ?[:=](?: ?\{{\s{{0,40}}|{_NEWLINE} {{1,40}}){_ENTRY}")
_NEXT_ENTRY = re.compile(rf"(?:,\s{{0,40}}|,?{_NEWLINE} {{1,40}}){_ENTRY}")
_CUT = re.compile(r"[\w+/=.-]{8,}")
_KIND_OF_KEY = re.compile(r"(?:recovery|unseal|consumer|app|application|integration|client|service|(?:my|our) \w+) $")
# A name that was given a value on its own line announces no other.
_STILL_OPEN = re.compile(r"[\\\"')]{0,20}(?:\r?\n|\\n)|string\(\d|\w{1,40} / ")
_QUERY = ("?", "&", "&amp;", "u0026")
_ONLY_IN_QUERIES = re.compile(r"(?i)key|sig|signature|appid|code")


def name_around(text: str, start: int) -> tuple[int, int]:
    """The whole name that a hint starting at `start` is part of."""
    if foreign := _FOREIGN_NAME.match(text, start):
        return foreign.span()
    start += text[start] in '?&;"'
    ahead = _NAME_END.match(text, start)
    behind = _NAME_START.match(text[max(0, start - 80) : start][::-1])
    assert ahead and behind
    start -= behind.end()
    if text[start - 1 : start] == "\\":
        start += 5 if text[start] == "u" else 1
    return start, ahead.end()


def secrets_named(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where the values are that the name between `start` and `end` is given."""
    name, before = text[max(start, end - 80) : end], text[max(0, start - 120) : start]
    phrase = re.search(r"(?:[A-Za-z]+ ){1,2}$", before[-24:]) if name.isalpha() else None
    level = secrecy(name)
    if phrase and (level <= Secrecy.LIKELY or name.lower() == "pass"):
        # "API key" and "page token" are names, but "the key" says no more than "key".
        level = secrecy(phrase[0] + name)
        level = (
            Secrecy.PASSWORD
            if name in ("pw", "pass") and phrase[0].endswith(("the ", "my ", "root ", "admin "))
            else level
        )
        if level == Secrecy.KEY and name == "key" and not _KIND_OF_KEY.search(phrase[0].lower()):
            level = Secrecy.POSSIBLE
    is_cookie = name.lower() in ("session", "sid") and (text.startswith("=", end) or _LABELLED.search(before[-20:]))
    if is_cookie or (before.endswith(_QUERY) and _ONLY_IN_QUERIES.fullmatch(name)):
        level = Secrecy.LIKELY
    if level == Secrecy.POSSIBLE and re.search(r"(?i)(?:user(?:name)?|login)\W+[\w.@-]+\W+$", before[-60:]):
        level = Secrecy.KEY
    if not level or (before.endswith("{") and text.startswith("}", end)):
        return
    given = list(_given(text, start, end, name, before, level))
    is_spoken = level > Secrecy.POSSIBLE or re.search(r"(?i)\b(?:your|my|this|s the|new) $", before[-12:])
    sign = _ASSIGNED.match(text, end)
    if not given and is_spoken and (not sign or (not sign["opening"] and _STILL_OPEN.match(text, sign.end()))):
        level = Secrecy.PASSWORD if name.lower().endswith("pass") else max(level, Secrecy.KEY)
        yield from secrets_nearby(text, start, end, level)
    yield from given


def _given(text: str, start: int, end: int, name: str, before: str, level: Secrecy) -> Iterator[tuple[int, int]]:
    in_query = before.endswith(_QUERY)
    if name.lower().endswith(COLLECTIONS) and (entry := _FIRST_ENTRY.match(text, end)):
        yield from _entries(text, name, entry)
    elif assigned := _ASSIGNED.match(text, end):
        at = assigned.end()
        while value := _value(text, at):
            if not _is_assigned_secret(name, before, level, assigned, value):
                break
            value = _value(text, at, whole=True) or value
            yield _span(value, in_query)
            if not assigned["opening"] or not (following := _NEXT_ITEM.match(text, value.end())):
                break
            at = following.end()
    elif re.search(r"<(?:\w+:)?$|(?:name|key)=[\\\"']+$", before) and (element := _ELEMENT.match(text, end)):
        if is_secret(element[1], level):
            yield element.span(1)
    elif found := _beside(text, end, name, before, level):
        yield _span(_value(text, found.start(), whole=True) or found)
    elif (first := _VALUE_FIRST.search(before)) and is_secret(first[1], level):
        yield start - len(before) + first.start(1), start - len(before) + first.end(1)


def _entries(text: str, name: str, entry: re.Match[str] | None) -> Iterator[tuple[int, int]]:
    """The values in a mapping such as `api_keys: {billing: ...}`."""
    while entry and (value := _value(text, entry.end())):
        if not is_secret(_content(value), secrecy(f"{name}.{entry['name']}")):
            return
        value = _value(text, entry.end(), whole=True) or value
        yield _span(value)
        entry = _NEXT_ENTRY.match(text, value.end())


def _value(text: str, at: int, whole: bool = False) -> re.Match[str] | None:
    if quoted := _VALUES[0][whole].match(text, at):
        # The quote in `input("Password: ")` closes a string.
        is_cut = quoted.end() == len(text) or len(quoted["value"]) >= JUDGED // 2 or _CUT.fullmatch(quoted["value"])
        is_code = re.match(r"\s|[+.,;)\]}%](?:.*(?:\s|\\n)|\W*$|[\w$]+[+.]$)", quoted["value"])
        return quoted if (quoted["closed"] or is_cut) and not is_code else None
    return _VALUES[1][whole].match(text, at)


def _names_a_secret(value: str) -> bool:
    return is_variable(value) and bool(secrecy(value))


def _is_quoted(value: re.Match[str]) -> bool:
    return "quote" in value.re.groupindex


def _span(value: re.Match[str], in_query: bool = False) -> tuple[int, int]:
    return value.start("value"), value.start("value") + len(_content(value, in_query))


def _content(value: re.Match[str], in_query: bool = False) -> str:
    """A value without the punctuation that follows it."""
    content = value["value"]
    if _is_quoted(value) or content.endswith("..."):
        return content
    if content.startswith(("[", "<", "{", "${", "$(")):
        return content.rstrip(".,;:)")
    return (content.partition("&")[0] if in_query else content).removesuffix("**").rstrip(".,;:)]}>")


def _is_assigned_secret(name: str, before: str, level: Secrecy, assigned: re.Match[str], value: re.Match[str]) -> bool:
    content, text = _content(value), value.string
    if (name == "code" and len(content) < 16) or (_is_quoted(value) and echoes(name, content)):
        return False
    if before.endswith(_QUERY) and assigned[0] == "=" and len(content) >= 8 and content.isalnum():
        return True
    # The name is one part of an ARN or a URL.
    if assigned["sign"] == ":" and not assigned["space"] and (before.endswith(":") or content.startswith("//")):
        return False
    if _is_quoted(value) or value.start("value") > value.start():
        is_sentence = not _is_quoted(value) and not name.lower().endswith("authorization")
        return is_no_word(content, level) if is_sentence else is_secret(content, level)
    if content.startswith(("{", "[", "(")):
        return is_secret(content, Secrecy.LIKELY) and not is_expression(content[1:])
    is_tight = assigned["sign"] in ("=", ":-", "%3D") and not assigned["space"]
    # Environment variables, options and connection strings hold literal text.
    if is_tight and (name.isupper() or name.startswith("-") or before.endswith(("?", "&", ";"))):
        is_code = is_expression(content) and re.match(r"os\.|process\.|settings\.|config\.|self\.", content)
        return content != name and not is_code and is_secret(content, level)
    if is_expression(value["value"].rstrip(",;")) or is_expression(content):
        return False
    # `password: blue_otter` is configuration, whereas `password = user_input` and `password: SecretStr` are code.
    in_code = value["value"] != content or assigned[0].endswith(" = ") or content[:1].isupper()
    if is_variable(content) and (in_code or secrecy(content)):
        return False
    if is_no_word(content, level):
        return True
    # What is left is a plain word, which is a secret only where neither code nor a sentence goes on after it.
    if value["value"].endswith((",", ")")) or (not is_tight and not _LINE_END.match(text, value.end())):
        return False
    if name.startswith(("self.", "this.")) or assigned[0].startswith(('"]', "']")):
        return False
    starts_line = re.search(r"(?:^|\n|\\n|[\"'])[\s*#>-]*$", before)
    is_sure = is_tight or level == Secrecy.PASSWORD or starts_line
    return bool(is_sure) and len(content) > 3 and (is_tight or content == value["value"]) and is_secret(content, level)


def _beside(text: str, end: int, name: str, before: str, level: Secrecy) -> re.Match[str] | None:
    """The secret in a name-and-value pair, a call, a command, a table or a sentence."""
    paired = _PAIRED.match(text, end) if level >= Secrecy.KEY and _LABELLED.search(before[-60:]) else None
    if paired and (value := _value(text, paired.end())):
        is_code = not _is_quoted(value) and is_expression(value["value"])
        return value if not is_code and is_secret(_content(value), level) else None
    if (argument := _ARGUMENT.match(text, end)) and (value := _value(text, argument.end())):
        if argument["second"]:
            is_last = bool(re.search(r"\([^(),]*$", before)) and text.startswith(")", value.end())
            is_sure = is_last or (name.startswith("-") and not value["value"].startswith("-"))
        else:
            is_sure = argument[0] != "(" or bool(re.search(r"(?:^|\.)(?:set|with|pass)", name)) or before.endswith(").")
        if is_sure and not _names_a_secret(value["value"]):
            return value if is_secret(value["value"], level) else None
        return value if is_secret(value["value"], min(level, Secrecy.LIKELY)) else None
    if not (said := _SAID.match(text, end)) or not (value := _value(text, said.end())):
        return None
    content, is_next = _content(value), said[0].isspace()
    if not _is_quoted(value) and (is_expression(content) or re.match(r"--?[a-z-]+$|\(?[\w.-]+=[^=]", content)):
        return None
    is_sure = bool(
        (is_next and name.startswith("-") and not _ABOUT_AN_OPTION.fullmatch(content))
        or (is_next and (name in ("requirepass", "masterauth", "rootpw", "bindpw") or _DIRECTIVE.search(before + name)))
        or (_is_quoted(value) and (level == Secrecy.PASSWORD or name == "SECRET") and not _names_a_secret(content))
        or (level == Secrecy.PASSWORD and said[0].endswith((" is ", ": ")) and _LAST_NOUN.match(text, said.end()))
    )
    if is_sure:
        return value if is_secret(content, level) else None
    return value if (level > Secrecy.PIN or not is_next) and is_no_word(content, level) else None
