"""Splits triplets into a training set and a four-way choice test that shares no tool with it."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from rca.model.errors import BadInput
from rca.model.text import digest
from rca.training.records import CATEGORIES, Category, Difficulty, Task, Tool, Triplet, plain_text
from rca.training.words import content_words, overlap, summary

OPTIONS = 4
_ENOUGH_FOR_A_CATEGORY = 5
_FILLER_SAMPLE = 50


class Rejection(Struct):
    reason: str = ""
    category: str = ""


class Question(Struct):
    id: str
    task: Task
    options: list[Tool]
    answer: str
    """The correct tool's name."""
    difficulty: Difficulty
    category: Category
    reasons: dict[str, Rejection] = {}
    """Why each wrong option is wrong, by tool name. A tool that was added only to make four options has no reason."""


class Split(Struct):
    train: list[Triplet]
    held_out: list[Triplet]
    questions: list[Question]
    groups: int


def split(triplets: Sequence[Triplet], test_share: float = 0.2, seed: int = 0) -> Split:
    groups = sorted(_groups(triplets), key=lambda group: digest(seed, min(one.id for one in group)))
    if len(groups) < 2:
        raise BadInput(
            f"The {len(triplets)} triplets form {len(groups)} group(s) of tasks that share tools, and a split needs "
            "two. Add tasks with other tools, or narrow the similarity bands."
        )
    wanted = test_share * len(triplets)
    held_out: list[Triplet] = []
    largest = max(groups, key=len)
    for group in groups:
        if group is not largest and abs(len(held_out) + len(group) - wanted) < abs(len(held_out) - wanted):
            held_out += group
    held_out = held_out or min((group for group in groups if group is not largest), key=len)
    held = {one.id for one in held_out}
    return Split([one for one in triplets if one.id not in held], held_out, _questions(held_out, seed), len(groups))


def _groups(triplets: Sequence[Triplet]) -> list[list[Triplet]]:
    """Group the triplets that share a task, a tool's name or a tool's description, so that a split keeps them whole."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    nodes: dict[tuple[str, str], int] = {}
    edges = []
    for row, triplet in enumerate(triplets):
        keys = [("task", plain_text(triplet.task.description + triplet.task.context))]
        keys += [("name", tool.name) for tool in triplet.tools]
        keys += [("description", plain_text(tool.description)) for tool in triplet.tools if tool.description]
        edges += [(row, nodes.setdefault(key, len(triplets) + len(nodes))) for key in keys]
    if not edges:
        return []
    size = len(triplets) + len(nodes)
    graph = coo_array(([True] * len(edges), tuple(zip(*edges, strict=True))), shape=(size, size))
    groups: defaultdict[int, list[Triplet]] = defaultdict(list)
    for label, triplet in zip(connected_components(graph, directed=False)[1], triplets, strict=False):
        groups[label].append(triplet)
    return list(groups.values())


def _questions(triplets: list[Triplet], seed: int) -> list[Question]:
    generator = random.Random(seed)
    pool = list({tool.name: tool for one in triplets for tool in one.tools if tool.description}.values())
    questions: list[Question] = []
    positions: list[int] = []
    for triplet, category in _balanced(sorted(triplets, key=lambda one: digest(seed, one.id))):
        rejected = sorted(triplet.rejected_tools, key=lambda tool: tool.rejection_category != category)[: OPTIONS - 1]
        options = [*rejected, *_fillers(triplet, pool, OPTIONS - 1 - len(rejected), generator)]
        if len(options) < OPTIONS - 1:
            continue
        generator.shuffle(options)
        # Each run of four questions has the answer once in each position, so that no fixed guess beats chance.
        positions = positions or generator.sample(range(OPTIONS), OPTIONS)
        options.insert(positions.pop(), triplet.correct_tool)
        questions.append(
            Question(
                triplet.id,
                triplet.task,
                [Tool(tool.name, tool.description, tool.parameters) for tool in options],
                triplet.correct_tool.name,
                triplet.metadata.difficulty,
                category,
                {tool.name: Rejection(tool.rejection_reason, tool.rejection_category) for tool in rejected},
            )
        )
    generator.shuffle(questions)
    return questions


def _balanced(triplets: list[Triplet]) -> list[tuple[Triplet, Category]]:
    """Keep equally many questions of each category, leaving out a category so rare that it would shrink the rest."""
    having = {
        category: [one for one in triplets if any(tool.rejection_category == category for tool in one.rejected_tools)]
        for category in CATEGORIES
    }
    floor = min(_ENOUGH_FOR_A_CATEGORY, max(map(len, having.values())))
    kept = sorted((name for name in CATEGORIES if len(having[name]) >= floor), key=lambda name: len(having[name]))
    contested = Counter(one.id for category in kept for one in having[category])
    queues = {name: iter(sorted(having[name], key=lambda one: contested[one.id])) for name in kept}
    chosen: dict[str, tuple[Triplet, Category]] = {}
    while True:
        turn: dict[str, tuple[Triplet, Category]] = {}
        for category, queue in queues.items():
            triplet = next((one for one in queue if one.id not in chosen and one.id not in turn), None)
            if triplet is None:
                return list((chosen or turn).values())
            turn[triplet.id] = triplet, category
        chosen |= turn


def _fillers(triplet: Triplet, pool: list[Tool], count: int, generator: random.Random) -> list[Tool]:
    """Held-out tools to pad a question with. They are unlike the correct tool, since a similar one might be right."""
    own = {tool.name for tool in triplet.tools}
    topic = content_words(summary(triplet.correct_tool)) | content_words(triplet.task.description)
    others = [tool for tool in generator.sample(pool, min(len(pool), _FILLER_SAMPLE)) if tool.name not in own]
    return sorted(others, key=lambda tool: overlap(topic, content_words(summary(tool))))[:count]
