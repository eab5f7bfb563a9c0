"""Says when the detectors run, and when to look whether a digest is due."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from rca.detectors.registry import DETECTORS
from rca.model.errors import RcaError
from rca.remediation.findings.detection import DetectorRunner

FIRST_RUN_AFTER = timedelta(seconds=5)

log = logging.getLogger(__name__)


class Schedule:
    """`should_run` is asked before each job, so that of several processes only the lease holder runs it."""

    def __init__(
        self,
        detection: DetectorRunner,
        should_run: Callable[[], bool] = lambda: True,
        send_digests: Callable[[], None] = lambda: None,
    ) -> None:
        self._detection = detection
        self._should_run = should_run
        self._send_digests = send_digests
        self._scheduler: Any = None
        self._logged: dict[str, list[str]] = {}

    def start(self) -> None:
        from apscheduler.executors.pool import ThreadPoolExecutor
        from apscheduler.schedulers.background import BackgroundScheduler

        # It logs every run, and every one skipped because the last is still going.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        # Each detector has a job and a thread of its own, so that a slow one holds up no other.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(len(DETECTORS) + 1)},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
        )
        first = datetime.now(UTC) + FIRST_RUN_AFTER
        for name, detector in DETECTORS.items():
            seconds = detector.every.total_seconds()
            self._scheduler.add_job(self.run, "interval", args=[name], seconds=seconds, next_run_time=first)
        self._scheduler.add_job(self._digests, "interval", minutes=1, next_run_time=first)
        self._scheduler.start()

    def stop(self) -> None:
        if self._scheduler is not None:
            self._scheduler.shutdown()
            self._scheduler = None

    def _digests(self) -> None:
        if self._should_run():
            self._send_digests()

    def run(self, detector: str) -> None:
        try:
            if not self._should_run():
                return
            problems = self._detection.run(only=[detector]).problems
        except RcaError as error:
            problems = [str(error)]
        for problem in problems:
            if problem not in self._logged.get(detector, []):
                log.warning("Detectors: %s", problem)
        self._logged[detector] = problems
