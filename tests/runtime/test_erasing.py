"""Erasure and retention through a real service, judged by what its data folder holds afterwards."""

import json
import os
import struct
import time
from collections import Counter
from contextlib import suppress
from hashlib import md5
from pathlib import Path

import pyarrow as pa
from msgspec.structs import replace

from rca.ingest.otlp.encoding import encode
from rca.ingest.otlp.payload import Encoding, Payload
from rca.ingest.sources.set_aside import SetAside
from rca.masking import stored_user_id
from rca.model.spans import STATUS_ERROR, Span
from rca.runtime.folder import back_up, restore
from tests.ingest.otlp.log_exports import CHAT, export, record
from tests.running import PROTOBUF, running_service, wait_for

CANARY, OTHER = "zebra crossing canary", "words of another person"
# It is masked to a fingerprint when it is stored.
USER = "sk-proj-Zx81KqLm42PdVw90RtYb73NcHs65JfGa"
MINUTE = 60 * 10**9


def unpacked(data):
    """A file's bytes, followed by the contents of the engine's LZ4 and Zstandard blocks in it."""
    texts, position = [data], 0
    while position + 25 <= len(data):
        method, size, plain = struct.unpack_from("<BII", data, position + 16)
        if size < 9 or position + 16 + size > len(data):
            break
        if codec := {0x82: "lz4_raw", 0x90: "zstd"}.get(method):
            texts.append(pa.decompress(data[position + 25 : position + 16 + size], plain, codec, asbytes=True))
        position += 16 + size
    return b"".join(texts)


def files_holding(folder, *texts):
    found = set()
    for path in (Path(parent, name) for parent, _, names in os.walk(folder) for name in names):
        # The engine goes on merging and removing parts.
        with suppress(FileNotFoundError):
            if path.is_file() and path.name != "ballast":
                data = unpacked(path.read_bytes())
                found.update(path.relative_to(folder) for text in texts if text.encode() in data)
    return found


def call(number, user, words, minutes_ago, failed=False, tool="search", result=None):
    start = time.time_ns() - int(minutes_ago * MINUTE)
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool, "user.id": user}
    attributes["gen_ai.tool.call.arguments"] = json.dumps({"text": words})
    span = Span(md5(b"%d" % number).hexdigest(), "f" * 16, name=tool, start_ns=start, end_ns=start + 10**6)
    if failed:
        span.status, span.status_message = STATUS_ERROR, f"Upstream timed out on {words}"
    else:
        attributes["gen_ai.tool.call.result"] = json.dumps(result or {"said": words})
    span.attributes = attributes
    return span


def offering(span, description):
    """The model span that asked for this call."""
    tools = [{"type": "function", "name": "search", "description": description, "parameters": {}}]
    asked = [{"role": "assistant", "parts": [{"type": "tool_call", "id": "c", "name": "search", "arguments": {}}]}]
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.tool.definitions": json.dumps(tools)}
    attributes["gen_ai.output.messages"] = json.dumps(asked)
    return Span(span.trace_id, "e" * 16, start_ns=span.start_ns - 9, end_ns=span.start_ns - 1, attributes=attributes)


def fill(service):
    """An incident that quotes the user, and a drift ticket with samples of theirs and of others. Gives their spans."""
    usual = [
        call(1000 * place + n, f"user-{n % 20}", OTHER, 60 + n, tool=tool)
        for place, tool in enumerate(("search", "quote"), 1)
        for n in range(300)
    ]
    usual += [call(8000 + n, f"user-{n % 20}", OTHER, n / 10 + 1) for n in range(100)]
    changed = [call(3000 + n, f"user-{n}", OTHER, n / 4 + 1, tool="quote", result={"new": OTHER}) for n in range(20)]
    own = [call(4000 + n, USER, CANARY, n / 4 + 1, failed=True) for n in range(40)]
    own += [call(5000 + n, USER, CANARY, n / 4 + 1, tool="quote", result={"new": CANARY}) for n in range(5)]
    offers = [offering(own[-6], f"Searches the {CANARY}"), offering(usual[0], "Searches for everyone")]
    service.send([*usual, *changed, *own, *offers])
    service.settle()
    service.http.post("/api/v1/feedback", json={"trace_id": own[0].trace_id, "subtask": CANARY}).raise_for_status()
    service.settle()
    service.http.post("/api/v1/detectors/run").raise_for_status()
    service.settle()
    found = service.http.get("/api/v1/findings").text
    assert CANARY in found and stored_user_id(USER) in found and stored_user_id(USER) != USER
    assert samples(service) == {OTHER: 20, CANARY: 5}
    return own


def samples(service):
    (ticket,) = (one for one in service.http.get("/api/v1/tickets").json()["items"] if one["subject"] == "quote")
    kept = service.http.get(f"/api/v1/tickets/{ticket['id']}").json()["samples"]
    return Counter(sample["new"] for sample in kept if "new" in sample)


def test_nothing_of_an_erased_user_is_left_in_the_folder_or_in_a_backup(tmp_path):
    with running_service(tmp_path / "data") as service:
        own, aside = fill(service), SetAside(service.data / "set-aside")
        nameless = call(4000, "", CANARY, 1)
        for spans in ([call(6000, USER, CANARY, 1)], [nameless], [call(6001, "user-1", OTHER, 1)]):
            aside.add(Payload(Encoding.PROTOBUF, encode(spans)[:-1]), "It was cut short.")
        (service.data / "scratch" / "left-by-a-killed-process").write_bytes(encode(own))
        holding = files_holding(service.data, CANARY)
        assert any(
            CANARY.encode() not in (service.data / path).read_bytes() for path in holding if "store" in path.parts
        )

        # These are acknowledged and not yet stored. One of them continues a stored trace, which makes that dirty.
        late = [call(7000, USER, CANARY, 1), replace(call(7001, "", CANARY, 1), span_id="d" * 16)]
        service.send([late[1]])
        service.settle()
        service.send([late[0], call(7001, USER, CANARY, 1), call(7002, "user-1", OTHER, 1)])
        assert service.http.delete(f"/api/v1/users/{USER}").json() == {"traces": 47}

        traces = [span.trace_id for span in (*own, *late)]
        marks = (CANARY, USER, stored_user_id(USER), *traces)
        assert files_holding(service.data, *marks) == set()
        assert not list(service.data.rglob("mutation_*.txt"))
        assert samples(service) == {OTHER: 20}
        assert [service.settle()[name] for name in ("calls", "set_aside")] == [721, 1]
        assert service.stop() == 0

        back_up(service.data, tmp_path / "backup.tar")
        restore(tmp_path / "backup.tar", tmp_path / "restored")
        assert files_holding(tmp_path / "restored", *marks) == set()
        assert all(files_holding(tmp_path / "restored", text) for text in (OTHER, "Searches for everyone"))
        service.start()
        assert service.settle()["calls"] == 721
        assert service.http.delete("/api/v1/users/user-1").json() == {"traces": 37}


def test_a_set_aside_trace_is_erased_if_a_span_names_the_user_and_not_if_it_only_holds_the_same_value(service):
    traces = {"a": {"enduser.id": 42}, "b": {"metadata": '{"userId": "42"}'}, "c": {"user.id": "7", "answer": "42"}}
    for letter, attributes in traces.items():
        root = Span(letter * 32, "1" * 16, start_ns=time.time_ns(), attributes={"user.id": "someone"})
        service.send([root, replace(root, span_id="2" * 16, parent_span_id=root.span_id, attributes=attributes)])
        SetAside(service.data / "set-aside").note(root.trace_id, "Its calls could not be assembled.")
    assert service.http.delete("/api/v1/users/42").json() == {"traces": 2}
    assert [path.stem for path in (service.data / "set-aside").iterdir()] == ["c" * 32]
    for user in ("42", "nobody"):
        assert service.http.delete(f"/api/v1/users/{user}").json() == {"traces": 0}


def test_retention_leaves_no_text_of_expired_traces(tmp_path):
    with running_service(tmp_path / "data") as service:
        own = fill(service)
        logged = export(record("4" * 32, CHAT, "gen_ai.user.message", "a logged zebra"))
        service.http.post("/v1/logs", content=logged, headers=PROTOBUF).raise_for_status()
        service.settle()
        assert files_holding(service.data, "a logged zebra")
        SetAside(service.data / "set-aside").add(Payload(Encoding.PROTOBUF, encode(own)[:-1]), "It was cut short.")
        assert service.stop() == 0
        service.env = {"RCA_RETENTION_DAYS": "0.000001"}
        service.start()
        texts = CANARY, OTHER, own[0].trace_id, "a logged zebra"
        wait_for(lambda: not files_holding(service.data, *texts), "the text to go", 30)
        assert len(service.http.get("/api/v1/findings").json()["items"]) == 2
