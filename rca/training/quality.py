"""What a reason and a triplet must meet to be exported, and which triplets a person should read."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from rca.model.text import digest
from rca.training.records import RejectedTool, Task, Triplet, new_triplet, plain_text
from rca.training.words import content_words, definition_words

MIN_REASON_LENGTH = 30
REVIEW_SHARE = 0.1

_CONSTRAINT = re.compile(
    r"\b(requir\w+|needs?|only|cannot|can't|must|lacks?|missing|without|deprecated|instead of|rather than|whereas"
    r"|(does|did|is|was)( not|n't)|(has|have|takes|gives|accepts) no|says nothing|defined as|failed with|limited to)\b"
    r"|需要|必须|只|仅|不能|无法|不支持|缺少|没有|已弃用",
    re.IGNORECASE,
)
_EMPTY_WORDS = content_words("task request right wrong correct suitable appropriate good best better choice need fit")


def is_anchored(tool: RejectedTool) -> bool:
    """Whether the reason draws on the tool's definition or the evidence, beyond repeating the tool's name."""
    reason = re.sub(rf"(?<![A-Za-z0-9]){re.escape(tool.name)}(?![A-Za-z0-9])", " ", tool.rejection_reason)
    if any(f"`{name}`" in reason for name in tool.properties):
        return True
    source = (definition_words(tool) | content_words(tool.evidence)) - _EMPTY_WORDS
    return len(content_words(reason) & source) >= min(2, max(1, len(source)))


def reason_problem(tool: RejectedTool) -> str:
    """The first requirement that the reason misses; empty if it meets them all."""
    if len(tool.rejection_reason.strip()) < MIN_REASON_LENGTH:
        return "reason too short"
    if not _CONSTRAINT.search(tool.rejection_reason):
        return "reason names no constraint"
    return "" if is_anchored(tool) else "reason not anchored"


def screen(triplets: Iterable[Triplet], dropped: Counter[str] | None = None) -> Iterator[Triplet]:
    """Drop weak reasons, triplets left without enough rejected tools, and duplicates; `dropped` counts them."""
    dropped = Counter() if dropped is None else dropped
    seen: set[str] = set()
    for triplet in triplets:
        kept: dict[str, RejectedTool] = {}
        for tool in triplet.rejected_tools:
            same = tool.name == triplet.correct_tool.name
            if problem := "correct tool among the rejected" if same else reason_problem(tool):
                dropped[problem] += 1
            else:
                kept.setdefault(tool.name, tool)
        if not triplet.task.description.strip():
            dropped["no task text"] += 1
        elif len(kept) < (2 if triplet.metadata.source == "synthetic" else 1):
            dropped["too few rejected tools"] += 1
        else:
            fresh = new_triplet(triplet.task, triplet.correct_tool, list(kept.values()), triplet.metadata)
            if fresh.id in seen:
                dropped["duplicate"] += 1
            else:
                seen.add(fresh.id)
                yield fresh


def _task_key(task: Task) -> tuple[str, str]:
    return plain_text(task.description), plain_text(task.context)


def note_contradictions(triplets: Sequence[Triplet]) -> list[Triplet]:
    """Add a disagreement where a tool is rejected for a task for which another triplet calls it correct."""
    correct: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for triplet in triplets:
        correct[_task_key(triplet.task)].add(triplet.correct_tool.name)
    noted = []
    for triplet in triplets:
        notes = [
            f"Another triplet calls `{tool.name}` correct for the same task."
            for tool in triplet.rejected_tools
            if tool.name in correct[_task_key(triplet.task)]
        ]
        merged = list(dict.fromkeys(triplet.metadata.disagreements + notes))
        noted.append(replace(triplet, metadata=replace(triplet.metadata, disagreements=merged)))
    return noted


def for_review(triplets: Iterable[Triplet], seed: int = 0, share: float = REVIEW_SHARE) -> list[Triplet]:
    """Every disagreement, and a seeded share of the rest, rounded up."""
    noted = note_contradictions(list(triplets))
    agreed = sorted((one for one in noted if not one.metadata.disagreements), key=lambda one: digest(seed, one.id))
    return [one for one in noted if one.metadata.disagreements] + agreed[: math.ceil(round(share * len(agreed), 6))]
