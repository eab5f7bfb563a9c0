"""Reads the attributes of OTLP's protobuf encoding, each distinct one once."""

import base64
from collections.abc import Iterable
from itertools import chain, compress, filterfalse, repeat
from operator import eq
from typing import Any

from google.protobuf.message import DecodeError

from rca.ingest.otlp.schema import KeyValue, KeyValueColumns
from rca.ingest.otlp.values import MAX_NESTING, TOO_DEEP, finite

_MARK = "\0"
_DIVIDER: bytes = KeyValueColumns(key=[_MARK], value={"string_value": [_MARK]}).SerializeToString()


class AttributeCache(dict[bytes, tuple[str, Any]]):
    def __missing__(self, encoded: bytes) -> tuple[str, Any]:
        pair = self[encoded] = _attribute(encoded)
        return pair

    def read(self, encoded: Iterable[bytes]) -> dict[str, Any]:
        return dict(map(self.__getitem__, encoded))

    def read_each(self, lists: list[list[bytes]]) -> list[dict[str, Any]]:
        self._add_texts(list(filterfalse(self.__contains__, dict.fromkeys(chain.from_iterable(lists)))))
        return list(map(dict, map(map, repeat(self.__getitem__), lists)))

    def _add_texts(self, new: list[bytes]) -> None:
        """Parses them all in one call, which is several times faster. What is not plain text is left to be missed."""
        try:
            columns = KeyValueColumns.FromString(_DIVIDER.join([b"", *new, b""]))
        except DecodeError:
            return
        keys, texts = _after_marks(columns.key[:]), _after_marks(columns.value.string_value[:])
        if len(keys) == len(texts) == len(new) and _MARK not in keys:
            self.update(compress(zip(new, zip(keys, texts, strict=True), strict=True), map(_MARK.__ne__, texts)))


def _after_marks(column: list[str]) -> list[str]:
    """Each attribute's own entry, or the next mark if it has none. An entry that equals the mark makes one too many."""
    return list(compress(column[1:], map(eq, column, repeat(_MARK))))


def _attribute(encoded: bytes, depth: int = 0) -> tuple[str, Any]:
    try:
        pair = KeyValue.FromString(encoded)
    except DecodeError:
        return "rca.unreadable_attribute", "(damaged, or nested too deeply)"
    return pair.key.decode(errors="replace"), _value(pair.value, depth)


def _value(value: Any, depth: int) -> Any:
    if depth > MAX_NESTING:
        return TOO_DEEP
    match value.WhichOneof("value"):
        case "string_value":
            return value.string_value.decode(errors="replace")
        case "int_value":
            return value.int_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            return finite(value.double_value)
        case "array_value":
            return [_value(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return dict(_attribute(item, depth + 1) for item in value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
