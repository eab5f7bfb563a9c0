"""How many implied fixes are found, when libraries and people word the same refusals in their own ways."""

import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from random import Random
from typing import Any

import jsonpatch
import jsonschema

from benchmarks.accuracy.fixes import problems_of, send_file
from tests.running import running_service

WORDINGS = Path(__file__).with_name("fix_wordings.json")
"""For each source and each of `FAULTS`, the errors of its three bad calls."""
LEFT_OUT = object()
GOOD_CALLS = (8, 120)
SCHEMA = {
    "type": "object",
    "properties": {
        **{name: {"type": "string"} for name in ("speed", "currency", "ship_date", "tracking_ref", "note", "city")},
        **{"parcels": {}, "weight": {"type": "number"}, "labels": {"type": "array"}},
        "options": {"type": "object", "properties": {"packing": {"type": "string"}}},
    },
}
VALID: dict[str, Callable[[Random], Any]] = {
    "speed": lambda chance: chance.choice(("economy", "standard", "express")),
    "currency": lambda chance: chance.choice(("EUR", "USD", "GBP", "CHF")),
    "ship_date": lambda chance: f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
    "tracking_ref": lambda chance: f"TR-{chance.randrange(10**6):06}",
    "note": lambda chance: " ".join(chance.choices(("leave", "at", "door", "ring", "twice"), k=chance.randint(1, 6))),
    "city": lambda chance: chance.choice(("Oslo", "Lima", "Bern", "Riga")),
    "parcels": lambda chance: chance.randint(1, 9),
    "weight": lambda chance: chance.randint(1, 30),
    "labels": lambda chance: chance.sample(("fragile", "gift", "cold"), chance.randint(1, 3)),
    "options": lambda chance: {"packing": chance.choice(("box", "tube", "envelope"))},
}
FAULTS: dict[str, tuple[str, list[Any]]] = {
    "enum": ("speed", ["overnight", "fast", "Express"]),
    "nested enum": ("options", [{"packing": kind} for kind in ("crate", "bag", "pallet")]),
    "required": ("currency", [LEFT_OUT] * 3),
    "type": ("parcels", ["two", "a few", "3 boxes"]),
    "maximum": ("weight", [45, 100, 31.5]),
    "minimum": ("weight", [0, -1, -5]),
    "length": ("note", ["please " * count for count in (7, 9, 20)]),
    "items": ("labels", [["fragile", "gift", "cold", "flat", "upright", "dry"][:count] for count in (4, 5, 6)]),
    "pattern": ("tracking_ref", ["123456", "tr123456", "TR 998877"]),
    "date": ("ship_date", ["tomorrow", "03/04/2026", "May 5"]),
    "none: unknown place": ("city", ["Atlantis", "Tartu", "Cusco"]),
    "none: unknown id": ("tracking_ref", ["TR-000001", "TR-000002", "TR-000003"]),
    "none: limit in the data": ("parcels", [12, 15, 20]),
}


def arguments(chance: Random, **changed: Any) -> dict[str, Any]:
    values = {name: make(chance) for name, make in VALID.items()} | changed
    return {name: value for name, value in values.items() if value is not LEFT_OUT}


def _conversations(tool: str, fault: str, errors: list[str], good: int) -> Iterator[dict[str, Any]]:
    chance, (name, values) = Random(tool), FAULTS[fault]
    bad = [(arguments(chance, **{name: value}), error) for value, error in zip(values * 2, errors * 2, strict=True)]
    for number, (given, error) in enumerate([*bad, *((arguments(chance), "") for _ in range(good))]):
        call = {"type": "tool_use", "id": f"{tool}_{number}", "name": tool, "input": given}
        result = {
            "type": "tool_result",
            "tool_use_id": call["id"],
            "content": error or "Booked",
            "is_error": bool(error),
        }
        turns = ("user", f"Send parcel {call['id']}"), ("assistant", [call]), ("user", [result])
        messages = [{"role": role, "content": content} for role, content in turns]
        yield {"tools": [{"name": tool, "input_schema": SCHEMA}], "messages": messages}


def _outcome(fault: str, problems: list[dict[str, Any]]) -> str:
    """A fix is found if the patches reject all three bad values, and none of 300 valid calls that were never sent."""
    fixes, (name, values), chance = [it["fix"] for it in problems if it["fix"]], FAULTS[fault], Random(0)
    if fault.startswith("none"):
        return "wrong" if fixes else "rightly none"
    schemas = [jsonschema.Draft202012Validator(jsonpatch.apply_patch(SCHEMA, it["patch"] or [])) for it in fixes]
    if not all(schema.is_valid(arguments(chance)) for _ in range(300) for schema in schemas):
        return "wrong"
    bad = [arguments(chance, **{name: value}) for value in values]
    return "found" if all(any(not schema.is_valid(given) for schema in schemas) for given in bad) else "missed"


def main(data: Path) -> None:
    wordings = json.loads(WORDINGS.read_text())
    cases = [(good, source, fault) for good in GOOD_CALLS for source in wordings for fault in wordings[source]]
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        with (log := Path(folder) / "chats.jsonl").open("w") as lines:
            for number, (good, source, fault) in enumerate(cases):
                chats = _conversations(f"ship_{number}", fault, wordings[source][fault], good)
                lines.writelines(json.dumps(chat) + "\n" for chat in chats)
        send_file(service, log)
        problems = problems_of(service)
    counts: dict[tuple[int, str], Counter[str]] = {}
    for number, (good, source, fault) in enumerate(cases):
        own = [problem for problem in problems if problem["tool"] == f"ship_{number}"]
        outcome = _outcome(fault, own)
        for group in source, "all":
            counts.setdefault((good, group), Counter())[outcome] += 1
        if outcome in ("missed", "wrong"):
            advice = next((problem["fix"]["summary"] for problem in own if problem["fix"]), "")
            print(f"  {outcome}: {source}, {fault}, {good} good calls {advice[:80]}")
    for (good, source), outcomes in sorted(counts.items()):
        print(f"{source}, with {good} good calls:", ", ".join(f"{n} {name}" for name, n in sorted(outcomes.items())))
