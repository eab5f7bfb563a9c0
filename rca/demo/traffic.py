"""Sends the simulation to a running service over OTLP/HTTP, as any agent would."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from random import Random
from typing import Any

import httpx
import msgspec

from rca.demo.neighbours import Neighbours
from rca.demo.scenario import EXPERIMENT, REQUESTS_BY_DAY, Request, Scenario, Trial
from rca.demo.shop import CONTRACTS, SHOP
from rca.demo.spans import spans_of
from rca.ingest.otlp.encoding import encode
from rca.model.errors import Unavailable
from rca.model.spans import Span

SEED = 7
REQUESTS_PER_POST = 400
TRICKLE_SECONDS = 4.0
TICKS_BETWEEN_DETECTIONS = 15
MAX_TRIES = 60
_BUSY = (429, 502, 503, 504)


class _Stopped(Exception):
    """The demo was told to stop."""


def run(url: str, stop: threading.Event, seed: int = SEED) -> None:
    """Sends the history, and then a request every few seconds until `stop` is set.

    It also runs the detectors, since a schedule would have them judge a history that is only half there.
    """
    start = time.time()
    scenario, neighbours = Scenario(seed, start), Neighbours(seed, start)
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http, suppress(_Stopped):
        # A second demo sent to the same service must not reuse the first one's ids.
        service = _Service(http, stop, Random(f"{seed} {start}"))
        for tool, contract in CONTRACTS.items():
            service.ask("PUT", f"/api/v1/tools/{tool}", params={"service": SHOP.name}, json=contract)
        # These requests carry the experiment's id, so they wait until the service has started it.
        waiting: list[Request] = []
        for requests in history(scenario, neighbours):
            waiting += filter(scenario.concerns_trial, requests)
            service.send([request for request in requests if not scenario.concerns_trial(request)])
        service.detect(start - EXPERIMENT)
        trial = service.trial()
        service.send([scenario.enrolled(request, trial) for request in waiting])
        service.detect()
        for tick in count(1):
            stop.wait(TRICKLE_SECONDS)
            live = [scenario.enrolled(scenario.live(time.time()), service.trial())]
            service.send_now(live if tick % 4 else [*live, neighbours.live(time.time())])
            if tick % TICKS_BETWEEN_DETECTIONS == 0:
                service.detect()


def history(scenario: Scenario, neighbours: Neighbours) -> Iterator[list[Request]]:
    """Each day's requests. The newest day comes first, because it is the one that the overview shows."""
    for days_ago in range(len(REQUESTS_BY_DAY)):
        yield scenario.day(days_ago) + neighbours.day(days_ago)


def _ending_now(spans: list[Span]) -> list[Span]:
    length_ns = spans[0].end_ns - spans[0].start_ns
    for span in spans:
        span.start_ns, span.end_ns = span.start_ns - length_ns, span.end_ns - length_ns
        for event in span.events:
            event.time_ns -= length_ns
    return spans


class _Service:
    def __init__(self, http: httpx.Client, stop: threading.Event, ids: Random) -> None:
        self._http, self._stop, self._ids = http, stop, ids

    def send(self, requests: list[Request]) -> None:
        for first in range(0, len(requests), REQUESTS_PER_POST):
            batch = requests[first : first + REQUESTS_PER_POST]
            self._export([span for request in batch for span in spans_of(request, self._ids)])

    def send_now(self, requests: list[Request]) -> None:
        self._export([span for request in requests for span in _ending_now(spans_of(request, self._ids))])

    def detect(self, as_of: float | None = None) -> None:
        self._settle()
        self.ask(
            "POST", "/api/v1/detectors/run", json={"now": as_of and datetime.fromtimestamp(as_of, UTC).isoformat()}
        )
        self._settle()

    def trial(self) -> Trial | None:
        policy = self.ask("GET", "/api/v1/policy", params={"service": SHOP.name, "environment": SHOP.environment})
        running = (each for each in policy.json()["experiments"] if each["state"] == "running")
        return next((msgspec.convert(each, Trial) for each in running if each["subject"] == "search_faq"), None)

    def _settle(self) -> None:
        while self.ask("GET", "/api/v1/status").json()["backlog"]:
            self._stop.wait(0.2)

    def _export(self, spans: list[Span]) -> None:
        self.ask("POST", "/v1/traces", content=encode(spans), headers={"content-type": "application/x-protobuf"})

    def ask(self, method: str, path: str, **content: Any) -> httpx.Response:
        """Waits for a service that is still starting, or busy."""
        for _ in range(MAX_TRIES):
            if self._stop.is_set():
                raise _Stopped
            try:
                reply = self._http.request(method, path, **content)
            except httpx.TransportError as error:
                problem = str(error)
            else:
                if reply.is_success:
                    return reply
                problem = f"{reply.status_code} {reply.text[:200]}"
                if reply.status_code not in _BUSY:
                    break
            self._stop.wait(0.5)
        raise Unavailable(
            f"The demo's {method} {path} to {self._http.base_url} failed: {problem}. See the service's log."
        )
