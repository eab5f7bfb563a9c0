import gzip
import json
import sys

import numpy as np
import pytest

from rca.model.errors import BadInput
from rca.training.corpus.embeddings import Bands
from rca.training.corpus.synthesis import Synthesis
from rca.training.corpus.tasks import CorpusTask, read_corpus
from rca.training.records import Task
from rca.training.solvers import Solvers
from tests.training.samples import bfcl_corpus, read, tool, write


def test_a_bfcl_corpus_gives_the_same_triplets_for_the_same_seed(build, tmp_path):
    assert build()["triplets"] == 18
    build(out="again.jsonl")
    build("--seed", 1, out="other.jsonl")
    first, again, other = (read(tmp_path / f"{name}.jsonl") for name in ("triplets", "again", "other"))
    assert first == again != other
    assert first[0]["correct_tool"]["parameters"]["type"] == "object"
    assert {wrong["rejection_category"] for wrong in first[0]["rejected_tools"]} == {"semantic", "precondition"}
    assert not first[0]["metadata"]["human_verified"]


def test_distractors_lie_in_the_bands_and_come_easy_first():
    similarities = {"hard": [0.95, 0.85, 0.7, 0.62, 0.61, 0.6], "easy": [0.65, 0.61, 0.59], "medium": [0.75, 0.62]}
    similarities["lonely"] = [0.7, 0.91]
    vectors, tasks = {}, []
    for axis, (topic, values) in enumerate(similarities.items()):
        tools = [tool(f"find_{topic}", f"Find {topic}.")]
        tools += [tool(f"delete_{topic}{value}", f"Delete {topic} at {value}.") for value in values]
        for one, value in zip(tools, [1, *values], strict=True):
            vectors[one.description] = np.zeros(8)
            vectors[one.description][2 * axis : 2 * axis + 2] = value, (1 - value**2) ** 0.5
        tasks.append(CorpusTask(topic, Task(f"Find the {topic} one"), tools, [tools[0].name]))

    def embed(texts):
        return np.array([vectors[text.split(": ")[1]] for text in texts])

    triplets = Synthesis(embed, Bands(), Solvers()).run(tasks)
    assert [(one.metadata.difficulty, [wrong.similarity for wrong in one.rejected_tools]) for one in triplets] == [
        ("easy", [0.65, 0.61]),
        ("medium", [0.75, 0.62]),
        ("hard", [0.85, 0.7, 0.62, 0.61]),
    ]


def test_a_distractor_that_solved_the_task_in_traces_is_dropped(build, tmp_path):
    write(tmp_path / "examples.json", [{"tools": {"book_hotel": ["which hotel offers are there in oslo?"]}}])
    report = build("--solved", "examples.json")
    assert (report["triplets"], report["dropped"]["distractor known to solve the task"]) == (17, 1)


def test_the_hook_drops_what_it_can_run_and_a_crash_is_an_error(build, tmp_path):
    (tmp_path / "hook.py").write_text("import json, sys\nprint('Oslo' in json.load(sys.stdin)['task']['description'])")
    assert build("--hook", f"{sys.executable} -S hook.py", "--limit", 2)["triplets"] == 1
    with pytest.raises(BadInput, match="exited with 1"):
        build("--hook", f"{sys.executable} -S -c 1/0")


def test_personal_data_in_a_corpus_is_masked(build, tmp_path):
    for name in ("tasks.jsonl", "answers.jsonl"):
        (tmp_path / name).write_text((tmp_path / name).read_text().replace("Oslo", "ann@example.org"))
    assert build()["triplets"] == 18
    assert "ann@" not in (tmp_path / "triplets.jsonl").read_text()


def test_toolbench_keeps_every_relevant_api_out_of_the_distractors(dataset, tmp_path):
    apis = [
        {
            "tool_name": "Clip Box",
            "api_name": f"{verb} video",
            "api_description": f"{verb} a video clip in the channel library",
            "required_parameters": [{"name": "title", "type": "STRING", "description": None, "default": ""}],
        }
        for verb in ("Search", "Upload", "Delete", "Rename")
    ]
    relevant = [["Clip Box", "Search video"], ["Clip Box", "Upload video"]]
    task = {
        "query": "Find my cat video, then upload a copy",
        "query_id": 7,
        "api_list": apis,
        "relevant APIs": relevant,
    }
    (tmp_path / "G1.json").write_text(json.dumps([task], indent=2))
    dataset("build", "G1.json", "--embedding", "lexical", "--bands", "0.5,0.6,0.7,0.95", "-o", "out.jsonl")
    (triplet,) = read(tmp_path / "out.jsonl")
    assert triplet["correct_tool"]["name"] == "search_video_for_clip_box"
    assert triplet["correct_tool"]["parameters"]["properties"]["title"]["type"] == "string"
    names = {wrong["name"] for wrong in triplet["rejected_tools"]}
    assert names == {"delete_video_for_clip_box", "rename_video_for_clip_box"}


def test_bfcl_answers_become_one_call(tmp_path):
    truth = {"city": ["Oslo", "OSLO"], "stars": ["", 3], "room": [{"beds": [2], "view": ["", "sea"]}], "tags": [["a"]]}
    task = bfcl_corpus()[0][0] | {"ground_truth": [{"find_hotel": truth}]}
    (parsed,) = read_corpus(write(tmp_path / "one.jsonl", [task]))
    assert parsed.arguments == {"city": "Oslo", "room": {"beds": 2}, "tags": ["a"]}


def test_files_as_people_save_them_read_the_same(tmp_path):
    tasks, answers = bfcl_corpus()
    clean, truth = write(tmp_path / "tasks.jsonl", tasks), write(tmp_path / "answers.jsonl", answers)
    saved = tmp_path / "saved.jsonl.gz"
    saved.write_bytes(gzip.compress(("\ufeff\r\n" + clean.read_text().replace("\n", "\r\n\r\n")).encode()))
    assert list(read_corpus(saved, truth)) == list(read_corpus(clean, truth))


@pytest.mark.parametrize(
    ("text", "message"),
    [("\n{oops", "line 2"), ('{"id": 1}', "record 1.*question"), (json.dumps(bfcl_corpus()[0][0]), "--answers")],
)
def test_a_bad_corpus_is_refused_with_the_place(tmp_path, text, message):
    (tmp_path / "bad.jsonl").write_text(text)
    with pytest.raises(BadInput, match=message):
        list(read_corpus(tmp_path / "bad.jsonl"))


@pytest.mark.parametrize("text", ["0.6,0.9", "0.9,0.8,0.7,0.6", "a,b,c,d", "nan,0.7,0.8,0.9"])
def test_bad_bands_are_refused(text):
    with pytest.raises(BadInput, match="bands"):
        Bands.parse(text)
