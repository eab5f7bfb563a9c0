import gzip
import json

from tests.cli.test_operations import rca
from tests.ingest.files.samples import CLAUDE_CODE, CODEX, lines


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
