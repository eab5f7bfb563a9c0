"""What a heatmap or an explanation is asked about."""

from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rca.model.time import EPOCH
from rca.storage.filters import CallFilter

RATED = "(outcome != 'interrupted')"
"""SQL for the calls that count in a rate: one that was cancelled had no chance to fail."""

Condition = tuple[str, dict[str, Any]]


class Question(Struct, frozen=True):
    calls: CallFilter
    baseline: CallFilter
    tools: tuple[str, ...] = ()
    """If any are given, only their calls count."""
    slow_ms: float | None = None
    """If set, the calls slower than this are counted in place of the failed ones."""

    @classmethod
    def of(
        cls, calls: CallFilter, baseline: CallFilter | None, tools: tuple[str, ...], slow_ms: float | None
    ) -> "Question":
        """Only the times of `baseline` are used. It defaults to the equal period before, cut off at the epoch."""
        if baseline is None:
            length = min(calls.end - calls.start, max(calls.start, EPOCH) - EPOCH)
            return cls(calls, replace(calls, start=calls.start - length, end=calls.start), tools, slow_ms)
        return cls(calls, replace(calls, start=baseline.start, end=baseline.end), tools, slow_ms)

    @property
    def bad(self) -> str:
        """SQL for a call that counts as a failure."""
        return "failed" if self.slow_ms is None else f"({RATED} AND ifNull(duration_ms > {{slow_ms:Float64}}, 0))"

    @property
    def both_periods(self) -> CallFilter:
        start, end = min(self.calls.start, self.baseline.start), max(self.calls.end, self.baseline.end)
        return replace(self.calls, start=start, end=end)

    def source(self, period: CallFilter | None = None, table: str = "calls") -> Condition:
        """A FROM and a WHERE clause for the calls asked about, or for those of another period."""
        condition, params = (period or self.calls).condition()
        if self.tools:
            condition += " AND tool IN {tools:Array(String)}"
            params["tools"] = list(self.tools)
        if self.slow_ms is not None:
            params["slow_ms"] = self.slow_ms
        return f"FROM {table} WHERE {condition}", params

    def narrowed(self, tool: str | None, where: dict[str, str]) -> "Question":
        changes = {"tool": tool or self.calls.tool, "where": {**self.calls.where, **where}}
        return replace(self, calls=replace(self.calls, **changes), baseline=replace(self.baseline, **changes))
