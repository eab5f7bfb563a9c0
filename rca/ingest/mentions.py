"""Tells whether raw input names a user or their traces. It decodes nothing, since the input may be beyond decoding."""

import json
import re
from collections.abc import Collection

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

_TRACE_ID_AS_TEXT = re.compile(rb"(?=([0-9a-fA-F]{32}))")
_TRACE_ID_IN_PROTOBUF = re.compile(rb"\n\x10(?=(.{16}))", re.DOTALL)
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")


class Mentions:
    def __init__(self, user_ids: Collection[str], trace_ids: Collection[str]) -> None:
        self._trace_ids = set(trace_ids)
        self._user = re.compile(b"|".join(form for user_id in user_ids for form in _forms(user_id)))

    def found_in(self, data: bytes) -> bool:
        return (
            bool(self._user.search(data))
            or any(found[1].decode().lower() in self._trace_ids for found in _TRACE_ID_AS_TEXT.finditer(data))
            or any(found[1].hex() in self._trace_ids for found in _TRACE_ID_IN_PROTOBUF.finditer(data))
        )


def _forms(user_id: str) -> list[bytes]:
    """Patterns for the id as a whole value: in protobuf, in JSON, and in JSON inside a string."""
    values = [AnyValue(string_value=user_id)]
    spellings = {json.dumps(user_id, ensure_ascii=escaped)[1:-1] for escaped in (False, True)}
    spellings |= {spelling.replace("\\", "\\\\") for spelling in spellings}
    forms = [b'"' + re.escape(spelling.encode()) + rb'\\*"' for spelling in spellings]
    if _WHOLE_NUMBER.fullmatch(user_id):
        values.append(AnyValue(int_value=int(user_id)))
        forms.append(rb'(?i:user[._]?(?:id)?\\*"\s*:\s*|"intValue"\s*:\s*)' + user_id.encode() + rb"\b")
    return forms + [re.escape(KeyValue(value=value).SerializeToString()) for value in values]
