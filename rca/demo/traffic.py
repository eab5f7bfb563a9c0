"""Sends the simulation to a running service over OTLP/HTTP, as any agent would."""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from random import Random
from typing import Any

import httpx

from rca.demo.scenario import REQUESTS_BY_DAY, Scenario
from rca.demo.shop import CONTRACTS
from rca.demo.spans import spans_of
from rca.ingest.otlp.encoding import encode
from rca.model.errors import Unavailable
from rca.model.spans import Span

SEED = 7
REQUESTS_PER_POST = 400
TRICKLE_SECONDS = 4.0
MAX_TRIES = 60
_BUSY = (429, 502, 503, 504)


class _Stopped(Exception):
    """The demo was told to stop."""


def run(url: str, stop: threading.Event, seed: int = SEED) -> None:
    """Sends the history, runs the detectors on it, and then sends a request every few seconds until `stop` is set."""
    start = time.time()
    # A second demo sent to the same service must not reuse the first one's ids.
    scenario, ids = Scenario(seed, start), Random(f"{seed} {start}")
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http, suppress(_Stopped):
        service = _Service(http, stop)
        for tool, contract in CONTRACTS.items():
            service.ask("PUT", f"/api/v1/tools/{tool}", json=contract)
        for spans in history(scenario, ids):
            service.send(spans)
        while service.ask("GET", "/api/v1/status").json()["backlog"]:
            stop.wait(0.3)
        service.ask("POST", "/api/v1/detectors/run", json={})
        while not stop.wait(TRICKLE_SECONDS):
            service.send(_ending_now(spans_of(scenario.live(time.time()), ids)))


def history(scenario: Scenario, ids: Random) -> Iterator[list[Span]]:
    """Batches of whole traces. The newest day comes first, because it is the one that the overview shows."""
    for days_ago in range(len(REQUESTS_BY_DAY)):
        requests = scenario.day(days_ago)
        for first in range(0, len(requests), REQUESTS_PER_POST):
            yield [span for request in requests[first : first + REQUESTS_PER_POST] for span in spans_of(request, ids)]


def _ending_now(spans: list[Span]) -> list[Span]:
    length_ns = spans[0].end_ns - spans[0].start_ns
    for span in spans:
        span.start_ns, span.end_ns = span.start_ns - length_ns, span.end_ns - length_ns
        for event in span.events:
            event.time_ns -= length_ns
    return spans


class _Service:
    def __init__(self, http: httpx.Client, stop: threading.Event) -> None:
        self._http, self._stop = http, stop

    def send(self, spans: list[Span]) -> None:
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
