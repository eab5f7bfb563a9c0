"""Splits triplets into a training set and a four-way choice test that shares no tool with it."""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations, compress
from statistics import fmean
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from rca.model.errors import BadInput
from rca.model.text import counted, digest
from rca.training.records import CATEGORIES, Category, Difficulty, Task, Tool, Triplet, plain_text
from rca.training.words import content_words, overlap, summary

if TYPE_CHECKING:
    from scipy.sparse import csr_array

OPTIONS = 4
ENOUGH_QUESTIONS = 300
_SHARES = (0.2, 0.3, 0.4, 0.5, 0.55, 0.6)
_ENOUGH_FOR_A_CATEGORY = 5
_FILLER_SAMPLE = 50
_FILLERS = 12
_FILLER_COST = 3
"""A rejected tool gives way to a filler only when one length of name is this many questions ahead."""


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

    def __post_init__(self) -> None:
        if [tool.name for tool in self.options].count(self.answer) != 1:
            raise ValueError(f"The answer {self.answer} must name exactly one of the options")


class Split(Struct):
    train: list[Triplet]
    held_out: list[Triplet]
    questions: list[Question]
    groups: int


def split_for_enough(triplets: Sequence[Triplet], seed: int = 0) -> Split:
    """Hold out the smallest share that gives enough questions, or else the largest that leaves much to train on."""
    for share in _SHARES:
        parts = split(triplets, share, seed)
        if len(parts.questions) >= ENOUGH_QUESTIONS:
            break
    return parts


def size_warning(questions: int) -> str:
    if questions >= ENOUGH_QUESTIONS:
        return ""
    return (
        f"A test of {counted(questions, 'question')} is too small to show anything but a very large difference. "
        f"Aim for {ENOUGH_QUESTIONS}: add triplets for more tools, or build with --embedding lexical, which keeps more."
    )


def split(triplets: Sequence[Triplet], test_share: float, seed: int = 0) -> Split:
    """Give each tool to one side, and take it off the rejected tools of the other.

    Distractors link nearly all of a corpus, so a split that kept every triplet whole could hold out very few.
    """
    groups = sorted(_groups(triplets), key=lambda group: digest(seed, min(one.id for one in group)))
    if len(groups) < 2:
        raise BadInput(
            f"Found {counted(len(triplets), 'triplet')} in {counted(len(groups), 'group')} of tasks that share their "
            "correct tool, and a split needs two. Add tasks for other tools."
        )
    held = {one.id for group in _neighbours(groups, test_share * len(triplets)) for one in group}
    mentions = Counter((key, one.id in held) for one in triplets for tool in one.tools for key in tool_keys(tool))
    is_held = {key: mentions[key, True] >= mentions[key, False] for key, _ in mentions}
    is_held |= {key: one.id in held for one in triplets for key in tool_keys(one.correct_tool)}
    train: list[Triplet] = []
    held_out: list[Triplet] = []
    for one in triplets:
        side = one.id in held
        if rejected := [tool for tool in one.rejected_tools if all(is_held[key] == side for key in tool_keys(tool))]:
            (held_out if side else train).append(replace(one, rejected_tools=rejected))
    return Split(train, held_out, _questions(held_out, seed), len(groups))


def tool_keys(tool: Tool) -> list[str]:
    """Two tools count as one if they share either."""
    return [f"name {tool.name}", *([f"description {plain_text(tool.description)}"] if tool.description else [])]


def _incidence(rows: Sequence[Sequence[str]]) -> "csr_array":
    """How often each row has each key."""
    from scipy.sparse import csr_array

    columns: dict[str, int] = {}
    cells = [(row, columns.setdefault(key, len(columns))) for row, keys in enumerate(rows) for key in keys]
    return csr_array(([1.0] * len(cells), tuple(zip(*cells, strict=True))))


def _groups(triplets: Sequence[Triplet]) -> list[list[Triplet]]:
    """Group the triplets that share a task or a correct tool."""
    from scipy.sparse import block_array
    from scipy.sparse.csgraph import connected_components

    if not triplets:
        return []
    links = _incidence(
        [
            [f"task {plain_text(one.task.description + one.task.context)}", *tool_keys(one.correct_tool)]
            for one in triplets
        ]
    )
    labels = connected_components(block_array([[None, links], [links.T, None]]), directed=False)[1]
    groups: defaultdict[int, list[Triplet]] = defaultdict(list)
    for label, triplet in zip(labels, triplets, strict=False):
        groups[label].append(triplet)
    return list(groups.values())


def _neighbours(groups: list[list[Triplet]], wanted: float) -> list[list[Triplet]]:
    """Groups of about `wanted` triplets in all. Each shares the most tools with those before it, so few are cut."""
    import numpy as np

    uses = _incidence([[key for one in group for tool in one.tools for key in tool_keys(tool)] for group in groups])
    sizes, mentions = np.array([len(group) for group in groups]), uses.sum(axis=0)
    taken = np.zeros(len(groups), dtype=bool)
    while True:
        fits = ~taken & (sizes < 2 * (wanted - sizes[taken].sum()))
        fits[sizes.argmax()] = False
        if not fits.any():
            return list(compress(groups, taken)) or [min(groups, key=len)]
        closeness = uses @ (taken @ uses / mentions) / uses.sum(axis=1)
        taken[np.where(fits, closeness, -1).argmax()] = True


def length_places(answer: str, options: Sequence[Tool]) -> range:
    """The places that the answer's name may take among the options' by length: several if others are as long."""
    shorter = sum(len(tool.name) < len(answer) for tool in options)
    return range(shorter, sum(len(tool.name) <= len(answer) for tool in options))


class Dealer:
    """Deals four options for each triplet, so that neither a place in the list nor a name's length gives the answer."""

    def __init__(self, triplets: Sequence[Triplet], seed: int) -> None:
        self._random = random.Random(seed)
        self._pool = list({tool.name: tool for one in triplets for tool in one.tools if tool.description}.values())
        self._positions: list[int] = []
        self._by_length = [0.0] * OPTIONS

    def deal(self, triplet: Triplet, needed: Sequence[Tool]) -> list[Tool]:
        """The correct tool, the needed ones and others. Empty if there are too few tools."""
        correct = triplet.correct_tool
        spare = [tool for tool in triplet.rejected_tools if tool not in needed]
        hands = combinations([*spare, *self._fillers(triplet)], OPTIONS - 1 - len(needed))

        def cost(hand: Sequence[Tool]) -> float:
            places = length_places(correct.name, [correct, *needed, *hand])
            return fmean(self._by_length[place] for place in places) + _FILLER_COST * sum(
                tool not in spare for tool in hand
            )

        hand = min(hands, key=cost, default=None)
        if hand is None:
            return []
        options = [*needed, *hand]
        self._random.shuffle(options)
        # Each run of four questions has the answer once in each position.
        self._positions = self._positions or self._random.sample(range(OPTIONS), OPTIONS)
        options.insert(self._positions.pop(), correct)
        for place in (places := length_places(correct.name, options)):
            self._by_length[place] += 1 / len(places)
        return options

    def _fillers(self, triplet: Triplet) -> list[Tool]:
        """Tools to pad a question with. They are unlike the correct tool, since a similar one might be right."""
        own = {tool.name for tool in triplet.tools}
        topic = content_words(summary(triplet.correct_tool)) | content_words(triplet.task.description)
        sample = self._random.sample(self._pool, min(len(self._pool), _FILLER_SAMPLE))
        others = [tool for tool in sample if tool.name not in own]
        return sorted(others, key=lambda tool: overlap(topic, content_words(summary(tool))))[:_FILLERS]


def _questions(triplets: list[Triplet], seed: int) -> list[Question]:
    dealer = Dealer(triplets, seed)
    questions: list[Question] = []
    for triplet, category in _balanced(sorted(triplets, key=lambda one: digest(seed, one.id))):
        needed = next(tool for tool in triplet.rejected_tools if tool.rejection_category == category)
        if options := dealer.deal(triplet, [needed]):
            rejected = [tool for tool in triplet.rejected_tools if tool in options]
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
    random.Random(seed).shuffle(questions)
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
