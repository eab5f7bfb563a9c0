"""The exports against the real libraries. They get a folder of their own: they pin what the service also uses."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from rca.training.cache import Cache
from rca.training.corpus.embeddings import DEFAULT_MODEL, ModelEmbedder
from rca.training.files import write_records
from rca.training.formats import preference_rows, sft_row
from rca.training.records import ArgumentPair, Task
from tests.training.samples import read, tool, triplet

LOAD_AND_RENDER = """
import json, pathlib, sys
import datasets
from transformers.utils.chat_template_utils import render_jinja_template

template = pathlib.Path(sys.argv[1], "trl/chat_templates/qwen2_5.jinja").read_text()
found = {}
for path in pathlib.Path().glob("*.jsonl"):
    rows = list(datasets.load_dataset("json", data_files=str(path), split="train", cache_dir="cache"))
    chats = [(row.get("messages") or row["prompt"] + row["chosen"], row["tools"]) for row in rows if "trl" in path.name]
    texts = [render_jinja_template([chat], json.loads(tools), chat_template=template)[0][0] for chat, tools in chats]
    found[path.name] = {"rows": rows, "texts": texts}
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libraries")
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", str(folder)]
    subprocess.run([*install, "datasets>=4.8,<6", "transformers>=5,<6", "jinja2"], check=True)
    # Only for its copies of models' chat templates, so without PyTorch.
    subprocess.run([*install, "--no-deps", "trl==1.21.0"], check=True)
    return folder


def test_exports_load_unchanged_and_render_through_a_tool_calling_template(libraries, tmp_path):
    lessons = [triplet("order", 7), triplet("invoice"), triplet("parcel", source="production", negatives=1)]
    lessons[0].correct_tool.parameters = tool("", "", ["id"], id="The order").parameters
    lessons[1].correct_tool.arguments = '{"id": "INV-7", "lines": [{"sku": "书"}]}'
    lessons[2].correct_tool.arguments = ""
    pair = ArgumentPair("p", Task("Order 7?"), tool("get_order", "Reads", id="The order"), '{"id": 7}', '{"id', "Cut.")
    write_records(tmp_path / "triplets.jsonl", lessons)
    for trainer in ("trl", "swift"):
        write_records(tmp_path / f"{trainer}-sft.jsonl", [sft_row(one, trainer, 0) for one in lessons])
        rows = [row for one in [*lessons, pair] for row in preference_rows(one, trainer, 0)]
        write_records(tmp_path / f"{trainer}-preference.jsonl", rows)
    command = [sys.executable, "-S", "-c", LOAD_AND_RENDER, str(libraries)]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(libraries)}, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()
    found = json.loads(run.stdout)
    assert {name: one["rows"] for name, one in found.items()} == {
        path.name: read(path) for path in tmp_path.glob("*.jsonl")
    }
    for name in ("trl-sft.jsonl", "trl-preference.jsonl"):
        assert '<tool_call>\n{"name": "get_order", "arguments": {"id": 7}}\n</tool_call>' in found[name]["texts"][0]
        assert '"description": "The order"' in found[name]["texts"][0]
    assert lessons[0].rejected_tools[0].rejection_reason in found["trl-sft.jsonl"]["texts"][0]


def test_the_default_embedding_model_finds_related_tools_closer(tmp_path):
    texts = ["find hotel: Search for hotels in a city", "book hotel: Reserve a hotel room", "add: Sum two numbers"]
    with closing(Cache(tmp_path)) as cache:
        vectors = ModelEmbedder(DEFAULT_MODEL, cache)(texts)
        assert (ModelEmbedder(DEFAULT_MODEL, cache)(texts) == vectors).all()
    assert vectors[0] @ vectors[0] == pytest.approx(1)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3
