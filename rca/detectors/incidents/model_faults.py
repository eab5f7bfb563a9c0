"""The model's mistakes over all the tools of a deployment.

A change of model or prompt can raise them by too little to show in any one tool, or among a tool's other failures.
"""

from collections.abc import Collection
from datetime import datetime

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rca.detectors.incidents.change_points import SMALLER_RISE, RiseThresholds, find_end, find_rise, is_calm, is_raised
from rca.detectors.incidents.evidence import Baseline, ToolFigures
from rca.detectors.incidents.failures import model_faults_of
from rca.detectors.incidents.series import Series, distinct_times
from rca.model.time import DAY_NS, time_of

ONSET_WITHIN_NS = 4 * DAY_NS
"""A small rise may take days to show, and by then a later onset would have part of the rise in its baseline."""
PRIOR_CALLS = 10
"""A tool's usual rate is worked out as if it had this many more calls at the rate of all tools."""


class ModelFaults:
    def __init__(self, tools: list[Series], limits: RiseThresholds, now_ns: int) -> None:
        self._tools, self._now_ns = tools, now_ns
        # A few points of all calls are far more failures than a few points of one tool's.
        self._limits = replace(limits, min_increase=limits.min_increase * SMALLER_RISE)
        self._faults = [model_faults_of(tool) for tool in tools]
        times, rows = distinct_times(np.concatenate([tool.times for tool in tools]))
        calls = np.bincount(rows, np.concatenate([tool.calls for tool in tools]))
        faults = np.bincount(rows, np.concatenate(self._faults))
        counts = np.stack([calls - faults, faults], axis=1)
        self.series = Series(tools[0].deployment, "", times, np.arange(2), counts.astype(np.int64), counts)
        """The calls of all the tools, with the model's mistakes in the second column."""

    def find_onset(self, rising: Collection[str]) -> tuple[ToolFigures, float] | None:
        """The figures of a rise and its strength. `rising` names the tools whose own failures show a rise."""
        series = self.series.recent(self._now_ns)
        rise = find_rise(series.times, series.calls, series.counts[:, 1:], self._limits, self._now_ns, ONSET_WITHIN_NS)
        if rise is None or series.is_silent(self._now_ns):
            return None
        onset = time_of(series.times[rise.start])
        calls, faults, expected = self._by_tool(onset)
        # More calls to a tool that the model always found hard raise the total, although nothing got worse.
        if not is_raised(faults.sum() / calls.sum(), expected.sum() / calls.sum(), self._limits, SMALLER_RISE):
            return None
        worst = int((faults - expected).argmax())
        other_calls, other_faults, other_expected = (each.sum() - each[worst] for each in (calls, faults, expected))
        if other_faults - other_expected < self._limits.min_bad_calls or is_calm(
            other_faults / other_calls, other_expected / other_calls, self._limits
        ):
            # It is one tool's trouble, which belongs here only if that tool's other failures hide it.
            tool = self._tools[worst]
            fewest = min(calls[worst], tool.counts.sum() - calls[worst])
            if tool.tool in rising or fewest < self._limits.many_calls:
                return None
        return self.figures(onset, Baseline(rise.baseline_rate, int(series.calls[rise.baseline].sum()))), rise.strength

    def figures(self, onset: datetime, baseline: Baseline) -> ToolFigures:
        counts = self.series.counts[self.series.since(onset)]
        return ToolFigures(onset, int(counts.sum()), int(counts[:, 1].sum()), baseline)

    def has_ended(self, known: ToolFigures) -> bool:
        part = self.series.since(known.onset)
        times, counts = self.series.times[part], self.series.counts[part]
        end = find_end(times, counts.sum(axis=1), counts[:, 1], known.baseline.rate, self._limits, self._now_ns)
        return end is not None

    def affected(self, onset: datetime) -> list[Series]:
        """The tools with which the model has made a mistake since the onset."""
        return [tool for tool, faults in zip(self._tools, self._by_tool(onset)[1], strict=True) if faults]

    def _by_tool(self, onset: datetime) -> tuple[NDArray[np.float64], ...]:
        """For each tool, the calls and the mistakes since the onset, and the mistakes that its past would predict."""
        rows = []
        for tool, faults in zip(self._tools, self._faults, strict=True):
            start = tool.since(onset).start
            rows.append(
                [each[part].sum() for part in (slice(start), slice(start, None)) for each in (tool.calls, faults)]
            )
        calls_before, faults_before, calls, late = np.array(rows, dtype=np.float64).T
        overall = faults_before.sum() / max(calls_before.sum(), 1)
        return calls, late, calls * (faults_before + PRIOR_CALLS * overall) / (calls_before + PRIOR_CALLS)
