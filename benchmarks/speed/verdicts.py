"""The processor time that extracting facts and judging them take."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from rca.contracts.book import ContractBook
from rca.model.calls import Call, Error, Offer, ToolDefinition, Trace, UpstreamRequest
from rca.storage.arrow import to_table
from rca.storage.engine import open_embedded
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts
from rca.verdicts.judge import Judge

CALLS = 10_000
FAIL_EVERY = 20
SCHEMA = json.dumps({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]})
OFFER = Offer({name: ToolDefinition(name, "", SCHEMA) for name in ("get_weather", "get_air_quality", "get_time")})


def trace(number: int, result: str | None) -> Trace:
    errors = () if result else (Error("HTTPStatusError", f"Server error '503 Service Unavailable', request {number}"),)
    call = Call(
        "call",
        "get_weather",
        number,
        arguments=json.dumps({"city": f"City {number}"}),
        result=result,
        ended=True,
        errors=errors,
        upstream=(UpstreamRequest("span", "api.example.com", 503 if errors else 200),),
        offer=OFFER,
        definition=OFFER.tools["get_weather"],
        dimensions={"service.name": "agent", "user.segment": "free"},
    )
    return Trace(f"{number:032x}", [call])


def forecast(number: int) -> str:
    return json.dumps({"city": f"City {number}", "status": "ok", "temperature": 3.5, "wind": {"speed": 4}})


def best_seconds(work: Callable[[int], object], rounds: int = 5) -> float:
    times = []
    for number in range(rounds):
        start = time.process_time()
        work(number)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    book = ContractBook()
    kinds: dict[str, Callable[[int], str | None]] = {
        "a good call with a JSON result": forecast,
        "a good call with a short text result": lambda n: f"Weather in City {n}: cloudy, 3 degrees at this time",
        "a good call with a page of text": lambda n: f"Report {n}: " + "It is not going to rain this time. " * 100,
        "a failed call": lambda n: None,
    }
    for kind, result in kinds.items():
        traces = [trace(number, result(number)) for number in range(CALLS)]
        seconds = best_seconds(lambda _, traces=traces: [extract(one, book) for one in traces], 3)
        print(f"Facts of {kind}: {seconds / CALLS * 1e6:.0f} µs")

    def table(first: int, count: int):
        numbers = range(first, first + count)
        traces = (trace(number, forecast(number) if number % FAIL_EVERY else None) for number in numbers)
        return to_table([facts for one in traces for facts in extract(one, book)], Facts)

    with tempfile.TemporaryDirectory() as folder:
        engine = open_embedded(Path(folder))
        judge = Judge(engine)
        # Every failure's message is new, so none is answered from memory.
        for count, step, name in ((CALLS, CALLS, "10,000 calls, 5% failed"), (1, FAIL_EVERY, "one failed call")):
            tables = [table((5 * CALLS if count == 1 else 0) + number * step, count) for number in range(5)]
            print(f"Judging {name}: {best_seconds(lambda n, tables=tables: judge.judge(tables[n])) * 1e3:.0f} ms")
        engine.close()


if __name__ == "__main__":
    main()
