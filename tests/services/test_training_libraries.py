"""The exports and the ablation against the real libraries. They run in an environment of their own."""

import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path
from subprocess import PIPE

import pytest

from rca.training.cache import Cache
from rca.training.corpus.embeddings import DEFAULT_MODEL, ModelEmbedder
from rca.training.evaluation.choice_test import split
from rca.training.files import write_records
from rca.training.formats import ABLATIONS, preference_rows, sft_row
from rca.training.records import ArgumentPair, Task
from tests.services.programs import training_python
from tests.training.samples import read, tool, triplet

LOAD_AND_RENDER = """
import json, pathlib
import datasets, trl
from transformers.utils.chat_template_utils import render_jinja_template

template = pathlib.Path(trl.__path__[0], "chat_templates/qwen2_5.jinja").read_text()
found = {}
for path in pathlib.Path().glob("*.jsonl"):
    rows = list(datasets.load_dataset("json", data_files=str(path), split="train", cache_dir="cache"))
    chats = [(row.get("messages") or row["prompt"] + row["chosen"], row["tools"]) for row in rows if "trl" in path.name]
    texts = [render_jinja_template([chat], json.loads(tools), chat_template=template)[0][0] for chat, tools in chats]
    found[path.name] = {"rows": rows, "texts": texts}
print(json.dumps(found))
"""
TINY_MODEL = """
import transformers

transformers.set_seed(0)
tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
tokenizer = tokenizer.train_new_from_iterator([open("train.jsonl").read(), "Not `a`. Use `b`."], 400)
sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
config = transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.2, **sizes)
transformers.LlamaForCausalLM(config).save_pretrained("tiny")
tokenizer.save_pretrained("tiny")
"""
ABLATE = ["-m", "rca", "dataset", "ablate", ".", "--model", "tiny", "--steps", "30", "--batch-size", "1", "--json"]


@pytest.fixture(scope="module")
def python():
    return training_python()


def start(python, folder, *arguments):
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2]), "OMP_NUM_THREADS": "1"}
    return subprocess.Popen([python, *arguments], cwd=folder, env=env, stdout=PIPE, stderr=PIPE, text=True)


def run(python, folder, *arguments):
    process = start(python, folder, *arguments)
    printed, progress = process.communicate()
    assert process.returncode == 0, progress
    return printed, progress


def test_the_ablation_trains_scores_and_resumes_to_the_same_result(python, tmp_path):
    parts = split([triplet(f"topic{topic}", number) for topic in range(8) for number in range(2)], 0.5)
    write_records(tmp_path / "train.jsonl", parts.train)
    write_records(tmp_path / "test.jsonl", parts.questions)
    run(python, tmp_path, "-c", TINY_MODEL)
    printed, progress = run(python, tmp_path, *ABLATE, "-o", "whole")
    result = json.loads(printed)
    assert list(result["runs"]) == ["untrained", "positives", "negatives", "reasons"]
    assert {(one["overall"]["total"], one["unanswered"]) for one in result["runs"].values()} == {(8, 0)}
    assert (len(result["comparisons"]), result["conclusion"]) == (6, "no evidence")
    assert "reasons: 8 of 8 questions answered" in progress

    with start(python, tmp_path, *ABLATE, "-o", "stopped") as process:
        assert "negatives: training\n" in process.stderr
        # The bar is drawn again after a step's checkpoint is written.
        next(line for line in process.stderr if re.search(r" (1[1-9]|2\d)/30 ", line))
        process.kill()
    resumed, progress = run(python, tmp_path, *ABLATE, "-o", "stopped")
    assert resumed == printed
    assert "positives: " not in progress
    assert not re.search(r" [1-9]/30 ", progress.split("reasons: training")[0])

    def weights(folder):
        return [(tmp_path / folder / name / "adapter/adapter_model.safetensors").read_bytes() for name in ABLATIONS]

    assert weights("stopped") == weights("whole")
    assert len(set(weights("whole"))) == 3


def test_exports_load_unchanged_and_render_through_a_tool_calling_template(python, tmp_path):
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
    found = json.loads(run(python, tmp_path, "-c", LOAD_AND_RENDER)[0])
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
