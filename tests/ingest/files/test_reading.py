import gzip
import json
from pathlib import Path

import pytest

from benchmarks.speed.transcripts import Transcripts
from rca.assembly.assembler import assemble
from rca.ingest.files import reading
from rca.model.errors import BadInput
from rca.storage.span_rows import by_trace

CAPTURES = Path(__file__).parents[2] / "data" / "captures"
EXPORT = gzip.decompress((CAPTURES / "vercel_ai_v7" / "traces.json.gz").read_bytes())
PROTOBUF = gzip.decompress((CAPTURES / "strands" / "traces.pb.gz").read_bytes())


def one_export_a_line():
    return "\r\n\r\n".join(json.dumps({"resourceSpans": [group]}) for group in json.loads(EXPORT)["resourceSpans"])


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + EXPORT,
        gzip.compress(EXPORT),
        b"\n" + json.dumps(json.loads(EXPORT), indent=2).replace("\n", "\r\n").encode(),
        one_export_a_line().encode("utf-8-sig"),
        one_export_a_line().encode("utf-16"),
        b"[" + EXPORT + b"]",
    ],
    ids=["bom", "gzip", "crlf", "lines", "utf-16", "array"],
)
def test_a_file_as_people_save_it_gives_the_same_spans(read, saved):
    assert read(saved) == read(EXPORT) != []


def test_the_collectors_length_prefixed_protobuf_is_read(read):
    assert read((len(PROTOBUF).to_bytes(4) + PROTOBUF) * 2) == read(PROTOBUF) * 2 != []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"tool,result\nsearch,ok\n", "opens with 'tool,result'"),
        (b'{"resourceSpans": []}\n\n{"resourceSpans": [}\n', "line 3"),
        (b'{"resourceSpans": []}\n{"hello": 1}', "line 2: This is neither"),
        (gzip.compress(EXPORT)[:200], "cut short"),
        (b"[" * 10_000, "nested too deeply"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_by_name_and_cause(read, content, cause):
    with pytest.raises(BadInput, match=f"input: .*{cause}"):
        read(content)


def asks(call_id, city):
    function = {"name": "weather", "arguments": json.dumps({"city": city})}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": function}]}


MESSAGES = [
    {"role": "user", "content": "Oslo, then Lima"},
    asks("same", "Oslo"),
    {"role": "tool", "tool_call_id": "same", "content": "cold"},
    asks("same", "Lima"),
    {"role": "tool", "tool_call_id": "same", "content": [{"type": "text", "text": "Error: no such city"}]},
]


@pytest.mark.parametrize(
    "log",
    [MESSAGES, [MESSAGES], {"messages": MESSAGES}, [{"traj": MESSAGES}], "\n".join(map(json.dumps, MESSAGES)).encode()],
    ids=range(5),
)
def test_a_chat_log_gives_each_call_its_own_result(read, log):
    calls = assemble(read(log)).calls
    assert [(json.loads(call.arguments)["city"], call.result) for call in calls] == [
        ("Oslo", "cold"),
        ("Lima", "Error: no such city"),
    ]


def test_equal_conversations_are_two_traces_with_the_same_ids_each_time(read):
    ids = list(by_trace(read([MESSAGES, MESSAGES])))
    assert len(ids) == 2
    assert list(by_trace(read(json.dumps([MESSAGES, MESSAGES], indent=1).encode("utf-8-sig")))) == ids


def test_a_chat_log_keeps_its_user_time_and_reward(read):
    spans = read({"messages": MESSAGES, "user_id": 7, "reward": 0.0, "created": 1_700_000_000})
    trace = assemble(spans)
    assert (trace.user_id, trace.task_success, spans[0].start_ns) == ("7", False, 1_700_000_000 * 10**9)


def test_text_before_the_json_is_named(read):
    with pytest.raises(BadInput, match="opens with '```json', which is not JSON"):
        read(f"```json\n{json.dumps(MESSAGES)}\n```".encode())


@pytest.mark.parametrize("piece_bytes", [1, 3000])
def test_a_large_file_read_in_pieces_gives_what_it_gives_whole(tmp_path, monkeypatch, piece_bytes):
    path = tmp_path / "session.jsonl"
    Transcripts().write(path, 50_000)
    lines = path.read_text().splitlines()
    lines[4], lines[9] = json.dumps(json.loads(lines[4]), indent=1), lines[9][:30]
    path.write_text("\n".join([*lines, '{"type": "user", "mess']))

    def read():
        warnings = []
        requests, shares = zip(*reading.read_requests(path, warnings.append), strict=True)
        return requests, warnings, shares[-1]

    whole = read()
    monkeypatch.setattr(reading, "_PIECE_BYTES", piece_bytes)
    assert read() == whole
    assert len(whole[1]) == 2
