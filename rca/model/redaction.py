"""The markers that senders write in place of content that they withhold."""

import re

_WORDS = "redacted|scrubbed|filtered|masked|elided|hidden|omitted|removed|censored|sanitized"
_PERSONAL = r"EMAIL(?:_ADDRESS)?|PHONE(?:_NUMBER)?|PERSON|CREDIT_CARD|IBAN_CODE|IP_ADDRESS|US_SSN"
MARKER = (
    rf"(?i:[\[<](?:\w{{1,30}}[ _-]){{0,3}}(?:{_WORDS})(?:[ _:-][^\]>\n]{{0,80}})?[\]>]|__(?:{_WORDS})__)"
    rf"|\**\bREDACTED\b\**|\*{{3,}}+|<(?:{_PERSONAL})(?:_\d+)?>"
)
MARKER_ENDINGS = ("]", ">", "_", "*", "REDACTED")
_LONGEST = 200
_WHOLE = re.compile(rf'"?(?:{MARKER})"?')
_ANYWHERE = re.compile(MARKER.replace(r"\**\b", r"\b", 1))


def is_redacted(text: str) -> bool:
    """Whether a marker is all that is left of a value, which may have been written as a JSON string."""
    return len(text) <= _LONGEST and _WHOLE.fullmatch(text) is not None


def has_redaction(text: str) -> bool:
    return _ANYWHERE.search(text) is not None
