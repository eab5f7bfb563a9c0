"""Masks personal data in the parts of a record, before any of them is quoted in a reason."""

from typing import Any

from msgspec.structs import asdict, replace

from rca.masking import mask_personal
from rca.training.records import Task, Tool, Triplet


def mask_task(task: Task) -> Task:
    return Task(mask_personal(task.description), mask_personal(task.context))


def mask_tool(tool: Tool) -> Tool:
    return Tool(tool.name, mask_personal(tool.description), _mask_schema(tool.parameters))


def _mask_schema(value: Any) -> Any:
    """Mask each text by itself. Masking the whole would blank the schema of a parameter named `email`."""
    if isinstance(value, dict):
        return {key: _mask_schema(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_mask_schema(item) for item in value]
    return mask_personal(value) if isinstance(value, str) else value


def mask_triplet(triplet: Triplet) -> Triplet:
    """Mask every text of a triplet that came from a file, which may have been written or edited by hand."""
    correct = triplet.correct_tool
    rejected = [
        replace(
            tool,
            **asdict(mask_tool(tool)),
            rejection_reason=mask_text(tool.rejection_reason),
            arguments=mask_text(tool.arguments),
            evidence=mask_text(tool.evidence),
        )
        for tool in triplet.rejected_tools
    ]
    masked = replace(correct, **asdict(mask_tool(correct)), arguments=mask_text(correct.arguments))
    return replace(triplet, task=mask_task(triplet.task), correct_tool=masked, rejected_tools=rejected)


def mask_text(text: str | None) -> str:
    return str(mask_personal(text or ""))
