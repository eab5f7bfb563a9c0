import random
import struct

import pytest
from crc32c import crc32c

from benchmarks.workload import Workload
from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources.segments import read_segment

PAYLOADS = [
    Payload(Encoding.PROTOBUF, b"\n\x03abc"),
    Payload(Encoding.JSON, b'{"resourceSpans": []}  '),
    Payload(Encoding.PROTOBUF, b"\n\x05hello"),
]


def record(payload):
    """As release 0.1.0 wrote it."""
    return struct.pack("<IIB", len(payload.body), crc32c(payload.body), payload.encoding) + payload.body


class Aside:
    def __init__(self):
        self.bodies, self.notes = [], []

    def add(self, payload, reason):
        self.bodies.append(payload.body)

    def note(self, name, reason):
        self.notes.append(reason)


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "1.segment").write_bytes(data)
        return read_segment(tmp_path / "1.segment", aside := Aside()), aside.bodies, len(aside.notes)

    return read


@pytest.mark.parametrize("torn", [b"", record(PAYLOADS[1])[:-3]])
@pytest.mark.parametrize("hit", range(3))
def test_any_flipped_bit_costs_at_most_its_own_request_and_is_reported(read, hit, torn):
    for bit in range(8 * len(record(PAYLOADS[hit]))):
        records = [bytearray(record(payload)) for payload in PAYLOADS]
        records[hit][bit // 8] ^= 1 << bit % 8
        payloads, bodies, notes = read(b"".join(records) + torn)
        if bit // 8 < 9:
            assert (payloads, bodies, notes) == (PAYLOADS, [], 1), bit
        else:
            assert payloads == PAYLOADS[:hit] + PAYLOADS[hit + 1 :], bit
            assert [body.removesuffix(torn) for body in bodies] == [records[hit][9:]], bit


def test_a_write_torn_anywhere_is_not_damage(read):
    for size in range(len(record(PAYLOADS[1]))):
        assert read(record(PAYLOADS[0]) + record(PAYLOADS[1])[:size]) == (PAYLOADS[:1], [], 0)
    assert read(record(PAYLOADS[0]) + bytes(4096)) == (PAYLOADS[:1], [], 0)


@pytest.mark.parametrize("rubbish", [bytes(512), random.Random(0).randbytes(512)], ids=["zeros", "noise"])
def test_the_requests_after_a_ruined_sector_are_found(read, rubbish):
    payloads = [Payload(Encoding.PROTOBUF, encode(Workload(seed).spans(5))) for seed in range(4)]
    data, start = bytearray(b"".join(map(record, payloads))), len(record(payloads[0]))
    data[start : start + 512] = rubbish
    found, (kept,), _ = read(data)
    assert found == [payloads[0], *payloads[2:]]
    assert kept.endswith(payloads[1].body[512:])
