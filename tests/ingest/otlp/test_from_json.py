import json

from rca.ingest.otlp.payload import Encoding, admit, decode


def test_integers_may_be_written_with_an_exponent():
    span = {
        "traceId": "a" * 32,
        "spanId": "b" * 16,
        "startTimeUnixNano": 1.5e18,
        "endTimeUnixNano": 1.6e18,
        "attributes": [{"key": "size", "value": {"intValue": 1e17}}],
    }
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}).encode()
    [read] = decode([admit(Encoding.JSON, body).payload])
    assert (read.start_ns, read.end_ns, read.attributes) == (15 * 10**17, 16 * 10**17, {"size": 10**17})
