"""Says when the detectors run."""

import logging
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta
from typing import Any

from rca.model.errors import RcaError
from rca.model.findings import DETECTORS, FAST_DETECTORS
from rca.remediation.findings.detection import DetectorRunner

FAST_SECONDS = 10
SLOW_SECONDS = 60
FIRST_RUN_AFTER = timedelta(seconds=5)

log = logging.getLogger(__name__)


class Schedule:
    """`should_run` is asked before each job, so that of several processes only the lease holder runs it."""

    def __init__(self, detection: DetectorRunner, should_run: Callable[[], bool] = lambda: True) -> None:
        self._detection = detection
        self._should_run = should_run
        self._scheduler: Any = None
        self._logged: dict[Collection[str], list[str]] = {}

    def start(self) -> None:
        from apscheduler.schedulers.background import BackgroundScheduler

        # It logs every run, and every one skipped because the last is still going.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        # Each fast detector has a job of its own, so that explaining a large incident does not hold up a drift ticket.
        jobs: dict[tuple[str, ...], int] = {(name,): FAST_SECONDS for name in FAST_DETECTORS}
        jobs[tuple(name for name in DETECTORS if name not in FAST_DETECTORS)] = SLOW_SECONDS
        first = datetime.now(UTC) + FIRST_RUN_AFTER
        for detectors, seconds in jobs.items():
            self._scheduler.add_job(self.run, "interval", args=[detectors], seconds=seconds, next_run_time=first)
        self._scheduler.start()

    def stop(self) -> None:
        if self._scheduler is not None:
            self._scheduler.shutdown()
            self._scheduler = None

    def run(self, detectors: tuple[str, ...]) -> None:
        try:
            if not self._should_run():
                return
            problems = self._detection.run(only=detectors).problems
        except RcaError as error:
            problems = [str(error)]
        for problem in problems:
            if problem not in self._logged.get(detectors, []):
                log.warning("Detectors: %s", problem)
        self._logged[detectors] = problems
