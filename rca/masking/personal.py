"""Masks personal data, by its shape and by the names of fields."""

import re
from typing import Any

from rca.masking.structure import Masker, is_credential
from rca.masking.text import has_hint, without_credentials
from rca.model.spans import MASK

_PERSONAL = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?<![\w.+-])([\w.+-]{1,64}@[A-Za-z\d-]{1,63}(?:\.[A-Za-z\d-]{1,63}){0,6}\.[A-Za-z]{2,24})",
        r"(?<![\w.-])(\d{3}-\d{2}-\d{4}|\d{6}(?:19|20)\d{9}[\dXx])(?![\w-])",
        r"(?<![\w.-])([3-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d{2}[ -]?\d{6}[ -]?\d{5})(?![\w-])",
        r"(?<![\w:+])(\+\d{1,3}(?:[ .-]?\(?\d\)?){7,12})(?!\w)",
        r"(?<![\w.-])((?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}|1[3-9]\d[ -]?\d{4}[ -]?\d{4})(?![\w-])",
        r"(?<![\w.])((?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d))(?!\w|\.\d)",
        r"\b([A-Z]{2}\d{2}(?: ?[A-Z\d]{4}){1}(?: ?\d{4}){2,6}(?: ?\d{1,3})?)\b",
    )
]
_PERSONAL_FIELD = re.compile(
    r"(?i)(?:e-?mail(?:[-_ ]?address)?|(?:phone|mobile)(?:[-_ ]?(?:number|no))?"
    r"|(?:first|last|full|given|family|middle|sur|customer|passenger|patient|holder|contact)[-_ ]?name"
    r"|address(?:[-_ ]?(?:line)?[-_ ]?\d)?|street|post(?:al)?[-_ ]?code|zip[-_ ]?code|birth(?:day|[-_ ]?date)?"
    r"|(?:card|passport|account)[-_ ]?(?:number|no)|(?:^|[-_. ])(?:dob|ssn|zip|iban|cvv|cvc|tel|passport)"
    r"|姓名|手机号?|电话|邮箱|地址|身份证号?)$"
)


def mask_personal(value: Any) -> Any:
    """Like `mask_credentials`, and without e-mail addresses, phone, card and identity numbers, and such fields."""
    return _MASKER.mask(value)


def _is_personal(name: str, value: object) -> bool:
    return bool(_PERSONAL_FIELD.search(name[-40:])) or is_credential(name, value)


def _without_personal_data(text: str) -> str:
    if has_hint(text):
        text = without_credentials(text)
    for pattern in _PERSONAL:
        text = pattern.sub(MASK, text)
    return text


_MASKER = Masker(_without_personal_data, _is_personal, has_work=bool)
