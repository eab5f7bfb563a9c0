"""Makes decoded spans fit to store: credentials masked, U+0000 replaced, huge values cut."""

from typing import Any

import msgspec
import numpy as np
import numpy.typing as npt
import pyarrow as pa

from rca.ingest.shortening import MAX_VALUE_BYTES, shortened
from rca.masking import CREDENTIAL_HINT, compile_hint, mask_credentials
from rca.model.spans import Event, Link, Span
from rca.storage.span_rows import span_table

_NEEDS_WORK = compile_hint(rf"{CREDENTIAL_HINT}|\\u0000|\x00")
_SCANNED_COLUMNS = ("attributes", "prompt_attributes", "resource", "events", "links", "name", "status_message", "scope")


def clean(spans: list[Span]) -> pa.Table:
    """Cleans `spans` in place and returns their rows.

    Few spans need any work, so one pass over the encoded rows picks those that Python must look at.
    """
    table = span_table(spans)
    suspects = _suspects(table)
    changed = False
    resources = {id(spans[index].resource): spans[index].resource for index in suspects}
    cleaned_resources = {key: _cleaned_resource(resource) for key, resource in resources.items()}
    for index in suspects:
        cleaned = _cleaned(spans[index], *cleaned_resources[id(spans[index].resource)])
        changed = changed or cleaned != spans[index]
        spans[index] = cleaned
    return span_table(spans) if changed else table


def _suspects(table: pa.Table) -> list[int]:
    if not table.num_rows:
        return []
    suspect = np.zeros(table.num_rows, bool)
    for name in _SCANNED_COLUMNS:
        column = table[name].chunk(0)
        if pa.types.is_dictionary(column.type):
            suspect |= _needs_work(column.dictionary)[column.indices.to_numpy()]
        else:
            suspect |= _needs_work(column)
    return np.flatnonzero(suspect).tolist()


def _needs_work(texts: pa.Array) -> npt.NDArray[np.bool_]:
    """Searches all the texts as the one buffer that they are, going on from the next text after each find."""
    _, offset_buffer, data = texts.buffers()
    offsets = np.frombuffer(offset_buffer, np.int32, len(texts) + 1)
    found = np.diff(offsets) > MAX_VALUE_BYTES
    start, end = 0, int(offsets[-1])
    while start < end and (match := _NEEDS_WORK.search(memoryview(data), start, end)):
        row = int(offsets.searchsorted(match.start(), "right")) - 1
        found[row], start = True, int(offsets[row + 1])
    return found


def _cleaned_resource(resource: dict[str, Any]) -> tuple[dict[str, Any], dict[str, int]]:
    """Spans share a resource, and it is encoded once for as long as it stays one object."""
    sizes: dict[str, int] = {}
    cleaned = _attributes(resource, sizes)
    return resource if cleaned == resource else cleaned, sizes


def _cleaned(span: Span, resource: dict[str, Any], resource_sizes: dict[str, int]) -> Span:
    sizes = dict(resource_sizes)
    text = _attributes({"name": span.name, "status_message": span.status_message, "scope": span.scope}, sizes)
    return msgspec.structs.replace(
        span,
        **text,
        attributes=_attributes(span.attributes, sizes),
        resource=resource,
        events=tuple(_cleaned_event(event, sizes) for event in span.events),
        links=tuple(Link(link.trace_id, link.span_id, _attributes(link.attributes, sizes)) for link in span.links),
        cut=sizes or None,
    )


def _cleaned_event(event: Event, sizes: dict[str, int]) -> Event:
    name = _attributes({"event.name": event.name}, sizes)["event.name"]
    return Event(name, event.time_ns, _attributes(event.attributes, sizes))


def _attributes(attributes: dict[str, Any], sizes: dict[str, int]) -> dict[str, Any]:
    kept = {}
    for key, value in attributes.items():
        if isinstance(value, list | dict) or (isinstance(value, str) and len(value) > MAX_VALUE_BYTES // 4):
            encoded = value.encode() if isinstance(value, str) else msgspec.json.encode(value)
            if len(encoded) > MAX_VALUE_BYTES:
                whole, value = value, shortened(value, encoded)
                if value is not whole:
                    sizes[key] = len(encoded)
        kept[key] = value
    masked: dict[str, Any] = mask_credentials(_without_nul(kept))
    return masked


def _without_nul(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if isinstance(value, list):
        return [_without_nul(item) for item in value]
    if isinstance(value, dict):
        return {_without_nul(key): _without_nul(item) for key, item in value.items()}
    return value
