"""`rca.Client`: the service's HTTP API from Python, with tables as DataFrames."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from rca.model.errors import BadInput, Conflict, NotFound, RcaError, TooLarge, Unavailable

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_URL = "http://127.0.0.1:4318"
_PAGE_SIZE = 1000
_CALL_FILTERS = (
    *("last", "tool", "outcome", "layer", "fault_type", "scope", "recovered", "rule", "template", "gap", "session"),
    *("candidate", "slower_than_ms", "q", "sort", "order", "basis", "problem", "incident", "repeated", "as_of"),
    *("service", "environment", "among", "except_"),
)
_ERRORS: dict[int, type[RcaError]] = {404: NotFound, 409: Conflict, 413: TooLarge, 429: Unavailable}

Time = datetime | str | None
Where = Mapping[str, str] | Sequence[str] | None


class Client:
    """Talks to a running service. `url` and `token` default to `RCA_URL` and `RCA_TOKEN`.

    `start` and `end` are aware datetimes or RFC 3339 text, and default to the last 24 hours. `where` maps attributes to
    values, or lists terms such as `service.name!=billing`.
    """

    def __init__(self, url: str | None = None, token: str | None = None, timeout: float = 300.0) -> None:
        self.url = (url or os.environ.get("RCA_URL") or DEFAULT_URL).rstrip("/")
        if not self.url.startswith(("http://", "https://")):
            raise BadInput(f"{self.url!r} is not the service's URL. Write it like {DEFAULT_URL}.")
        token = token or os.environ.get("RCA_TOKEN")
        try:
            self._http = httpx.Client(
                base_url=self.url,
                headers={"Authorization": f"Bearer {token}"} if token else {},
                timeout=httpx.Timeout(timeout, connect=5.0),
            )
        except httpx.InvalidURL as error:
            raise BadInput(f"{self.url!r} is not a URL ({error}). Write it like {DEFAULT_URL}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, **params: Any) -> Any:
        return self._json("GET", path, params)

    def post(self, path: str, json: Any = None, **params: Any) -> Any:
        return self._json("POST", path, params, json=json)

    def put(self, path: str, json: Any, **params: Any) -> Any:
        return self._json("PUT", path, params, json=json)

    def delete(self, path: str, **params: Any) -> Any:
        return self._json("DELETE", path, params)

    def send(self, path: str, content: bytes, content_type: str) -> None:
        with self._request("POST", path, {}, content=content, headers={"Content-Type": content_type}) as response:
            response.read()

    def lines(self, path: str, **params: Any) -> Iterator[str]:
        """Stream a JSON Lines reply. Only a line feed ends a line: JSON text may hold other Unicode line breaks."""
        with self._request("GET", path, params) as response:
            pending = ""
            for text in response.iter_text():
                *whole, pending = (pending + text).split("\n")
                yield from filter(None, whole)
            if pending:
                yield pending

    def trace(self, trace_id: str) -> dict[str, Any]:
        """One trace: its spans, and its calls with their verdicts."""
        return dict(self.get(f"/api/v1/traces/{quote(trace_id, safe='')}"))

    def heatmap(
        self, start: Time = None, end: Time = None, tool: str | None = None, where: Where = None
    ) -> "pd.DataFrame":
        """Failures by layer, fault type and scope. The totals are in the frame's `attrs`."""
        reply = self.get("/api/v1/heatmap", from_=start, to=end, tool=tool, where=where)
        frame = _frame(reply["cells"], ["layer", "fault_type", "scope", "count"])
        frame.attrs = {name: reply[name] for name in ("calls", "failures", "unattributed")}
        return frame

    def cohorts(
        self, start: Time = None, end: Time = None, tool: str | None = None, where: Where = None
    ) -> "pd.DataFrame":
        """The groups whose failure rate stands out, best first."""
        reply = self.get("/api/v1/heatmap", from_=start, to=end, tool=tool, where=where)
        return _frame(reply["cohorts"], ["scope", "where", "calls", "failures"])

    def calls(
        self,
        start: Time = None,
        end: Time = None,
        *,
        where: Where = None,
        limit: int = 10_000,
        **filters: Any,
    ) -> "pd.DataFrame":
        """Up to `limit` calls, newest first. `filters` are those of `GET /api/v1/calls`, such as `tool` or `layer`."""
        if unknown := filters.keys() - set(_CALL_FILTERS):
            raise BadInput(f"Calls have no filter {', '.join(sorted(unknown))}. Use {', '.join(_CALL_FILTERS)}.")
        params = {**filters, "from_": start, "to": end, "where": where}
        items: list[dict[str, Any]] = []
        while len(items) < limit:
            size = min(_PAGE_SIZE, limit - len(items))
            reply = self.get("/api/v1/calls", **params, offset=len(items), limit=size)
            items += reply["items"]
            if len(reply["items"]) < size:
                break
            # A default range moves with the clock, which would shift the later pages.
            params |= {"from_": reply["from"], "to": reply["to"]}
        frame = _frame(items, ["time", "trace_id", "call_key", "tool", "outcome", "layer", "fault_type"])
        frame["time"] = _pandas().to_datetime(frame["time"], utc=True, format="ISO8601")
        return frame

    def tools(self, start: Time = None, end: Time = None, where: Where = None) -> "pd.DataFrame":
        """Each tool's calls, failures, baseline and latency, in each service and environment."""
        items = self.get("/api/v1/tool-health", from_=start, to=end, where=where)["items"]
        return _frame([item.pop("deployment") | item for item in items], ["tool", "calls", "failures"])

    def contract(self, tool: str, service: str | None = None, environment: str | None = None) -> dict[str, Any]:
        """The contract that judges a tool's calls in a service and an environment."""
        return dict(self.get(f"/api/v1/tools/{quote(tool, safe='')}", service=service, environment=environment))

    def register(
        self, tool: str, fields: Mapping[str, Any], service: str | None = None, environment: str | None = None
    ) -> dict[str, Any]:
        """Register a contract's fields for a service, an environment, both, or whoever has none of their own."""
        path = f"/api/v1/tools/{quote(tool, safe='')}"
        return dict(self.put(path, dict(fields), service=service, environment=environment))

    def findings(self, where: Where = None) -> "pd.DataFrame":
        return _frame(
            self.get("/api/v1/findings", where=where)["items"], ["id", "detector", "subject", "state", "evidence"]
        )

    def tickets(self, where: Where = None) -> "pd.DataFrame":
        return _frame(
            self.get("/api/v1/tickets", where=where)["items"], ["id", "kind", "subject", "finding_id", "title"]
        )

    def _json(self, method: str, path: str, params: Mapping[str, Any], **body: Any) -> Any:
        with self._request(method, path, params, **body) as response:
            if not response.read():
                return None
            try:
                return response.json()
            except ValueError as error:
                raise Unavailable(f"{self.url} did not answer with JSON. Check that it is toolrca's URL.") from error

    @contextmanager
    def _request(self, method: str, path: str, params: Mapping[str, Any], **body: Any) -> Iterator[httpx.Response]:
        query = {
            name.removesuffix("_"): value.isoformat() if isinstance(value, datetime) else value
            for name, value in params.items()
            if value is not None
        }
        if isinstance(where := query.get("where"), Mapping):
            query["where"] = [f"{name}={value}" for name, value in where.items()]
        try:
            with self._http.stream(method, path, params=query or None, **body) as response:
                if not response.is_success:
                    raise _refusal(response)
                yield response
        except httpx.TransportError as error:
            raise Unavailable(
                f"No answer from {self.url} ({error}). Start the service with `rca serve`, or set --url or RCA_URL."
            ) from error


def _refusal(response: httpx.Response) -> RcaError:
    from google.protobuf.message import DecodeError
    from google.rpc.status_pb2 import Status as RpcStatus

    response.read()
    try:
        is_otlp = response.headers.get("content-type", "").endswith("protobuf")
        message = RpcStatus.FromString(response.content).message if is_otlp else str(response.json()["detail"])
    except (ValueError, KeyError, TypeError, DecodeError):
        message = f"{response.url} answered {response.status_code}: {response.text[:300]}"
    if response.status_code == 401:
        message += " Set RCA_TOKEN to one of the service's tokens."
    return _ERRORS.get(response.status_code, Unavailable if response.is_server_error else BadInput)(message)


def _pandas() -> Any:
    import pandas

    return pandas


def _frame(items: list[dict[str, Any]], columns_if_empty: list[str]) -> "pd.DataFrame":
    return _pandas().DataFrame(items, columns=None if items else columns_if_empty)
