"""Reads the attributes of OTLP's protobuf encoding, each distinct one once."""

import base64
from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError

from rca.ingest.otlp.schema import KeyValue
from rca.ingest.otlp.values import MAX_NESTING, TOO_DEEP, finite


class AttributeCache(dict[bytes, tuple[str, Any]]):
    """Maps an encoded attribute to its name and value."""

    def __missing__(self, encoded: bytes) -> tuple[str, Any]:
        pair = self[encoded] = _attribute(encoded)
        return pair

    def read(self, encoded: Iterable[bytes]) -> dict[str, Any]:
        return dict(map(self.__getitem__, encoded))


def _attribute(encoded: bytes, depth: int = 0) -> tuple[str, Any]:
    try:
        pair = KeyValue.FromString(encoded)
    except DecodeError:
        return "rca.unreadable_attribute", "(damaged, or nested too deeply)"
    return pair.key.decode("utf-8", "replace"), read_value(pair.value, depth)


def read_value(value: Any, depth: int = 0) -> Any:
    if depth > MAX_NESTING:
        return TOO_DEEP
    # Most values are text, and reading it is quicker than asking for the value's kind.
    if text := value.string_value:
        return text.decode("utf-8", "replace")
    match value.WhichOneof("value"):
        case "string_value":
            return ""
        case "int_value":
            return value.int_value
        case "bool_value":
            return value.bool_value
        case "double_value":
            return finite(value.double_value)
        case "array_value":
            return [read_value(item, depth + 1) for item in value.array_value.values]
        case "kvlist_value":
            return dict(_attribute(item, depth + 1) for item in value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return None
