"""Processor time to assemble a typical trace, and how it grows with a trace's length."""

import time
from collections.abc import Sequence

from benchmarks.workload import Workload
from rca.assembly.assembler import assemble
from rca.model.spans import Span


def microseconds(traces: Sequence[list[Span]]) -> float:
    """The best of five passes, for one trace."""
    passes = []
    for _ in range(5):
        start = time.process_time()
        for spans in traces:
            assemble(spans)
        passes.append(time.process_time() - start)
    return min(passes) / len(traces) * 1e6


def main() -> None:
    workload = Workload()
    print(f"5 spans, one call: {microseconds([workload.trace(1) for _ in range(3000)]):.0f} µs a trace")
    for turns, history in ((166, False), (1666, False), (200, True)):
        spans = workload.trace(1, turns=turns, whole_history=history)
        sent = "whole history" if history else "new messages only"
        print(f"{len(spans)} spans, {sent}: {microseconds([spans]) / 1000:.1f} ms")


if __name__ == "__main__":
    main()
