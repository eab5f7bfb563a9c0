"""Spans a second until stored and attributed, for each shape of short traces that agents send.

Usage: python -m benchmarks.speed.shapes [REQUESTS] [RUNS] [SHAPE...]
"""

import sys
from functools import partial
from operator import attrgetter

from benchmarks.conventions import as_openinference, as_vercel
from benchmarks.speed.ingest import RUNS, compare, over_http, own_seconds, plain_seconds, seconds_until_attributed
from benchmarks.speed.load import SPANS_A_REQUEST, captured_requests, simulated_request, simulated_requests
from benchmarks.workload import MS, Workload
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload, decode

_TRACES_A_REQUEST = SPANS_A_REQUEST // 5
_TURNS_A_SESSION = 10


def varied(translate, seed):
    spans = Workload(seed, varied_offers=True).spans(_TRACES_A_REQUEST)
    return encode(map(translate, spans) if translate else spans)


def with_all_tools(seed):
    return encode(map(as_openinference, Workload(seed, offered=40).spans(_TRACES_A_REQUEST)))


def in_sessions(seed):
    """Each session has a trace in ten requests that follow each other."""
    spans = Workload(seed).spans(_TRACES_A_REQUEST)
    for number, root in enumerate(span for span in spans if not span.parent_span_id):
        root.attributes["session.id"] = f"{seed // _TURNS_A_SESSION}-{number}"
    return encode(spans)


def as_exported(bodies):
    """A batch exporter sends spans in the order in which they end. This process begins 100 traces a second."""
    spans = decode([Payload(Encoding.PROTOBUF, body) for body in bodies])
    first_ns = spans[0].start_ns - len(spans) * 2 * MS
    for number in range(0, len(spans), 5):
        shift = first_ns + number * 2 * MS - spans[number].start_ns
        for span in spans[number : number + 5]:
            span.start_ns, span.end_ns, span.resource = span.start_ns + shift, span.end_ns + shift, spans[0].resource
    spans.sort(key=attrgetter("end_ns"))
    return [encode(spans[start : start + SPANS_A_REQUEST]) for start in range(0, len(spans), SPANS_A_REQUEST)]


def with_late_roots(bodies):
    """Each trace's root comes ten requests after its other spans, so nearly every trace must be read back."""
    spans = [decode([Payload(Encoding.PROTOBUF, body)]) for body in bodies]
    children = [encode(span for span in own if span.parent_span_id) for own in spans]
    roots = [encode(span for span in own if not span.parent_span_id) for own in spans]
    return [early + late for early, late in zip(children + [b""] * 10, [b""] * 10 + roots, strict=True)]


WHOLE = {
    "standard": ("The standard workload", simulated_request),
    "genai": ("GenAI, varying tools", partial(varied, None)),
    "openinference": ("OpenInference, varying tools", partial(varied, as_openinference)),
    "vercel": ("Vercel, varying tools", partial(varied, as_vercel)),
    "many": ("OpenInference, all 40 tools", with_all_tools),
    "sessions": ("Sessions of ten traces", in_sessions),
}
SPLIT = {"exported": ("Split by an exporter", as_exported), "late": ("Every root late", with_late_roots)}


def main(requests=800, runs=RUNS, *shapes):
    requests, runs, shapes = int(requests), int(runs), shapes or (*WHOLE, *SPLIT, "captures")

    def measure(name, bodies, spans, yardstick):
        name = f"{name}, {sum(map(len, bodies)) / spans:.0f} B a span"
        compare(name, spans, yardstick, partial(seconds_until_attributed, spans, over_http(bodies)), runs)

    spans = requests * SPANS_A_REQUEST
    print(f"{spans:,} spans, medians of {runs} runs. Split traces are held against the same traces sent whole.")
    standard = simulated_requests(requests) if {"standard", *SPLIT} & {*shapes} else []
    for shape in shapes:
        if shape in WHOLE:
            name, request = WHOLE[shape]
            bodies = standard if shape == "standard" else simulated_requests(requests, request=request)
            measure(name, bodies, spans, partial(plain_seconds, bodies))
        elif shape in SPLIT:
            name, split = SPLIT[shape]
            measure(name, split(standard), spans, partial(own_seconds, standard, spans))
        else:
            bodies, count = captured_requests(requests // 5)
            measure("Real captures", bodies, count, partial(plain_seconds, bodies))


if __name__ == "__main__":
    main(*sys.argv[1:])
