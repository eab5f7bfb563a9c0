"""Everything that goes to or comes from the service. Network calls run in background threads."""

import atexit
import hashlib
import logging
import os
import random
import tempfile
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import deque
from http.client import HTTPException
from pathlib import Path
from typing import Any, NamedTuple, Self

from opentelemetry import context, trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.util.re import parse_env_headers
from pydantic import BaseModel
from pydantic_core import to_json

from rca_sdk import tracing
from rca_sdk.cache import cache_folder
from rca_sdk.errors import SetupError
from rca_sdk.policy import Policy

DEFAULT_URL = "http://127.0.0.1:4318"
REQUEST_SECONDS = 3.0
EXAMPLES_REQUEST_SECONDS = 30.0
EXAMPLES_SECONDS = 300.0
LONGEST_EXAMPLES_SECONDS = 3600.0
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 30.0
TRIES_AT_THE_FRONT = 3
QUEUED_REQUESTS = 10_000
QUEUED_SPANS = 20_000

logger = logging.getLogger("rca_sdk")
_NAMELESS = "service=&environment="
_TROUBLE = (OSError, HTTPException, ValueError)

_contracts: dict[str, dict[str, Any]] = {}
_current: "Connection | None" = None


class _Examples(BaseModel):
    tools: dict[str, list[str]]


class _Request(NamedTuple):
    method: str
    path: str
    body: bytes
    subject: str
    """The trace or the tool. The service keeps the last word on each, so their requests must stay in order."""


class Connection:
    """Sends contracts and feedback, and polls the policy, in background threads. Made by `connect`."""

    def __init__(
        self, url: str, token: str, poll_seconds: float, folder: Path, provider: TracerProvider | None
    ) -> None:
        self.url = url
        self.policy: Policy | None = None
        """The last good copy; None until one has been read."""
        self.examples: dict[str, list[str]] = {}
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._poll_seconds = poll_seconds
        self._folder = folder
        self._own = _own_query()
        self._examples_due: float | None = None
        self._examples_pause = EXAMPLES_SECONDS
        self._closed = False
        self._troubles: set[str] = set()
        self._spans = self._export_from(provider) if provider else None
        self._read_kept_policy()
        self._start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, method: str, path: str, body: dict[str, Any]) -> None:
        """Queue a request. It is retried until the service answers."""
        request = _Request(method, path, to_json(body), str(body.get("trace_id", path)).lower())
        with self._changed:
            full = len(self._outbox) >= QUEUED_REQUESTS
            if not full:
                self._outbox.append(request)
                self._changed.notify_all()
        if full:
            self._report("queue more requests", f"{QUEUED_REQUESTS} are waiting, so new ones are dropped")

    def register(self, tool: str, fields: dict[str, Any]) -> None:
        """Queue a contract, as that of this process's service and environment."""
        if self._own is not None:
            self.send("PUT", f"/api/v1/tools/{urllib.parse.quote(tool, safe='')}?source=code&{self._own}", fields)

    def follow_examples(self) -> None:
        """Poll the confirmed-good queries too."""
        if self._examples_due is None:
            self._examples_due = 0.0
            self._poll_now.set()

    def refresh(self) -> bool:
        """Read the policy (and the examples, if followed) now, and wait for it. False if that failed."""
        self._follow_resource()
        return self._poll() and (self._examples_due is None or self._fetch_examples(even_if_early=True))

    def flush(self, seconds: float = 5.0) -> bool:
        """Export finished spans and wait for queued requests. False if requests are still waiting."""
        self._follow_resource()
        if self._spans:
            self._spans.force_flush(int(seconds * 1000))
        with self._changed:
            return self._changed.wait_for(lambda: not self._outbox, seconds)

    def close(self, seconds: float = 2.0) -> None:
        """Send what can be sent soon, then stop. Runs by itself at exit."""
        global _current
        if self._closed:
            return
        self._follow_resource()
        with self._changed:
            self._changed.wait_for(lambda: not self._outbox or "send" in self._troubles, seconds)
            self._closed = True
            self._changed.notify_all()
        self._poll_now.set()
        if self._spans:
            self._spans.shutdown()  # type: ignore[no-untyped-call]
        if _current is self:
            _current = None
            tracing.use_provider(None)

    def _follow_resource(self) -> None:
        """An application may set its tracer provider after connecting, and only that says whose tools these are.

        Contracts wait for it until the second poll, a flush or the close, and are sent again if it comes later.
        """
        with self._changed:
            if not self._closed and (own := _own_query() or _NAMELESS) != self._own:
                self._own = own
                self._read_kept_policy()
                for name, fields in list(_contracts.items()):
                    self.register(name, fields)

    @property
    def _policy_file(self) -> Path:
        """Agents on one machine share the folder, so each service and environment has its own file."""
        return self._folder / f"policy-{hashlib.sha256(f'{self.url}?{self._own}'.encode()).hexdigest()[:16]}.json"

    def _read_kept_policy(self) -> None:
        try:
            self.policy = Policy.model_validate_json(self._policy_file.read_bytes())
        except (OSError, ValueError) as error:
            logger.debug("Starting without a kept policy: %s", error)

    def _as_own(self, path: str) -> str:
        return f"{path}?{self._own or _NAMELESS}"

    def _export_from(self, provider: TracerProvider) -> BatchSpanProcessor:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

        # The exporter adds these variables' headers, which hold the keys to the application's other backend.
        meant_for_others = (os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "") for name in ("HEADERS", "TRACES_HEADERS"))
        headers = {name: "" for text in meant_for_others for name in parse_env_headers(text, liberal=True)}
        exporter = OTLPSpanExporter(f"{self.url}/v1/traces", headers=headers | self._headers, timeout=REQUEST_SECONDS)
        processor = BatchSpanProcessor(exporter, max_queue_size=QUEUED_SPANS, schedule_delay_millis=1000)
        provider.add_span_processor(processor)
        return processor

    def _start(self) -> None:
        """Also runs in a forked child, which inherits no threads and must not repeat its parent's requests."""
        self._outbox: deque[_Request] = deque()
        self._changed = threading.Condition()
        self._polling, self._fetching = threading.Lock(), threading.Lock()
        self._poll_now = threading.Event()
        threading.Thread(target=self._keep_sending, name="rca-send", daemon=True).start()
        threading.Thread(target=self._keep_polling, name="rca-poll", daemon=True).start()

    def _keep_sending(self) -> None:
        pause, failures = FIRST_PAUSE_SECONDS, 0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._outbox or self._closed)
                if self._closed:
                    return
                request = self._outbox[0]
            done = self._deliver(request.method, request.path, request.body)
            failures = 0 if done else failures + 1
            with self._changed:
                if done:
                    self._outbox.popleft()
                elif failures >= TRIES_AT_THE_FRONT:
                    self._move_to_back(request.subject)
                self._changed.notify_all()
                if not done:
                    self._changed.wait_for(lambda: self._closed, pause)
            pause = FIRST_PAUSE_SECONDS if done else min(pause * 2, LONGEST_PAUSE_SECONDS)

    def _move_to_back(self, subject: str) -> None:
        """A request that the service chokes on then holds up only those that must follow it."""
        self._outbox = deque(sorted(self._outbox, key=lambda request: request.subject == subject))

    def _deliver(self, method: str, path: str, body: bytes) -> bool:
        try:
            self._request(method, path, body)
        except _TROUBLE as error:
            if not isinstance(error, urllib.error.HTTPError) or error.code >= 500 or error.code in (408, 429):
                self._report("send", error)
                return False
            logger.warning("The service refused %s %s, which is dropped: %s", method, path, error)
        self._troubles.difference_update(("send", "queue more requests"))
        return True

    def _keep_polling(self) -> None:
        while not self._closed:
            if self._poll() and self._examples_are_due() and not self._fetching.locked():
                # In a thread of their own, so that slow examples never delay a change of policy.
                threading.Thread(target=self._fetch_examples, name="rca-examples", daemon=True).start()
            self._poll_now.wait(self._poll_seconds)
            self._poll_now.clear()
            self._follow_resource()

    def _poll(self) -> bool:
        with self._polling:
            try:
                policy = Policy.model_validate_json(self._request("GET", self._as_own("/api/v1/policy")))
                if policy != self.policy:
                    self.policy = policy
                    self._keep(policy)
            except _TROUBLE as error:
                self._report("poll", error)
                return False
        self._troubles.discard("poll")
        return True

    def _examples_are_due(self) -> bool:
        return self._examples_due is not None and time.monotonic() >= self._examples_due

    def _fetch_examples(self, even_if_early: bool = False) -> bool:
        """Every agent asks for these, so each asks less often while the service finds them hard to give."""
        with self._fetching:
            if not (even_if_early or self._examples_are_due()):
                return True
            started = time.monotonic()
            try:
                reply = self._request("GET", self._as_own("/api/v1/examples"), seconds=EXAMPLES_REQUEST_SECONDS)
                examples = _Examples.model_validate_json(reply).tools
            except _TROUBLE as error:
                self._report("read the examples", error)
                self._put_off_examples(struggled=True)
                return False
            self._put_off_examples(struggled=time.monotonic() - started > REQUEST_SECONDS)
            if examples != self.examples:
                self.examples = examples
        self._troubles.discard("read the examples")
        return True

    def _put_off_examples(self, struggled: bool) -> None:
        pause = self._examples_pause if struggled else EXAMPLES_SECONDS
        self._examples_pause = min(pause * 2, LONGEST_EXAMPLES_SECONDS)
        # Agents that were started together drift apart. The application's own random numbers stay untouched.
        self._examples_due = time.monotonic() + pause * random.SystemRandom().uniform(1, 1.25)

    def _keep(self, policy: Policy) -> None:
        folder = self._policy_file.parent
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as draft:
                draft.write(to_json(policy))
            Path(draft.name).replace(self._policy_file)
        except OSError as error:
            self._report("keep the policy on disk", error)

    def _request(self, method: str, path: str, body: bytes | None = None, seconds: float = REQUEST_SECONDS) -> bytes:
        request = urllib.request.Request(self.url + path, body, {"Content-Type": "application/json"}, method=method)
        for name, value in self._headers.items():
            request.add_unredirected_header(name, value)
        # Otherwise an application that instruments urllib would trace every poll.
        token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
        try:
            with urllib.request.urlopen(request, timeout=seconds) as reply:
                return bytes(reply.read())
        except urllib.error.HTTPError as error:
            with error:
                error.msg = error.read(500).decode(errors="replace") or error.msg
            if error.code == 404:
                error.msg = f"{error.msg.strip()}; the URL must be that of toolrca's API, not of a Collector"
            raise
        finally:
            context.detach(token)

    def _report(self, action: str, cause: object) -> None:
        """Logs a failure once for each outage, not for each attempt."""
        if action not in self._troubles and not self._closed:
            self._troubles.add(action)
            logger.warning("toolrca at %s: cannot %s (%s). The agent carries on.", self.url, action, cause)


def connect(
    url: str | None = None,
    token: str | None = None,
    *,
    tracer_provider: TracerProvider | None = None,
    export_spans: bool = True,
    poll_seconds: float = 15.0,
    cache_dir: str | Path | None = None,
) -> Connection:
    """Link this process to the service, without waiting for it. Replaces an earlier connection.

    Spans go to `tracer_provider`, else to the application's global provider, else to a new global one. Pass
    `export_spans=False` if that provider's spans already reach the service, for example through a Collector.
    """
    global _current
    url = (url or os.environ.get("RCA_URL") or DEFAULT_URL).strip().rstrip("/")
    parts = urllib.parse.urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username:
        raise SetupError(f"The service's URL must look like {DEFAULT_URL}. Pass credentials as the token.")
    token = (token or os.environ.get("RCA_TOKEN", "")).strip()
    if not (token.isascii() and token.isprintable()):
        raise SetupError("The token must be one line of ASCII text. Check RCA_TOKEN.")
    if not poll_seconds > 0:
        raise SetupError("poll_seconds must be above 0.")
    provider = (tracer_provider or _global_provider()) if export_spans else None
    if _current:
        _current.close()
    tracing.use_provider(tracer_provider)
    _current = Connection(url, token, poll_seconds, cache_folder(cache_dir), provider)
    for name, fields in list(_contracts.items()):
        register(name, fields)
    return _current


def current() -> Connection | None:
    return _current


def register(tool: str, fields: dict[str, Any]) -> None:
    _contracts[tool] = fields
    if _current:
        _current.register(tool, fields)


def _own_query() -> str | None:
    """None while the process has no tracer provider, and so sends no spans."""
    deployment = tracing.deployment()
    return None if deployment is None else urllib.parse.urlencode(deployment)


def _global_provider() -> TracerProvider | None:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        trace.set_tracer_provider(TracerProvider())
    provider = trace.get_tracer_provider()
    if isinstance(provider, TracerProvider):
        return provider
    logger.warning("Spans are not exported to toolrca: %s takes no span processors.", type(provider).__name__)
    return None


def _close_at_exit() -> None:
    if _current:
        _current.close()


def _restart_in_child() -> None:
    if _current:
        _current._start()


atexit.register(_close_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_restart_in_child)
