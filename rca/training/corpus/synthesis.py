"""Makes triplets from a corpus: similar tools become distractors if there is a reason to reject them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from msgspec.structs import astuple

from rca.chat import BudgetSpent
from rca.masking import mask_personal
from rca.model.text import digest
from rca.training.corpus.authoring import Authors
from rca.training.corpus.differences import Contrast, find_reason
from rca.training.corpus.embeddings import Bands, Embedder
from rca.training.corpus.tasks import CorpusTask
from rca.training.privacy import mask_task, mask_tool
from rca.training.quality import reason_problem, screen
from rca.training.records import (
    DIFFICULTIES,
    CorrectTool,
    Metadata,
    RejectedTool,
    Tool,
    Triplet,
    new_triplet,
    plain_text,
)
from rca.training.solvers import Solvers
from rca.training.words import summary

MIN_DISTRACTORS, MAX_DISTRACTORS = 2, 4
_MAX_CANDIDATES = 40


class Synthesis:
    """One run over a corpus. `dropped` says afterwards why tasks and distractors were left out."""

    def __init__(
        self, embed: Embedder, bands: Bands, solvers: Solvers, authors: Authors | None = None, seed: int = 0
    ) -> None:
        self._embed, self._bands, self._solvers, self._authors, self._seed = embed, bands, solvers, authors, seed
        self.dropped: Counter[str] = Counter()

    def run(self, corpus: Iterable[CorpusTask], limit: int | None = None) -> list[Triplet]:
        """Triplets in curriculum order. `limit` takes the first tasks, with distractors from the whole corpus."""
        tasks = list(corpus)
        for task in tasks:
            for name in task.solvers:
                self._solvers.add(task.task.description, name)
        tools = {(tool.name, tool.description): tool for task in reversed(tasks) for tool in task.tools}
        if not tools:
            return []
        self._rows = {key: row for row, key in enumerate(tools)}
        self._tools = [mask_tool(tool) for tool in tools.values()]
        self._vectors = self._embed([summary(tool) for tool in self._tools])
        return curriculum(screen(self._triplets(tasks[:limit]), self.dropped), self._seed)

    def _triplets(self, tasks: Sequence[CorpusTask]) -> Iterator[Triplet]:
        for task in tasks:
            try:
                if triplet := self._triplet(task):
                    yield triplet
            except BudgetSpent:
                self.dropped["task left for a later run: the budget is spent"] += 1

    def _triplet(self, entry: CorpusTask) -> Triplet | None:
        answer = next((tool for name in entry.solvers for tool in entry.tools if tool.name == name), None)
        if answer is None:
            self.dropped["task without an answer among its tools"] += 1
            return None
        task, correct = mask_task(entry.task), mask_tool(answer)
        arguments = mask_personal(entry.arguments)
        offered = {tool.name for tool in entry.tools}
        rejected: list[RejectedTool] = []
        written = False
        for tool, similarity in self._candidates(entry, answer):
            if tool.name in self._solvers.known(task):
                self.dropped["distractor known to solve the task"] += 1
                continue
            reason = find_reason(
                Contrast(f"{task.context}\n{task.description}", arguments, correct, tool, tool.name in offered)
            )
            if reason and len(entry.solvers) > 1 and reason[0] not in ("version", "permission", "precondition"):
                # The other tests take the correct tool for all that the task needs.
                reason = reason if tool.name in offered else None
            by_model = self._authors.write_reason(task, correct, tool) if self._authors else None
            options = [
                RejectedTool(*astuple(tool), rejection_reason=why, rejection_category=category, similarity=similarity)
                for category, why in filter(None, (by_model, reason))
            ]
            chosen = next((option for option in options if not reason_problem(option)), None)
            if chosen is None:
                self.dropped["distractor without a reason"] += 1
            elif self._solvers.solves(task, tool):
                self.dropped["distractor known to solve the task"] += 1
            else:
                rejected.append(chosen)
                written |= by_model is not None and chosen is options[0]
                if len(rejected) == MAX_DISTRACTORS:
                    break
        if self._authors and len(rejected) < MIN_DISTRACTORS:
            invented = self._invent(self._authors, entry, answer, rejected)
            rejected += invented
            written |= bool(invented)
        if len(rejected) < MIN_DISTRACTORS:
            self.dropped["task with fewer than two distractors"] += 1
            return None
        rejected.sort(key=lambda tool: -tool.similarity)
        known = "" if arguments is None else json.dumps(arguments, ensure_ascii=False)
        difficulty = self._bands.grade(rejected[0].similarity)
        metadata = Metadata(difficulty, "synthetic", method="model" if written else "definitions", origin=entry.id)
        right = CorrectTool(correct.name, correct.description, correct.parameters, known)
        triplet = new_triplet(task, right, rejected, metadata)
        if self._authors:
            metadata.disagreements = self._authors.challenge(triplet, self._seed)
        return triplet

    def _candidates(self, entry: CorpusTask, answer: Tool) -> Iterator[tuple[Tool, float]]:
        """The tools similar enough to be distractors, each name once. Those offered with the task come first."""
        similarities = np.round(self._vectors @ self._vectors[self._rows[answer.name, answer.description]], 4)
        inside = (similarities >= self._bands.low) & (similarities <= self._bands.high)
        seen = {*entry.solvers}
        for tool in entry.tools:
            row = self._rows[tool.name, tool.description]
            if tool.name not in seen and inside[row]:
                yield mask_tool(tool), round(float(similarities[row]), 4)
            seen.add(tool.name)
        # A corpus repeats a tool under small changes of name; two such copies are one distractor.
        seen |= {plain_text(tool.description) for tool in entry.tools}
        generator = np.random.default_rng(int(digest(self._seed, entry.id), 16))
        for row in generator.permutation(np.flatnonzero(inside))[:_MAX_CANDIDATES]:
            tool = self._tools[row]
            if seen.isdisjoint(identity := (tool.name, plain_text(tool.description))):
                seen.update(identity)
                yield tool, round(float(similarities[row]), 4)

    def _invent(
        self, authors: Authors, entry: CorpusTask, answer: Tool, found: list[RejectedTool]
    ) -> list[RejectedTool]:
        task, vector = mask_task(entry.task), self._vectors[self._rows[answer.name, answer.description]]
        taken = {tool.name for tool in (*entry.tools, *found)}
        kept: list[RejectedTool] = []
        for tool in authors.write_distractors(task, mask_tool(answer), MAX_DISTRACTORS - len(found)):
            tool.similarity = round(float(self._embed([summary(tool)])[0] @ vector), 4)
            if tool.name in taken or not self._bands.low <= tool.similarity <= self._bands.high:
                self.dropped["written distractor outside the bands, or a repeat"] += 1
            elif problem := reason_problem(tool):
                self.dropped[problem] += 1
            elif not self._solvers.solves(task, tool):
                taken.add(tool.name)
                kept.append(tool)
        return kept


def curriculum(triplets: Iterable[Triplet], seed: int) -> list[Triplet]:
    """Easy, then medium, then hard; shuffled within each, so that one tool's tasks do not come in a row."""
    return sorted(triplets, key=lambda one: (DIFFICULTIES.index(one.metadata.difficulty), digest(seed, one.id)))
