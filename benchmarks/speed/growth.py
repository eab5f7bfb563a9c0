"""Whether ten times the work costs more than ten times the time, through the API."""

import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.speed.latency import seconds_of
from benchmarks.speed.load import HttpClient, send
from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.model.spans import Span
from tests.running import running_service


def wide_trace(size):
    now = time.time_ns() - 10**11
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "step", "gen_ai.tool.call.result": "ok"}
    root = Span("a" * 32, "f" * 16, start_ns=now, end_ns=now + 10**10)
    steps = (
        Span(root.trace_id, f"{n:016x}", root.span_id, "step", 1, now + n, now + n + 1, 0, "", attributes)
        for n in range(1, size)
    )
    return [root, *steps]


def conversation(turns):
    return Workload().trace(time.time_ns() - 10**12, turns=turns)


# What grows, its smaller size, the spans for a size, and the question asked of them.
CASES = [
    ("spans in a trace", 2000, wide_trace, "/api/v1/traces/{trace}"),
    ("turns in a conversation", 30, conversation, "/api/v1/traces/{trace}"),
    ("tools", 100, lambda tools: Workload(tools=tools).spans(20_000), "/api/v1/heatmap"),
    ("users", 2000, lambda users: Workload(users=users).spans(20_000), "/api/v1/heatmap"),
    ("rows in an export", 5000, lambda rows: Workload().spans(rows), "/api/v1/exports/rewards"),
]


def measure(spans, path):
    bodies = [encode(spans[start : start + 500]) for start in range(0, len(spans), 500)]
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        stored = seconds_of(lambda: (send(bodies, partial(HttpClient, service), clients=1), service.settle()))
        url = path.format(trace=spans[0].trace_id)
        answered = min(seconds_of(lambda: service.http.get(url).raise_for_status()) for _ in range(2))
    return sum(map(len, bodies)), stored, answered


def main():
    for name, size, spans_of, path in CASES:
        small, large = (measure(spans_of(count), path) for count in (size, 10 * size))
        sent, stored, answered = (after / before for before, after in zip(small, large, strict=True))
        print(
            f"{name}, {size:,} to {10 * size:,}: {sent:.1f} x the bytes, {stored:.1f} x the time to attribute "
            f"({large[1]:.2f} s), {answered:.1f} x the time to answer ({large[2]:.2f} s)",
            flush=True,
        )


if __name__ == "__main__":
    main()
