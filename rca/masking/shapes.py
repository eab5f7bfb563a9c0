"""Keys that are known by their own shape, wherever they stand."""

import re

_PREFIXED = (
    r"sk-[\w-]{16}|[sr]k_(?:live|test|prod)_\w{10}|(?:whsec|sk|gsk|hf|npm"
    r"|r8|api_org|ntn|secret|figd|sbp|nfp|rnd|tgp_v1|e2b)_[A-Za-z\d]{28}"
    r"|gh[pousr]_\w{20}|github_pat_\w{20}|gl(?:pat|ptt|rt|dt|cbt|soat|oas)-[\w.-]{16}|gl(?:sa|c)_[\w+/=]{30}"
    r"|xox[a-z](?:\.xox[a-z])?-[\w-]{10}|xapp-\d-[\w-]{10}|(?:AKIA|ASIA)[A-Z\d]{16}|LTAI[A-Za-z\d]{16}|ABSK[\w+/=]{40,}"
    r"|AIza[\w-]{30}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20}|1//0[\w-]{30}|SG\.[\w-]{16,}\.[\w-]{16}|hv[sbr]\.[\w-]{20}"
    r"|(?:xai|pplx|nvapi|tvly|csk|pypi|xkeysib|xsmtpsib|PMAK|NRAK"
    r"|CFPAT|tskey|pul|sq0atp|sq0csp|dp\.(?:pt|sa|ct))[-.][\w-]{22}"
    r"|(?:do[opr]_v1|shp(?:at|ss|ca|pa)|lin_(?:api|oauth)|lsv2_"
    r"(?:pt|sk)|pcsk|dckr_(?:pat|oat)|sntry[su]|pscale_(?:tkn|pw)"
    r"|sb_secret|rubygems|ph[xs]|jina|bkua|CCIPAT|rpa|vc[pk]|HRKU|wandb_v1|apify_api|napi)[_-][\w+/=-]{22,}"
    r"|(?:fc|key)-[\da-f]{32}|dapi[\da-f]{32}|SK[\da-f]{32}"
    r"|re_[A-Za-z\d]{8}_[A-Za-z\d]{20}|fw_[A-Za-z\d]{22}|dp\.st\.[\w.-]{30,}"
    r"|pat-(?:na|eu)\d-[\w-]{30}|pat[A-Za-z\d]{14}\.[\da-f]{40}"
    r"|AT[AC]TT[\w=-]{30,}|ATBB\w{24}|AKCp\w{40}|sl\.[\w.-]{60,}"
    r"|EAA[A-Za-z\d]{60}|sq[apu]_[\da-f]{40}|ops_eyJ[\w+/=]{30,}"
    r"|FlyV1 fm\d\w?_[\w+/=,]{30,}|fo1_[\w-]{30}|AGE-SECRET-KEY-1\w{20}"
    r"|(?:\$(?:2[abxy]|[156y]|apr1|argon2i?d?|scrypt|pbkdf2[\w-]*)|pbkdf2_sha\d+|SCRAM-SHA-256)\$[\w$./+=,:]{24,}"
    r"|dt0c01\.\w{24}\.\w{20}|eyJ[\w-]{8,}\.[\w-]{8,}\.(?:[\w-]*\.[\w-]+\.)?|bot\d{6,12}:[\w-]{30}|\d{8,10}:AA[\w-]{30}"
)
# Taking the rest of the word also means that no part of it is searched twice.
SHAPE = rf"(?:{_PREFIXED})[\w-]*"

_START = re.compile(r"(?<![A-Za-z\d+])|(?<=\\[nrt])|(?<=%3D|%20|%22)")
_NO_KEY = re.compile(r"[\w-]{0,14}?[xX*]{8}|(?:(?:[a-z]{1,14}|[A-Z]{1,14}|v?\d{1,4})(?:[-_]{1,2}|$))+$")


def is_key(text: str, start: int, end: int) -> bool:
    """Rules out the inside of a word, a placeholder, and a name such as `sk-learn-compatible-model`."""
    return bool(_START.match(text, start)) and not _NO_KEY.match(text[start:end])
