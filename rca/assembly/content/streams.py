"""Puts together a streamed reply that was recorded in the pieces in which it came."""

from collections.abc import Sequence
from typing import Any

from rca.assembly.content.values import as_list, as_name, as_object, first


def join_fragments(listed: list[Any]) -> list[Any]:
    """A list of calls in which later entries may only go on with the arguments of an earlier one."""
    calls: list[Any] = []
    latest: dict[str, tuple[dict[str, Any], list[str]]] = {}
    joined: list[tuple[dict[str, Any], list[str]]] = []
    for value in listed:
        item = as_object(as_object(value).get("tool_call")) or as_object(value)
        body = as_object(item.get("function")) or item
        name, call_id = as_name(body.get("name")), as_name(item.get("id"))
        piece = first(body, "arguments", "args")
        place = as_name(item.get("index"))
        known = latest.get(place or call_id)
        if known is not None and type(piece) is str and _continues(*known, name, call_id, piece):
            known[1].append(piece)
        elif name and (piece is None or type(piece) is str) and "input" not in body:
            known = {"id": call_id, "name": name}, [piece] if piece else []
            latest[place] = latest[call_id] = latest[""] = known
            joined.append(known)
            calls.append(known[0])
        else:
            calls.append(value)
    for call, pieces in joined:
        call["arguments"] = "".join(pieces)
    return calls


def _continues(call: dict[str, Any], pieces: list[str], name: str, call_id: str, piece: str) -> bool:
    """Some providers repeat the name and the id in every piece, and some give every call the same index."""
    if (call_id and call_id != call["id"]) or (name and name != call["name"]):
        return False
    if not name or not piece.lstrip().startswith("{"):
        return True
    return not pieces or (not pieces[-1].rstrip().endswith("}") and bool(call_id))


def has_fragments(listed: list[Any]) -> bool:
    """Whole calls each have an id of their own."""
    ids = {as_name(item.get("tool_call", item).get("id")) for item in listed if _is_entry(item)}
    return len(ids) < len(listed) or "" in ids


def _is_entry(item: Any) -> bool:
    return type(item) is dict and type(item.get("tool_call", item)) is dict


def join_chunks(value: Any) -> dict[str, Any] | None:
    """The message in a list of OpenAI's chunks, or of Anthropic's or the Responses API's events, if it is one."""
    chunks = [chunk for chunk in as_list(value) if type(chunk) is dict]
    if any(chunk.get("type") == "content_block_start" for chunk in chunks):
        return {"role": "assistant", "content": _blocks(chunks)}
    if items := [chunk.get("item") for chunk in chunks if chunk.get("type") == "response.output_item.done"]:
        return {"output": items}
    choices = [as_object(choice) for chunk in chunks for choice in as_list(chunk.get("choices")) or [chunk]]
    deltas = [choice["delta"] for choice in choices if type(choice.get("delta")) is dict and not choice.get("index")]
    if not deltas:
        return None
    calls = [call for delta in deltas for call in as_list(delta.get("tool_calls"))]
    return {"role": "assistant", "content": "".join(as_name(d.get("content")) for d in deltas), "tool_calls": calls}


def _blocks(events: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    blocks: dict[str, tuple[dict[str, Any], list[str]]] = {}
    for event in events:
        index = as_name(event.get("index"))
        if event.get("type") == "content_block_start":
            blocks[index] = dict(as_object(event.get("content_block"))), []
        elif index in blocks:
            blocks[index][1].append(as_name(first(as_object(event.get("delta")), "partial_json", "text")))
    for block, pieces in blocks.values():
        if text := "".join(pieces):
            block["input" if "input" in block else "text"] = text
    return [block for block, _ in blocks.values()]
