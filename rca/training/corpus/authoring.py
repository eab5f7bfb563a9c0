"""The model-backed steps: one model writes, a second cross-checks, and a rebuttal pass flags weak rejections."""

import random
from collections import Counter

import msgspec

from rca.chat import ChatModel, json_in
from rca.masking import mask_personal
from rca.training.corpus.differences import Reason
from rca.training.prompts import CATEGORY_GUIDE, choice_prompt, describe_task, describe_tool, read_choice
from rca.training.records import CATEGORIES, RejectedTool, Task, Tool, Triplet
from rca.training.words import quote

_REASON_RULE = (
    "A reason is one sentence that names a concrete constraint in the rejected tool's own definition "
    f'(what it "requires", "only" does or "cannot" do). {CATEGORY_GUIDE}'
)


class Authors:
    """The models that write and check triplets. `unusable` counts, for each step, the replies that were unreadable."""

    def __init__(self, writer: ChatModel, checker: ChatModel) -> None:
        self._writer, self._checker = writer, checker
        self.unusable: Counter[str] = Counter()

    def write_reason(self, task: Task, correct: Tool, distractor: Tool) -> Reason | None:
        reply = json_in(
            self._writer.ask(
                f"{describe_task(task)}\n\nCorrect tool: {describe_tool(correct)}\n"
                f"Other tool: {describe_tool(distractor)}\n\nWhy can the other tool not do the task? {_REASON_RULE}\n"
                'Reply with JSON only: {"category": "...", "reason": "..."}. '
                'If it can do the task, reply {"reason": null}.'
            )
        )
        if isinstance(reply.get("reason"), str) and reply.get("category") in CATEGORIES:
            return reply["category"], mask_personal(reply["reason"].strip())
        if reply.get("reason", "") is not None:
            self.unusable["reason"] += 1
        return None

    def write_distractors(self, task: Task, correct: Tool, count: int) -> list[RejectedTool]:
        reply = json_in(
            self._writer.ask(
                f"{describe_task(task)}\n\nCorrect tool: {describe_tool(correct)}\n\n"
                f"Invent {count} tools that look like the correct one but cannot do this task. {_REASON_RULE}\n"
                'Reply with JSON only: {"tools": [{"name": "...", "description": "...", "parameters": {JSON Schema}, '
                '"rejection_category": "...", "rejection_reason": "..."}]}'
            )
        )
        try:
            tools = msgspec.convert(reply.get("tools"), list[RejectedTool])
        except msgspec.ValidationError:
            self.unusable["distractors"] += 1
            return []
        # Built afresh, so that a model cannot supply its own evidence.
        return [
            RejectedTool(
                tool.name,
                mask_personal(tool.description),
                tool.parameters,
                rejection_reason=mask_personal(tool.rejection_reason),
                rejection_category=tool.rejection_category,
            )
            for tool in tools[:count]
            if tool.name and tool.description
        ]

    def challenge(self, triplet: Triplet, seed: int) -> list[str]:
        """The second model's objections. A check whose reply cannot be read counts as one, never as a pass."""
        rebuttals = (self._rebut(triplet.task, tool) for tool in triplet.rejected_tools)
        return list(filter(None, [self._cross_check(triplet, seed), *rebuttals]))

    def _cross_check(self, triplet: Triplet, seed: int) -> str:
        options = triplet.tools
        random.Random(f"{seed}:{triplet.id}").shuffle(options)
        choice = read_choice(self._checker.ask(choice_prompt(triplet.task, options)), options)
        if choice is None:
            self.unusable["cross-check"] += 1
            return f"Cross-check: {self._checker.name} gave no readable answer."
        if choice.name == triplet.correct_tool.name:
            return ""
        return f"Cross-check: {self._checker.name} chose `{choice.name}`."

    def _rebut(self, task: Task, tool: RejectedTool) -> str:
        reply = json_in(
            self._checker.ask(
                f"{describe_task(task)}\n\nTool: {describe_tool(tool)}\n"
                f"It was rejected for this reason: {tool.rejection_reason}\n\n"
                "Make the strongest case that the reason is false or that the tool can do the task anyway. Then judge "
                'it. Reply with JSON only: {"rebuttal": "...", "reason_holds": true or false}'
            )
        )
        if reply.get("reason_holds") is True:
            return ""
        if reply.get("reason_holds") is False:
            return f"Rebuttal for `{tool.name}`: {quote(mask_personal(str(reply.get('rebuttal', ''))), 400)}"
        self.unusable["rebuttal"] += 1
        return f"Rebuttal for `{tool.name}`: {self._checker.name} gave no readable answer."
