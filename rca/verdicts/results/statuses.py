"""Finds the HTTP status that an error quotes."""

import re

_REASONS = (
    r"bad request|unauthori[sz]ed|payment required|forbidden|method not allowed|request time-?out|conflict|gone"
    r"|unprocessable|too many requests|internal server error|bad gateway|service (?:temporarily )?unavailable"
    r"|gateway time-?out|client error|server error"
)
# "Order 503 not found" quotes no status.
HTTP_REASONS = rf"{_REASONS}|(?:(?<=404.)|(?<=404..)|(?<=404...))not found"
STATUS_LINE = re.compile(
    rf"(?:http(?:/[\d.]+)? ?|(?:client |server )?error '?)?[45]\d\d[ :-]+(?:{HTTP_REASONS})", re.IGNORECASE
)

_CODE = re.compile(r"[45]\d\d")
_STATUS = re.compile(
    rf"\b([45]\d\d)[ :,(-]+(?:{HTTP_REASONS})"
    r"|(?:\bhttp(?:/[\d.]+)?(?: ?(?:status ?)?error)?|\bstatus(?:[ _]?code)?|\b(?:error|response)[ _]code|\bapi ?error"
    r"|\b(?:server|client)[ _]error|\b(?:returned|responded|answered|replied|failed)(?: with)?(?: an?| code)?"
    r"|(?:请求|调用|数据)失败|\(code|^code|^error|状态码|返回)"
    r"[ :=：'\"(]*([45]\d\d)(?![\w.-]*\w)(?! (?:rows|items|results|records|bytes))"
    r"|(?:\b(?:failed to|error) [a-z ]+: (?=\d+(?:$| - ))|(?:^|(?:error|exception): )(?=\d+(?::| - ))"
    r"|https?://\S+: |<response \[|[a-z:] [(\[](?=(?:40[1-4]|429|50[234])[)\]])"
    r"|\b(?:api|http) ?(?:error|exception):? [(<]\w* ?)([45]\d\d)\b",
    re.IGNORECASE | re.ASCII | re.MULTILINE,
)


def status_in(text: str, types: list[str]) -> int:
    if _CODE.search(text) and (found := _STATUS.search(text)):
        return int(found[1] or found[2] or found[3])
    # The conventions let `error.type` be the status code.
    return next((int(name) for name in types if _CODE.fullmatch(name) and name.isascii()), 0)
