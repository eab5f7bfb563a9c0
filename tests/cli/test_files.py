import gzip
import json

from rca.ingest.otlp.encoding import encode
from tests.cli.test_operations import rca
from tests.ingest.files.samples import CLAUDE_CODE, CODEX, lines
from tests.ingest.otlp.log_exports import chat_span, tool_span


def test_a_folder_is_read_past_unrelated_and_damaged_files(tmp_path):
    files = {
        "a/session.jsonl": lines(CLAUDE_CODE),
        "a/b/rollout.jsonl.gz": gzip.compress(lines(CODEX)),
        "a/damaged.json": b'{"resourceSpans": [',
        "empty.jsonl": b"",
        "notes.txt": b"\nRemember the milk",
        "people.json": b'[{"name": "root", "role": "admin"}]',
        "photo.png": b"\x89PNG",
        "node_modules/copy.jsonl": b"{",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    run = rca("analyze", tmp_path, "--json")
    assert json.loads(run.stdout)["calls"] == 6
    assert "Passed over 4 of its files as not traces: empty.jsonl, notes.txt, people.json, ..." in run.stderr
    assert run.stderr.count("Warning") == 1
    assert "damaged.json: line 1" in run.stderr


def test_a_folder_without_traces_is_an_error(tmp_path):
    (tmp_path / "package.json").write_text('{"name": "shop", "type": "module"}')
    run = rca("import", tmp_path)
    assert run.returncode == 2
    assert "No file in this folder could be read" in run.stderr


def test_an_agent_without_calls_is_explained_everywhere(tmp_path, service):
    path = tmp_path / "traces.pb"
    path.write_bytes(encode([chat_span("a" * 32, **{"gen_ai.response.finish_reasons": ["tool_calls"]})]))
    cause = "The model asked for tools, but"
    analyzed = rca("analyze", path)
    assert analyzed.returncode == 2
    assert cause in analyzed.stderr
    imported = rca("import", path, "--url", service.url)
    assert imported.returncode == 0
    assert cause in imported.stderr
    assert cause in service.settle()["problems"][0]
    assert cause in service.http.get("/").text
    service.send([tool_span("a" * 32)])
    assert service.settle()["problems"] == []
