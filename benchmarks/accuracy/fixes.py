"""Whether every proposed patch is valid and rejects no call that succeeded.

It reads only the service's API, and checks with another validator than the one that the service uses.
"""

import ast
import json
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import quote

import jsonpatch
import jsonschema

from rca.demo import traffic
from rca.demo.neighbours import Neighbours
from rca.demo.scenario import Scenario
from rca.demo.shop import CONTRACTS, SHOP
from rca.demo.spans import spans_of
from rca.ingest.files.reading import read_spans
from tests.running import running_service

ALL_TIME = {"from": "1970-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}
DEMO_START = 1_780_000_000


def send_file(service: Any, path: Path) -> None:
    for spans in read_spans(path):
        service.send(spans)


def problems_of(service: Any) -> list[dict[str, Any]]:
    service.settle(600)
    return list(_get(service, "problems", limit=1000, **ALL_TIME)["items"])


def _get(service: Any, route: str, **params: Any) -> Any:
    return service.http.get(f"/api/v1/{route}", params=params, timeout=600).raise_for_status().json()


def _send_demo(service: Any) -> None:
    ids = Random(0)
    for tool, contract in CONTRACTS.items():
        service.http.put(f"/api/v1/tools/{tool}", params={"service": SHOP.name}, json=contract).raise_for_status()
    for requests in traffic.history(Scenario(traffic.SEED, DEMO_START), Neighbours(traffic.SEED, DEMO_START)):
        for first in range(0, len(requests), 400):
            service.send([span for request in requests[first : first + 400] for span in spans_of(request, ids)])


def _send_captures(folder: Path, service: Any) -> None:
    for path in sorted(folder.glob("*/traces.*")):
        send_file(service, path)


def _arguments(service: Any, **filters: Any) -> Iterator[Any]:
    for offset in count(0, 1000):
        calls = _get(service, "calls", offset=offset, limit=1000, **filters, **ALL_TIME)["items"]
        for text in (call["arguments"] for call in calls if call["arguments"] is not None):
            try:
                yield json.loads(text)
            except ValueError:
                yield ast.literal_eval(text)
        if len(calls) < 1000:
            return


def _faults(service: Any, problem: dict[str, Any]) -> Iterator[str]:
    where = [f"service.name={problem['service']}", f"deployment.environment.name={problem['environment']}"]
    known = service.http.get(f"/api/v1/tools/{quote(problem['tool'], safe='')}", params={"where": where}).json()
    patched = jsonpatch.apply_patch(known.get("input_schema") or {}, problem["fix"]["patch"])
    validator = jsonschema.validators.validator_for(patched)
    validator.check_schema(patched)
    accepts = validator(patched).is_valid
    good = [accepts(given) for given in _arguments(service, tool=problem["tool"], where=where, outcome="ok")]
    failed = [accepts(given) for given in _arguments(service, problem=problem["id"])]
    test = problem["fix"]["test"]
    if not all(good):
        yield f"it rejects {good.count(False)} of {len(good)} calls that succeeded"
    if (test["good"], test["stopped"]) != (len(good), failed.count(False)):
        yield f"it claims {test}, but stops {failed.count(False)} and was tried on {len(good)}"


def main(data: Path) -> None:
    inputs: dict[str, Callable[[Any], None]] = {
        "Demo": _send_demo,
        "Captures": partial(_send_captures, data / "captures"),
        "tau_airline.json": partial(send_file, path=data / "tau_airline.json"),
    }
    for title, send in inputs.items():
        with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
            send(service)
            problems = problems_of(service)
            fixed = [problem for problem in problems if problem["fix"]]
            faults = [list(_faults(service, problem)) for problem in fixed if problem["fix"]["patch"]]
        others = Counter(problem["fix"]["kind"] for problem in fixed if not problem["fix"]["patch"])
        print(f"{title}: {len(problems)} problems, {len(faults)} patches, {faults.count([])} of them sound")
        print(f"  {others.total()} other fixes: {dict(others)}")
        for fault in filter(None, faults):
            print("  wrong:", *fault)
        for problem in fixed:
            print(f"  {problem['tool']}: {problem['template'][:60]} -> {problem['fix']['summary']}")
