"""Real traces with values swapped, cut and dropped at random still assemble, the same in any order."""

import json
import os
import random

import msgspec
import pytest

from benchmarks.accuracy.captures import scenarios
from rca.assembly.assembler import assemble
from rca.assembly.conversation import conversation, describe
from rca.model.calls import Trace
from rca.model.spans import Event
from tests.assembly.test_captures import CAPTURES, RECORDINGS

ODD = [None, "", "x", "[", "{}", '"', 0, -1, 2**62, 1.5, True, [], {}, [[]], [None], [{}], {"type": []}, "[" * 2000]
ROUNDS = int(os.environ.get("TEST_ODD_DATA_ROUNDS", "2"))


def spoil(value, chance):
    roll = chance.random()
    if roll < 0.06:
        return chance.choice(ODD)
    if type(value) is dict:
        return {key: spoil(item, chance) for key, item in value.items() if chance.random() > 0.04}
    if type(value) is list:
        return [spoil(item, chance) for item in value]
    if type(value) is str and roll < 0.1:
        return value[: chance.randrange(len(value) + 1)]
    try:
        spoiled = spoil(json.loads(value), chance)
    except (TypeError, ValueError):
        return value
    return json.dumps(spoiled) if roll < 0.8 else spoiled


def spoil_span(span, spans, chance):
    def attributes(given):
        return {key: spoil(value, chance) for key, value in given.items() if chance.random() > 0.04}

    events = tuple(Event(event.name, 0, attributes(event.attributes)) for event in span.events)
    spoiled = msgspec.structs.replace(span, attributes=attributes(span.attributes), events=events)
    if chance.random() < 0.1:
        spoiled.parent_span_id = chance.choice(spans).span_id
    if chance.random() < 0.1:
        spoiled.start_ns, spoiled.end_ns = chance.choice(spans).end_ns, chance.choice(spans).start_ns
    return spoiled


@pytest.mark.parametrize("folder", CAPTURES + RECORDINGS, ids=lambda folder: folder.name)
def test_spoiled_traces_assemble(folder):
    chance = random.Random(folder.name)
    for case in scenarios(folder) * ROUNDS:
        spans = [spoil_span(span, case.spans, chance) for span in case.spans if chance.random() > 0.1]
        trace = assemble(spans)
        assert trace == assemble(spans[::-1])
        assert msgspec.convert(msgspec.to_builtins(trace), Trace).trace_id == trace.trace_id
        assert len({call.call_key for call in trace.calls}) == len(trace.calls)
        assert {call.time_ns for call in trace.calls} <= {at for span in spans for at in (span.start_ns, span.end_ns)}
        assert all(type(message.text) is str for message in conversation(spans))
        assert all(describe(span).input_tokens >= 0 for span in spans)
