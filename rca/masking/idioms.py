"""Places that hold a secret though no name stands before it: URLs, commands, headers and private keys."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rca.masking.names import Secrecy
from rca.masking.values import HARMLESS_COOKIES, is_secret, stands_out
from rca.model.spans import MASK


class _Idiom(NamedTuple):
    hint: str
    """Found by RE2. `pattern` starts where it starts, or, if it looks back, ends where it ends."""
    pattern: str
    """The last group that takes part in a match is the secret."""
    level: Secrecy = Secrecy.PASSWORD
    looks_back: bool = False
    guess: bool = False
    """The place holds other things too, so the value must look like a secret by itself."""

    def holds(self, value: str) -> bool:
        return stands_out(value, self.level, True) if self.guess else not self.level or is_secret(value, self.level)


_Q = r"\\{0,15}[\"']"
_ARGUMENT = rf"(?:{_Q}([^\"'\n]{{1,200}}?){_Q}|(?!-)([^\s\\\"'`;|]{{1,200}}))"
_IN_COMMAND = r"(?:(?! && | \| |\\n\w).|(?<=\\)\n){0,400}?"
_NEXT = rf"(?: |{_Q}, ?{_Q})"
_GAP = r"[\\\"', ]+"

_JOINED = r"(?: +| ?\\*[\"'] ?[+,] ?\\*[\"'])"
_FIRST = r"(?<![^\s\"'`])([^\s\\\"'`]+)[\\\"'`]* \w+ (?:my|the|y?our) [\w ]+$"
# Calls that take a password or a key by position.
_CALL_HINT = (
    r"(?i:connect(?:ion)?|log_?[io]n|sign_?in|auth(?:enticate)?|credentials?|bind(?:_s)?|(?:password|_pw)(?:_set)?|pdo"
    r"|(?:crypt|store|hmac|wifi)(?:\.\w+)?|hashpw|basic|(?:create|add)_?(?:super)?user|fernet|ftp|imap|smtp|mysqli"
    r"|sequelize|client)\((?:[\w$.&]+,|\s|\\+n)*b?\\*[\"']"
)
_CALL = re.compile(_CALL_HINT)
_CALL_ARGUMENT = re.compile(rf"(?:\s|\\+n){{0,40}}(?:[\w(]{{0,5}}{_Q}([^\"'\n]{{0,200}}?){_Q}|[\w$.&]{{1,60}})[,).]")
# The entries under a Kubernetes object's `data`, which kubectl prints before `kind` and people write after it.
_BREAK = r"(?:\r?\n|\\{1,8}n)"
_DATA_HINT = rf"(?:data|stringData):{_BREAK} +[\w.-]+: "
_DATA = re.compile(rf"(?:(?<!\w)|(?<=\\n))(?:data|stringData):(?={_BREAK}( {{1,40}}+))")
_DATA_ENTRY = re.compile(rf"{_BREAK}( {{1,40}}+)[\w.-]{{1,253}}: (?:{_Q})?([^\s\\\"']+)(?:{_Q}(?={_BREAK}))?")
_KIND = re.compile(rf"{_BREAK}? {{0,40}}kind: (\w+)")


def _after(hint: str, unless: str = "") -> _Idiom:
    return _Idiom(hint, rf"{unless}(?:{hint}){_ARGUMENT}(?<![.,)])", guess=True)


def _option(programs: str, option: str, value: str = _ARGUMENT) -> _Idiom:
    """A command is a line for the shell, or a list of arguments."""
    hint = rf"(?:{programs})(?:{_GAP}[^\s\\\"',]+)?{_GAP}-"
    option = option.replace(" ", _NEXT)
    return _Idiom(hint, rf"(?<![a-mo-z])(?:{programs})(?={_NEXT}){_IN_COMMAND}{_NEXT}(?:{option})(?!{_Q}[,\]]){value}")


_IDIOMS = (
    _Idiom(
        r"(?:PRIVATE KEY(?: BLOCK)?|Static key V1)-----",
        r"[\w ]+-----(?=[\s\\nr]{0,40}(?:[\w+/]{8}|[\w-]{4,12}: ))(?:\s|\\+[nr])*"
        r"((?:[\w+/=\s:,.()@]|\\++[nr/]|-(?!--))*[\w+/=])",
        Secrecy.NONE,
    ),
    _Idiom(r"Private-Lines: ", r"\S+ \d+(?:\s|\\+[nr])+((?:[A-Za-z\d+/=]{4,}+(?:\s|\\+[nr]|$)+)+)", Secrecy.NONE),
    _Idiom(
        r"://[^\s/:@\"]*(?::[^\s\"@:]*[@:]|@)",
        r"://(?:[^\s/:\"']{0,200}:(?!\d{1,5}(?:[/?#,]|\\)|(?:pass(?:word)?|PASSWORD|pwd|token)@)"
        r"([^\s\"'@]{1,200}(?:@[^\s\"'@/,]{1,60}(?=@)){0,4})|(?<=[ps]://)([\w.~%-]{20,200}))@(?=[\w\[/${<])",
    ),
    _Idiom(r"@(?:tcp|unix)\(", r"\b[\w.-]+:([^\s\"']+)@(?:tcp|unix)\($", looks_back=True),
    _Idiom(r"sqlplus |expdp |impdp |oracle:thin:", r"(?:\w+ (?:-\w+ )?|oracle:thin:)\w{1,64}/([^\s@\"']{1,200})"),
    _Idiom(r":(?:5432|\*):[\w*-]+:[\w*-]+:", r":[^:]+:[^:]+:[^:]+:([^\s\\\"']{4,200})"),
    _Idiom(
        r"hooks\.slack\.com/|/bot/v2/hook/|discord(?:app)?\.com/api/webhooks/"
        r"|\.office\.com/webhook|hooks\.zapier\.com/",
        r"(?:hooks\.\w+\.com/[a-z]+|/bot/v2/hook|[\w.]+/api/webhooks|[\w.]+/webhook\w{0,2})/([\w/@-]+)",
        Secrecy.NONE,
    ),
    _Idiom(rf"(?i:bearer){_JOINED}[\w.~+/=-]{{6}}", rf"\w+{_JOINED}([\w.~+/=|:%-]*[\w+/=])", Secrecy.LIKELY),
    _Idiom(r"(?i:authorization): [\w-]+ ", r"\S+ \S+ (?!\w+=[^=\s])([\w.~+/=:-]{16,})", Secrecy.LIKELY),
    _Idiom(r"Signature=[\da-f]{32}|infura\.io/v3/\w", r"(?:\w+=|[\w.]+/v3/)([\w.-]+)", Secrecy.LIKELY),
    _Idiom(r"vault login \w|(?:login|unseal) [\w+/]{24}", r"(?:vault )?\w+ ([\w.+/=-]+)", Secrecy.LIKELY),
    _Idiom(r"Basic +[A-Za-z\d+/]{12}", r"\w+ +([A-Za-z\d+/]+={0,2})", Secrecy.LIKELY),
    _Idiom(
        r"(?i:cookie)[\\\"']*(?:: ?| ?= ?)[\\\"']*[\w.-]+=",
        rf"\w+[\\\"':= ]+(?!{HARMLESS_COOKIES}{{1,20}}+(?![\w=+.%-]))"
        r"([\w.-]+=(?![$<{\[])[^\s\\\"';]*(?:; ?[\w.-]{1,100}=[^\s\\\"';]*)*)",
        Secrecy.NONE,
    ),
    _Idiom(
        r"(?i:identified (?:by|with) )",
        rf"(?<! is )(?i:\w+ (?:with \w{{1,40}} )?by (?:password )?)(?={_Q}|\S{{0,40}}[\d;]){_ARGUMENT}",
    ),
    _Idiom(r"SecureString (?:-String )?[\\\"']", rf"\w+ (?:-String )?{_ARGUMENT}"),
    _Idiom(r"(?i:mnemonic)\W+[a-z]+ ", r"\w+\W+((?:[a-z]{3,8} ){11,23}[a-z]{3,8})", Secrecy.NONE),
    _Idiom(
        r"(?:[aA]uth(?: ?= ?)?|[cC]redentials?|[lL]ogin|Authentication|(?:^|[^.])authenticate)\([^\s(),]+, ?\\*[\"']",
        rf"[^(]+\([^,]+, ?(?={_Q}){_ARGUMENT}(?=\)|\.toChar)",
    ),
    _Idiom(r"getConnection\(", rf"\w+\([^,\n]{{1,200}},(?:[^,)]{{1,80}},)?+\s{{0,40}}(?={_Q}){_ARGUMENT}"),
    _Idiom(
        r"\| ?(?:sudo -S|(?:sudo )?chpasswd|(?:docker|podman|helm registry) login|passwd |\w+ secrets? (?:create|put))"
        r"|> ?[\w/.~-]*(?:secrets/|(?:password|_pass|token)(?:\.txt|[^\w.]|$))",
        rf"(?:echo|printf) (?:-[ne] )?(?:{_Q})?(?:\w+:(?=.*chpasswd))?([^\s\\\"']+)(?:\\+n|\n)?(?:{_Q})? ?[|>][^|>]+$",
        looks_back=True,
    ),
    _Idiom(
        r"(?i:(?:in|into|as|for) (?:the |my |your |\w+ \d+ )?[\\\"'#(]*password)",
        rf"(?i:typ|enter|fill|input|us)\w{{0,3}} (?:in )?(?={_Q}|\S+[\d!@#A-Z]){_ARGUMENT} \w+ (?:\w+ ){{0,2}}\S+$",
        looks_back=True,
    ),
    _Idiom(r" (?:is|as|was) (?:my|the|y?our) (?:\w+ )?(?:password|API key|token)", _FIRST, looks_back=True, guess=True),
    _after(r"/(?:user|u):\S+ (?:/p:)?|(?:LOGIN|sp_addlogin|kinit) \S+ (?:<<< )?|\bAUTH (?:[a-z]+ |PLAIN )?"),
    _after(r" -[uUl] \S+ (?:-\w \S+ )?-[pPw] |(?:login|auth|unlock|snmp)[\w-]* (?:\S+ )?-[ptkc] ", "(?<!mysql)"),
    _after(r"(?i:log ?in|creds|credentials)(?::| is| are| with| as) [\w.@-]+ ?[/:] ?|btoa\(\\*[\"'][\w.@-]*:"),
    _after(r"alias set \S+ \S+ \S+ |SETUSER \S+ on >|(?:snmp-server|wpa_passphrase|enable secret) \w+ "),
    _Idiom(r" [-/](?:r?p|P|pw) \S*(?:[A-Z][a-z]|[a-z][A-Z])", rf"(?<!mkdir|mysql|rsync) \S+ {_ARGUMENT}", guess=True),
    _Idiom(r"secrets? (?:set|create) ", rf"\w+ {_IN_COMMAND} --(?:value|body)[ =]{_ARGUMENT}", guess=True),
    _Idiom(r"/(?:reset|magic|invit|verify|confirm)[\w-]*/\w{20}", r"/[\w-]+/([\w.-]+)", Secrecy.LIKELY, guess=True),
    _Idiom(r"htpasswd -", rf"\w+ -\w{{0,4}}b\w{{0,4}} (?:\S{{1,200}} ){{1,2}}(?![>|&]){_ARGUMENT}"),
    _Idiom(
        r"net user |rabbitmqctl (?:add_user|change_password) ",
        rf"\w+ \w+ \S{{1,80}} (?!/)(?={_Q}|\S{{1,80}}(?: /|$)|\S{{0,80}}\d){_ARGUMENT}",
    ),
    _Idiom(r"(?i:set password) ", rf"(?i:set password (?:for \S{{1,100}} )?= ?(?:password\()?)(?={_Q}){_ARGUMENT}"),
    _Idiom(r"jwt\.(?:sign|verify|encode|decode)\(", rf"[\w.]+\((?:\{{[^}}]{{0,200}}\}}|\w+), (?={_Q}){_ARGUMENT}"),
    _option(
        "curl|https?|smbclient|rpcclient",
        rf"(?:-[a-zA-Z]{{0,3}}u ?|-U |-a |--(?:proxy-)?user |--user=|--auth )(?:{_Q})?",
        r"(?:[^\s:%\"']{0,100}[:%](?!//)([^\s\\\"'`]+)|([\w-]{20,200}):)",
    ),
    _option("mysql(?:dump|admin|import|sh)?|mariadb(?:-dump)?|7za?|unrar", "-p"),
    _option(
        "sshpass|mongo(?:sh|dump|restore|export|import)?|cqlsh|"
        "(?:docker|podman|az|oc|cf|registry|skopeo)(?: |\\W{3,8})login",
        "-p ?",
    ),
    _option("sqlcmd|bcp|zip|ipmitool|mosquitto_[ps]ub", "-P ?"),
    _option("(?:redis|valkey)-cli", "-a "),
    _option("ldap(?:search|add|modify|delete|whoami)", "-w ?"),
    _option("lftp", r"-u [\w.@-]{1,80},"),
    _option("ssh-keygen", "-[NP] "),
    _option("openssl", r"(?:-k |-pass\w{0,3} pass:)"),
    _option("curl", rf"-b (?:{_Q})?", r"([\w.-]{1,100}=[^\\\"'\s]{1,400}(?:(?<=;) [^\\\"'\s]{1,400}){0,20})"),
)
IDIOM_HINT = "|".join([*(f"(?:{idiom.hint})" for idiom in _IDIOMS), _CALL_HINT, _DATA_HINT])
_COMPILED = [(re.compile(idiom.hint, re.ASCII), re.compile(idiom.pattern, re.ASCII), idiom) for idiom in _IDIOMS]


def secrets_in_idioms(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Where the secrets are that the hint between `start` and `end` points to."""
    for hint, pattern, idiom in _COMPILED:
        if hint.match(text, start, end):
            match = pattern.search(text, max(0, start - 120), end) if idiom.looks_back else pattern.match(text, start)
            if match and match.lastindex and idiom.holds(match[match.lastindex]):
                yield match.span(match.lastindex)
    if _CALL.match(text, start, end):
        yield from _positional(text, start)
    if data := _DATA.match(text, start, end):
        yield from _kubernetes_secrets(text, data)


def _kubernetes_secrets(text: str, data: re.Match[str]) -> list[tuple[int, int]]:
    values, at = [], data.end()
    while (entry := _DATA_ENTRY.match(text, at)) and entry[1] == data[1]:
        values += [entry.span(2)] if is_secret(entry[2], Secrecy.SECRET) else []
        at = entry.end()
    following = _KIND.match(text, at)
    kinds = (
        [following[1]] if following else re.findall(r"kind: (\w+)", text[max(0, data.start() - 1000) : data.start()])
    )
    return values if kinds[-1:] == ["Secret"] else []


def _positional(text: str, start: int) -> Iterator[tuple[int, int]]:
    """A host or a user comes first and a database last, so the password is the first later argument to stand out."""
    at, leads = text.index("(", start) + 1, text.startswith(("crypt", "hashpw", "auth("), start)
    for place in range(6):
        if not (argument := _CALL_ARGUMENT.match(text, at)) or argument[1] == MASK:
            return
        at, value = argument.end(), argument[1] or ""
        is_user = place < 2 and argument[0].endswith(",") and re.fullmatch(r"[a-z_.]+\d{1,2}", value)
        if not is_user and stands_out(value, Secrecy.PASSWORD if place or leads else Secrecy.LIKELY, is_offered=True):
            yield argument.span(1)
            return
