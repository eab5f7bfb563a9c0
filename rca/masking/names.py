"""What a name says about its value, in any case style."""

import re
from enum import IntEnum
from functools import lru_cache


class Secrecy(IntEnum):
    """The surer the name, the less the value has to look like a secret."""

    NONE = 0
    PIN = 1
    POSSIBLE = 2
    KEY = 3
    LIKELY = 4
    SECRET = 5
    PASSWORD = 6


FOREIGN_PASSWORD = "contraseña|senha|kennwort|wachtwoord|mot.de.passe|[пП]ароль|비밀번호|密码|口令|パスワード"
_PASSWORD = (
    "pass_?(?:word|phrase|code)|passw(?:or)?[dt]|pwd|(?:require|store|key"
    "|ssh|db)pass|(?:root|bind)pw|masterauth|(?:seed|recovery)_?phrase"
    f"|{FOREIGN_PASSWORD}"
)
_SECRET = (
    "secret|psk|authorization|cookie|密钥|秘钥|令牌|(?:access|refresh"
    "|auth|api|id|session|bearer|security|private|bot|csrf)_?token"
    "|(?:api|access|private|secret|subscription|account|signing|encryption|master|license|auth|shared)_?key"
)
COLLECTIONS = ("secrets", "keys", "tokens", "passwords", "cookies")
"""Names of mappings whose entries are secrets, whatever each is called."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-zñ]+|\d+|[^\W\dA-Za-z_]+")
_KEYWORD = re.compile(
    rf"(?:(?P<PASSWORD>{_PASSWORD}|(?:db|smtp|mail|redis|user"
    rf"|admin|proxy|root)_pass)|(?P<SECRET>{_SECRET}|\bpass|_pass)"
    r"|(?P<LIKELY>token|credential|(?:\b|_)(?:o?auth|cred|pw|pat|jwt|bearer|salt|hmac|signing|appkey|phpsessid|jsessionid)"
    r"|connect_sid|honeycomb_team|(?:amz|goog)_signature|(?:recovery|backup|auth|authorization)_code)"
    r"|(?P<KEY>_key)|(?P<POSSIBLE>\bkey|(?:\b|_)session)|(?P<PIN>(?:\b|_)(?:pin|t?otp)))(?P<plural>s)?(?![a-z])"
)
_OTHER_MEANING = re.compile(
    r"(?:page|next|prev|previous|continuation|continue|cursor|pagination|paging|sync|delta|skip|resume|scroll|start"
    r"|starting|idempotency|request|cancel|cancellation|max|input|output|prompt|completion|total|stop|[be]os|pad|unk"
    r"|special|base|quote|from|to|design|public_key)_?tokens?$"
    r"|(?:public|pub|publishable|site|host|cache|idempotency|dedup|dedupe|partition|sort|range|hash|row|shard|foreign"
    r"|unique|object|s_3|file|blob|bucket|storage_object|issue|project|parent|space|group|lookup|message|item"
    r"|record|entity|translation|i_18_n|label|tag|field|flag|feature|lock|redis_cache|start|evaluated|next|kms|map"
    r"|correlation|trace|task|job|event|resource|asset|image|query|index|parameter|attribute|metric|websocket|password)_keys?$"
    r"|(?:boarding|first|second|single|multi|day|season|render|low|high|tests?|checks?)_pass$"
    r"|(?:^|_)(?:has|is|use|requires|needs|enable|allow|show"
    r"|no|without|ask|forgot|min|max|num|hashed|existing|fortune)_(?:api_)?[a-z]+$"
)
_DESCRIBING = re.compile(
    r"_(?:id|url|uri|endpoint|host|port|domain|file|filename|path|dir|location|name|arn|ref|reference|env|var|type|kind"
    r"|mode|method|scheme|format|algorithm|alg|provider|source|store|manager|version|region|scope|header|field|param"
    r"|label|title|description|hint|placeholder|pattern|regex|example|enum|required|policy|rule|length|len|size|min|max"
    r"|minimum|maximum|count|limit|usage|used|ttl|timeout|age|day|expiry|expire|expiration|at|date|time|changed|created"
    r"|updated|enabled|status|state|error|message|reason|hash|digest|sha|fingerprint|thumbprint|checksum|prefix|suffix"
    r"|last|user|username|email|owner|issuer|audience|address|symbol|attempt|strength|stdin|selector|alias|score|number"
    r"|code|properties|consent|uuid|link|prompt)s?(?![a-z])"
)
# `resetPassword` names an action, a route or a label more often than a password.
_ACTION = re.compile(
    r"(?:reset|change|generate|update|hide|toggle|invalid|wrong|enter|copy|key|label|btn|error|field|param)_pass"
)
_STILL_THE_SECRET = re.compile(
    r"(?:_(?:\d+|v|value|string|text|plain|raw|data|base|b|hex|confirm|confirmation|again|repeat|old|new|current|input"
    r"|prod|production|staging|dev|test|live|primary|secondary|key|token|pass))*"
)


def words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=8192)
def _secrecy(name: str) -> Secrecy:
    joined = "_".join(words(name))
    found = list(_KEYWORD.finditer(joined))
    if not found:
        return Secrecy.LIKELY if name.endswith("sessionid") else Secrecy.NONE
    head, tail = joined[: found[-1].end()], joined[found[-1].end() :]
    if _DESCRIBING.search(tail) or _OTHER_MEANING.search(head):
        return Secrecy.NONE
    if head.endswith(("primary_key", "secondary_key")):
        return Secrecy.POSSIBLE
    # In `SECRET_KEY_BASE` the first keyword decides, and in `password_reset_token` the last.
    levels = []
    for match in found:
        level = next(level for level in list(Secrecy)[1:] if match[level.name])
        is_plain = not match["plural"] and _STILL_THE_SECRET.fullmatch(joined, match.end())
        levels.append(level if is_plain else min(level, Secrecy.LIKELY))
    if _ACTION.match(joined):
        return min(max(levels), Secrecy.LIKELY)
    # The name of an environment variable is chosen with more care than a field's.
    if re.fullmatch(r"[A-Z\d_]+_(?:TOKENS?|PW|PASSWORD_\w+)", name):
        return max(*levels, Secrecy.SECRET)
    return Secrecy.KEY if name == "KEY" else max(levels)


def secrecy(name: str) -> Secrecy:
    return _secrecy(name[-80:])
