"""Whether a value under a telling name is a secret, or a placeholder, a path, a message or code."""

import re

from rca.masking.names import FOREIGN_PASSWORD, Secrecy, secrecy, words

JUDGED = 256
"""How much of a value is read to judge it, so that rejecting one takes a bounded time."""
SCHEME = (
    r"(?i:bearer|basic|token|digest|api-?key|key|bot|ssws|negotiate"
    r"|ntlm|oauth|aws4-hmac-sha256|splunk|geniekey|klaviyo-api-key) +"
)

HARMLESS_COOKIES = (
    r"(?i:(?:[\w-]{0,20}(?:locale|lang|language|theme|tz|timezone|currency|country|region|consent\w{0,9}|mode|variant)"
    r"|_ga|_gid|path|domain|max-age|samesite)=[\w./%-]{0,40}+(?:; ?)?|[\w-]{1,40}=; ?"
    r"|(?:expires=[\w ,:-]{0,40}+|secure|httponly);? ?)"
)

_SCHEME = re.compile(SCHEME)
# Placeholders, references to variables or to a store of secrets, what is already hidden, and dates.
_STAND_IN = re.compile(
    r"\[masked\].*|\$\{.*|\$\([\w<].*|\{\{.*|<%.*|[#%]?\{[a-z_.]+[\[(].*|[#%]?\{[\w.:!\[\]'\" ()-]*\}"
    r"(?:[/:.-].*)?|<[\w .:/|'<>-]+>|\(\?P?[<:].*|\[[A-Za-z _-]+\]|%\w+%|%(?:\(\w+\))?[sv]"
    r"|\$(?:env:\w+|[A-Z_][A-Z\d_]*|[A-Za-z_]+(?:(?:\.|->)\w+)*|\d)|[:@][a-z_]+|![A-Za-z]+(?: .*)?|__[A-Z_]+__|\W{0,3}"
    r"|(?:[\w-]{0,12})(?:\*{3,}|•{3,}|[xX]{4,}(?:[_-][xX]+)*|\.\.\.|…)\w{0,4}|[xX]+"
    r"|(?i:(?:[a-z]{2,4}[_-])?(?:your|insert|replace|enter"
    r"|paste)[a-z _-]*|[a-z_-]*[_-]here|redacted|placeholder|todo|tbd|n/a)"
    r"|(?:arn|env|vault|file|secretsmanager|ssm):\S+|[a-z][a-z+]*://\S*|os\.environ/\w+|projects/\S+/secrets/\S+"
    r"|(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)|\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]+)?",
    re.DOTALL,
)
# The digits in these names are no sign of a password.
_TERM = (
    r"(?i:(?:sha|aes|rsa|utf|base|pkcs|(?:ml)?dsa|nistp|[hr]s|u?int|float|varchar)-?(?:8|12|16|32|44|64|128|256|384|512)"
    r"|(?:ed|x)(?:25519|448|509)|oauth2|pbkdf2|argon2|aws4|md5|b64|sha[12])"
)
_TERMS = re.compile(_TERM)
# Types, validation rules, versions and ranges, references to a vault, and names of algorithms.
_DECLARATION = re.compile(
    r"\[?(?:String|ID|Int|Boolean|Token|Text)!?\]?[!?]|(?:required|nullable|sometimes|string)(?:[|,][\w:=,.]+)+"
    r"|(?:[~^=v]|[<>~=]=?) ?\d+(?:\.[\dx*]+)+(?:[-+ ,].*)?|\d+\.\d+\.\d+(?:-[a-z]+[.\d]*)?|@[A-Z][\w.]+\(.*\)|#\{\w+\}#"
    r"|ENC[\[(].*|\(\([\w./-]+\)\)|ref\+\w+:.*|\[[a-z]+=\w+\]?|(?i:bcrypt|scrypt|argon2\w{0,2}|pbkdf2"
    rf"|(?:scram-|pbkdf2-)?{_TERM}|never|always|inherit|hashed|encrypted)|{HARMLESS_COOKIES}++|0x[\da-fA-F]{{40}}|%env\(.*"
    r"|\w+:\d+(?:\|\w+(?::\d+)?)+|\*[a-z]+\*|(?:\\*\|[A-Za-z_]+=?)+"
)
_LABEL = re.compile(
    rf"(?=[^\W\d_a-z]|.* )[^\d_]*?(?<![a-z])(?i:passwor[dt]|{FOREIGN_PASSWORD})(?: \D*|[:?.]?)"
    r"|Hasło|Şifre|Lösenord|Adgangskode|Passord|Salasana|Heslo|Jelszó|Parol[aă]|Kata [sS]andi|API[- ]\D+"
)
_RESOURCE = re.compile(
    r"(?!.*secret)(?=.*[-_])(?=.*(?:prod|stag|tls|cert|db|cred|webhook|password|token|regis|config|ssl|-com))"
)
_DIGEST = re.compile(r"(?:[A-Za-z][A-Za-z\d.]{0,13}[-_/]){2,}[\da-f]{16,}|(?:0x)?(?:[\dA-F]{16}|[\dA-F]{40})")
_QUANTITY = re.compile(r"\d{1,3}(?:-\w+|\w{0,2})$|v\d+\.")
_NAMED_THING = re.compile(r"[\d.,:-]+|[\w.+-]+@[\w-]+\.[a-z.]+|(?:[a-z]+-){2,}\w{1,10}|[A-Z]{2,6}\d{4,8}")
_NO_PASSWORD = re.compile(
    r"^[-/.$@#{]|=[^=]|@[\w-]+\.[a-z]|\.[a-z]{2,5}$|^(?:[A-Z]{1,6}-?[\d-]+|\d+-?[A-Za-z]{1,9}|[a-z]+[+@][a-z]+\d?|0x\w+)$"
)
_SEGMENT = r"(?:[A-Z]?[a-z\d._-]++|(?:[A-Z][a-z]{2,}+)++|[A-Z_.]++)"
_PATH = re.compile(
    rf"(?:~|\.\.?|\$\w+)?(?:/{_SEGMENT}(?=/|$))++/?|(?:~|\.\.?)/\S*|/"
    rf"(?:home|Users|tmp|var|etc|opt|srv|run|usr|mnt|app)/.*|[A-Z]:[\\/].*"
    r"|[\w./-]+\.(?:pem|key|json|ya?ml|txt|p12|pfx|jks|crt|env|csv|pdf|png|jpe?g|parquet|gz|log)"
)
# What an error says after "fetching the secret:" decides its verdict.
_OUTCOME = re.compile(
    r"\b(?:none|null|undefined|unset|empty|blank|optional|required|missing|invalid|valid"
    r"|expired|incorrect|wrong|revoked|unauthori[sz]ed|unauthenticated"
    r"|forbidden|denied|declined|rejected|refused|failed"
    r"|failure|unavailable|unreachable|throttled|exceeded|insufficient|mismatch|malformed|unknown|unsupported|disabled"
    r"|enabled|locked|blocked|pending|approved|authori[sz]ed|captured|completed"
    r"|voided|granted|accepted|success|succeeded|passed|skipped|updated|changed|hidden"
    r"|not|too|weak|[a-z]*(?:error|exception|timeout)|rate limit"
    r"(?:ed)?|e(?:conn[a-z]+|timedout|notfound|noent|acces|ai again))\b"
    r"|^no (?:such|match|access)|^(?:nil|true|false|yes|no|on|off|ok|value|data|result|str|string"
    r"|text|bytes|int|integer|number|bool|boolean|any|object|secret str|bearer|basic|include|omit"
    r"|same origin|await|new|set|read|write|present|configured|fail)$"
)
_MESSAGE = re.compile(
    r"^(?:no|is|are|was|has|does|doesn|can|please|enter|this|the (?:user|account|new|current))\b"
    r"|\b(?:must|should|cannot|needs?|characters|least|uppercase|password|passphrase|field)\b"
)
_PLAIN = re.compile(r"(?:[^\W\d_]|[ _.,:;'’/()-]|(?<![^\W_])\d{1,3}\b)+[!?]?")
# Words and short numbers with separators, as people name things.
_SLUG = re.compile(r"_*(?:(?:[a-z]{1,14}+\d?|[A-Z]{1,14}+\d?|(?:[A-Z]?[a-z]{2,14}+)++\d?|\d{1,8})(?:[-_./:#, ]++|$))++")
_SPOKEN = re.compile(
    r"(?!.*(?:[^aeiouy]{5}|q[^u]|[jvx][^aeiouypct]))(?=.*[aeiouy]).{3,}|pwd?|cfg|db|id|ctx|jwt|my|[io][snf]"
)
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|0x[\da-f]{40}", re.IGNORECASE)
_CALL = re.compile(
    r"[&*@$]?(?:[A-Za-z_]+(?:\d\d?[A-Z][a-z]{2}[A-Za-z]*)?|[a-z_][a-z\d_]*)"
    r"(?:(?:\??\.|::|->)\w+)*(?:!?\(|\[|<)[\w.$:&*,+\[\](){}<>=/-]*$"
)
_ATTRIBUTE = re.compile(r"[&*@$]?[A-Za-z_]+(?:\d\d?[a-z]*)?(?:(?:\??\.|::|->)[A-Za-z_]+\d?)+!?")


def is_secret(value: str, level: Secrecy) -> bool:
    value = value[:JUDGED].strip()
    if scheme := _SCHEME.match(value):
        value = value[scheme.end() :]
    if not level or _STAND_IN.fullmatch(value) or _PATH.fullmatch(value) or _DECLARATION.fullmatch(value):
        return False
    if level <= Secrecy.KEY and _DIGEST.fullmatch(value):
        return False
    if level == Secrecy.PIN:
        return re.fullmatch(r"\d{4,8}", value) is not None
    if level == Secrecy.POSSIBLE:
        return len(value) >= 20 and _is_generated(value) and value != value.lower() and not _UUID.search(value)
    if level == Secrecy.KEY:
        return len(value) >= 16 and _is_generated(value) and ":" not in value.removeprefix("base64:")
    if level == Secrecy.LIKELY:
        return len(value) >= 8 and _is_generated(value)
    is_count = level < Secrecy.PASSWORD and value.isdigit() and len(value) < 5
    is_location = level < Secrecy.PASSWORD and ("/" in value or _RESOURCE.match(value)) and value.islower()
    return not is_count and not (is_location and _SLUG.fullmatch(value)) and not _is_message(value, level)


def is_no_word(value: str, level: Secrecy) -> bool:
    """Whether a value is a secret in a place where the rest of a sentence could stand as well."""
    if level == Secrecy.PASSWORD:
        is_odd = re.search(r"[!@#$%^&*+\d]", _TERMS.sub("", value).lstrip("(*&")) and not _QUANTITY.match(value)
        return len(value) >= 6 and bool(is_odd or _is_generated(value)) and is_secret(value, level)
    return is_secret(value, min(level, Secrecy.LIKELY))


def stands_out(value: str, level: Secrecy, is_offered: bool) -> bool:
    """Whether a value looks like a secret by itself. One that the words before it offer may be a word and a number."""
    if " " in value or _NO_PASSWORD.search(value) or not is_no_word(value, level) or is_expression(value):
        return False
    if _UUID.search(value) or _DIGEST.fullmatch(value):
        return is_offered and level >= Secrecy.SECRET and bool(_UUID.fullmatch(value))
    is_random = len(re.findall(r"\d+|[A-Z]+", value)) >= 4 and _is_generated(value) and not _reads_as_words(value)
    if is_random and len(value) >= 16 and not re.search(r"(?:[-_/.][a-z]{3,}\b.*){2}|^[a-z]{2,}[-_]", value):
        # Ids and digests are mostly in one case.
        return is_offered or not (value.islower() or value.isupper())
    if level < Secrecy.PASSWORD or len(value) > 32 or not re.search("[A-Za-z]{2}|[a-z].*[A-Z]", value):
        return False
    is_mixed = all(re.search(kind, value) for kind in (r"\d", "[a-z]", "[!@#$%^&*+]"))
    return is_mixed or (is_offered and not re.search(r"[/.]|[-_].*[-_]|^[a-z]+[-_A-Z][a-z]+\d?$", value))


def echoes(name: str, value: str) -> bool:
    """Whether a constant holds its own name, as `RESET_PASSWORD = "auth/resetPassword"` does."""
    said, named = words(value[:JUDGED]), words(name)
    if len(named) < 2:
        return said == named and name.isupper()
    is_plain = re.fullmatch(r"(?!my|super)[A-Za-z_./:@\[\] -]+", value[:JUDGED])
    return bool(is_plain) and (said[-len(named) :] == named or (len(said) > 1 and said in (named[:-1], named[1:])))


def is_expression(value: str) -> bool:
    value = _TERMS.sub("Term", value)
    return bool(_CALL.match(value) or (_ATTRIBUTE.fullmatch(value) and _reads_as_words(value)))


def is_variable(value: str) -> bool:
    value = _TERMS.sub("Term", value)
    if not re.fullmatch(r"(?![Mm]y|[Ss]uper)[&*]?(?:[A-Za-z_]+|[a-z_]+\d)", value) or not _reads_as_words(value):
        return False
    return len(words(value.rstrip("0123456789"))) > 1 or (len(value) < 12 and bool(secrecy(value)) and value.isalpha())


def _reads_as_words(value: str) -> bool:
    """Random letters change case every second letter or so, and words do not."""
    parts = words(value)
    spoken = [part for part in parts if _SPOKEN.fullmatch(part)]
    return sum(map(len, spoken)) >= 0.75 * sum(map(len, parts))


def _is_generated(value: str) -> bool:
    value = _TERMS.sub("_", value.strip("()[]{}<>").lstrip("*"))
    if " " in value or not value.isascii() or _NAMED_THING.fullmatch(value):
        return False
    if re.search(r"[\d!@#$%^*+]", value):
        return not _SLUG.fullmatch(value) and not is_expression(value)
    is_mixed = len(value) >= 12 and value != value.lower() and not _reads_as_words(value)
    return is_mixed or re.search(r"[a-z]{16}|[A-Z]{16}", value) is not None


def _is_message(value: str, level: Secrecy) -> bool:
    if (not value.isascii() and not re.search(r"[!-~]{4}", value)) or _LABEL.fullmatch(value):
        return True
    if " " not in value and (re.search(r"[A-Za-z]\d|\d{4}", value) or not _SLUG.fullmatch(value)):
        return False
    said = " ".join(words(value))
    if level == Secrecy.PASSWORD and said.startswith("my "):
        return False
    if " " in value:
        return bool(
            _OUTCOME.search(said) or _MESSAGE.search(said) or (level < Secrecy.PASSWORD and _PLAIN.fullmatch(value))
        )
    return bool(_OUTCOME.search(said)) or value in ("Password", "Secret", "Authorization")
