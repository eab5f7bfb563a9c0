"""Runs the detectors as of a given time."""

import logging
import threading
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType

from rca.contracts.registry import ContractRegistry
from rca.detectors import dormant_rule, failure_spike, latency_regression, preference_skew
from rca.detectors.days import Days
from rca.detectors.protocol import Detector, Window
from rca.detectors.schema_drift import detector as schema_drift
from rca.detectors.thresholds import FILE_NAME, load_thresholds
from rca.model.errors import BadInput
from rca.model.findings import DETECTORS, Detection, OpenFinding
from rca.model.time import END_OF_TIME, EPOCH
from rca.storage.engine import Engine
from rca.watching import WatchedFile

log = logging.getLogger(__name__)

FIRST_YEAR, LAST_YEAR = EPOCH.year + 1, END_OF_TIME.year - 1
"""The first year is left out because detectors look back from `now`."""

_DETECTORS: dict[str, Detector] = {
    "schema_drift": schema_drift.detect,
    "failure_spike": failure_spike.detect,
    "latency_regression": latency_regression.detect,
    "preference_skew": preference_skew.detect,
    "dormant_rule": dormant_rule.detect,
}


class Detectors:
    """Keep one for the life of the process: it remembers the aggregates of days that have not changed."""

    def __init__(self, engine: Engine, contracts: ContractRegistry, rules_folder: Path | None = None) -> None:
        self._engine, self._contracts = engine, contracts
        self._days = Days(engine)
        self._lock = threading.Lock()
        self._thresholds = WatchedFile(
            rules_folder and rules_folder / FILE_NAME, lambda _: load_thresholds(rules_folder)
        )

    def detect(
        self,
        now: datetime,
        open_findings: Sequence[OpenFinding] = (),
        registered_rules: Mapping[str, datetime] = MappingProxyType({}),
        only: Collection[str] = DETECTORS,
    ) -> Detection:
        """Judges the data up to and including `now`. `registered_rules` says when each routing rule was registered."""
        if unknown := sorted(set(only) - _DETECTORS.keys()):
            raise BadInput(f"There is no detector {unknown[0]!r}; choose from {', '.join(DETECTORS)}.")
        if now.tzinfo is None or not FIRST_YEAR <= now.year <= LAST_YEAR:
            raise BadInput(f"Give a time with a zone, in the years {FIRST_YEAR} to {LAST_YEAR}, not {now.isoformat()}.")
        detection = Detection()
        with self._lock:
            for problem in self._thresholds.problems:
                detection.errors["thresholds"] = problem
            self._days.begin_pass()
            book = self._contracts.book()
            window = Window(
                now.astimezone(UTC), self._engine, self._days, self._thresholds.current(), book, registered_rules
            )
            for name in (name for name in _DETECTORS if name in only):
                try:
                    found = _DETECTORS[name](window, [finding for finding in open_findings if finding.detector == name])
                except Exception as error:
                    log.exception("The detector %s could not run", name)
                    detection.errors[name] = f"{type(error).__name__}: {error}"
                else:
                    detection.reports += found.reports
                    detection.recovered += found.recovered
        return detection
