"""Records as strict JSON replies, and their place in the OpenAPI document."""

from typing import Any, Generic, TypeVar

import msgspec
from fastapi import Response

Item = TypeVar("Item")

_DOCUMENTED: list[Any] = []
_PLACEHOLDER = "x-record"


class Listing(msgspec.Struct, Generic[Item]):
    items: list[Item]


def reply(content: object, status_code: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status_code, media_type="application/json")


def documented(record_type: Any) -> dict[int | str, dict[str, Any]]:
    _DOCUMENTED.append(record_type)
    media = {"schema": {_PLACEHOLDER: len(_DOCUMENTED) - 1}}
    return {200: {"description": "Success", "content": {"application/json": media}}}


def add_record_schemas(document: dict[str, Any]) -> None:
    """Fill in the replies' schemas. They are made together, so that two records with one name get distinct schemas."""
    schemas, components = msgspec.json.schema_components(_DOCUMENTED, ref_template="#/components/schemas/{name}")
    document["components"]["schemas"].update(components)
    for operations in document["paths"].values():
        for operation in operations.values():
            for response in operation["responses"].values():
                media = response.get("content", {}).get("application/json", {})
                if _PLACEHOLDER in media.get("schema", ()):
                    media["schema"] = schemas[media["schema"][_PLACEHOLDER]]
