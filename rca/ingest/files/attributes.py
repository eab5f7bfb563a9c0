"""Turns JSON values into span attributes."""

from typing import Any

from rca.assembly.content.values import as_object
from rca.model.text import to_json


def storable(fields: Any) -> dict[str, Any]:
    """An object's fields without the empty ones. What an SDK could not have set as a value becomes JSON text."""
    return {
        name: value if _is_plain(value) or (type(value) is list and all(map(_is_plain, value))) else to_json(value)
        for name, value in as_object(fields).items()
        if value is not None
    }


def _is_plain(value: Any) -> bool:
    return abs(value) < 2**63 if type(value) is int else isinstance(value, str | float | bool)
