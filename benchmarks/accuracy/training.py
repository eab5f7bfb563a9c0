"""Training data: mining on simulated and real traffic, and the yield of a real corpus."""

import json
import random
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

from rca.ingest.files.reading import read_spans
from rca.training.cache import Cache
from rca.training.corpus.embeddings import DEFAULT_MODEL, Bands, ModelEmbedder
from rca.training.corpus.synthesis import Synthesis
from rca.training.corpus.tasks import CorpusTask, read_corpus
from rca.training.evaluation.choice_test import split_for_enough
from rca.training.solvers import Solvers
from tests.running import running_service
from tests.training.traffic import WITH_EVIDENCE, export, play, rightly_mined, simulate


def main(data: Path, show_sample: bool = False) -> None:
    tasks = list(read_corpus(data / "bfcl_live_multiple.jsonl", data / "bfcl_live_multiple_answers.jsonl"))
    _simulated(tasks)
    _airline(data / "tau_airline.json")
    _corpus(tasks, show_sample)


def _simulated(tasks: list[CorpusTask]) -> None:
    # Equal tasks would give duplicates, which are dropped on purpose.
    episodes = simulate(list({task.task.description.casefold(): task for task in tasks}.values()))
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        play(service, episodes)
        triplets = export(service, "triplets")
    right = rightly_mined(episodes, triplets)
    wanted = Counter(one.kind for one in episodes if one.kind in WITH_EVIDENCE)
    print(f"Simulated traffic, {len(episodes)} traces")
    print(
        f"  mined triplets that name the right tool: {len(right)} of {len(triplets)} ({len(right) / len(triplets):.1%})"
    )
    print(f"  wrong choices with evidence found: {len(right)} of {wanted.total()} ({len(right) / wanted.total():.1%})")
    mined = {one["metadata"]["trace_id"] for one in triplets}
    print(f"  missed: {dict(wanted - Counter(one.kind for one in right))}")
    print(
        f"  wrongly mined: {dict(Counter(one.kind for one in episodes if one.trace_id in mined and one not in right))}"
    )


def _airline(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        for spans in read_spans(path):
            service.send(spans)
        service.settle()
        rewards, pairs, triplets = (export(service, kind) for kind in ("rewards", "pairs", "triplets"))
    failed = sum(one["outcome"] == "failed" for one in rewards)
    print(f"{path.name}, {len(rewards)} calls, {failed} failed: {len(pairs)} argument pairs, {len(triplets)} triplets")


def _corpus(tasks: list[CorpusTask], show_sample: bool) -> None:
    with closing(Cache()) as cache:
        synthesis = Synthesis(ModelEmbedder(DEFAULT_MODEL, cache), Bands(), Solvers())
        triplets = synthesis.run(tasks)
    reasons = Counter(tool.rejection_category for one in triplets for tool in one.rejected_tools)
    print(f"BFCL live_multiple, {len(tasks)} tasks: {len(triplets)} triplets, {reasons.total()} reasons")
    print(f"  difficulty: {dict(Counter(one.metadata.difficulty for one in triplets))}")
    print(f"  categories: {dict(reasons)}")
    print(f"  dropped: {dict(synthesis.dropped)}")
    parts = split_for_enough(triplets)
    print(f"  split: {parts.groups} groups, {len(parts.train)} to train on, {len(parts.questions)} questions")
    for one in random.Random(1).sample(triplets, 50) if show_sample else ():
        print(
            json.dumps([one.task.description, one.correct_tool.name, *(t.rejection_reason for t in one.rejected_tools)])
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--sample" in sys.argv)
