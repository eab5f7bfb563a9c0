"""Asks a model behind an OpenAI-compatible endpoint, with a cache and a budget."""

import json
import logging
import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

import httpx
from msgspec import Struct

from rca.model.errors import BadInput, RcaError, Unavailable
from rca.model.text import counted, digest

log = logging.getLogger(__name__)

_ATTEMPTS = 4
_LONGEST_WAIT_SECONDS = 300
_REASONING_TOKENS = 25_000


class Replies(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


class BudgetSpent(RcaError):
    """The next request would go past the budget."""


class Budget(Struct):
    """Shared by a run's models. Cached replies are free; the token limit is checked before each request."""

    max_requests: int
    max_tokens: int | None = None
    requests: int = 0
    tokens: int = 0
    cached: int = 0

    def take_request(self) -> None:
        if self.requests >= self.max_requests or (self.max_tokens is not None and self.tokens >= self.max_tokens):
            raise BudgetSpent(
                f"The budget is spent after {counted(self.requests, 'request')} and {counted(self.tokens, 'token')}. "
                "Run the command again to go on from here, or raise --budget."
            )
        self.requests += 1


class Endpoint(Struct):
    url: str
    """The base URL, which usually ends in /v1."""
    model: str
    api_key: str | None = None
    max_reply_tokens: int = 400


class _Completion(Struct):
    text: str
    is_cut: bool
    has_reasoned: bool


class ChatModel:
    """What a model accepts is learnt from its answers, since a gateway can give any model any name."""

    def __init__(
        self,
        endpoint: Endpoint,
        cache: Replies | None,
        budget: Budget,
        seed: int = 0,
        wait: Callable[[float], None] = time.sleep,
    ) -> None:
        if not endpoint.url.startswith(("http://", "https://")):
            raise BadInput(f"{endpoint.url!r} is not an endpoint's URL. Write it like http://127.0.0.1:8000/v1.")
        self.name = endpoint.model
        self._endpoint, self._cache, self._budget, self._seed, self._wait = endpoint, cache, budget, seed, wait
        self._url = endpoint.url.rstrip("/") + "/chat/completions"
        headers = {"Authorization": f"Bearer {endpoint.api_key}"} if endpoint.api_key else {}
        self._http = httpx.Client(headers=headers, timeout=httpx.Timeout(300, connect=10))
        self._limit_name, self._limit = "max_tokens", endpoint.max_reply_tokens
        self._sampling = {"temperature": 0, "seed": seed}

    def ask(self, prompt: str) -> str:
        """Empty if the reply was cut short, since half a reply can read as another answer."""
        question = {"model": self.name, "messages": [{"role": "user", "content": prompt}]}
        # The key leaves out what has been learnt of the model, which a later run does not know at its start.
        asked = question | {"temperature": 0, "seed": self._seed, "max_tokens": self._endpoint.max_reply_tokens}
        key = digest("chat", self._url, json.dumps(asked))
        if self._cache and (cached := self._cache.get(key)):
            self._budget.cached += 1
            return cached.decode()
        completion = self._complete(question)
        if completion.is_cut and completion.has_reasoned and self._limit == self._endpoint.max_reply_tokens:
            # Hidden reasoning counts against the limit, which is meant for the reply alone.
            self._limit += _REASONING_TOKENS
            completion = self._complete(question)
        if completion.is_cut:
            log.warning(
                "%s was cut off at %d tokens, which counts as no answer. Raise --reply-tokens.", self.name, self._limit
            )
            return ""
        if self._cache:
            self._cache.put(key, completion.text.encode())
        return completion.text

    def close(self) -> None:
        self._http.close()

    def _complete(self, question: dict[str, Any]) -> _Completion:
        while not (response := self._send(question | self._sampling | {self._limit_name: self._limit})).is_success:
            if not self._adapt_to(response):
                raise BadInput(
                    f"{self._url} answered {_problem(response)}. Check the URL, the model's name and the key."
                )
        try:
            reply = response.json()
            choice, usage = reply["choices"][0], reply.get("usage") or {}
            text = str(choice["message"].get("content") or "").encode(errors="replace").decode()
            # Four characters a token stands in where an endpoint reports no usage.
            self._budget.tokens += int(usage.get("total_tokens") or (len(json.dumps(question)) + len(text)) // 4)
            reasoning = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
            return _Completion(text, choice.get("finish_reason") == "length", bool(reasoning))
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise Unavailable(
                f"{self._url} did not answer with a chat completion. Check the endpoint's URL."
            ) from error

    def _adapt_to(self, refusal: httpx.Response) -> bool:
        """Reasoning models take the limit under another name, and choose their own sampling."""
        said = refusal.text if refusal.status_code in (400, 422) else ""
        if self._limit_name == "max_tokens" and "max_completion_tokens" in said:
            self._limit_name = "max_completion_tokens"
            return True
        refused = [name for name in self._sampling if name in said]
        for name in refused:
            del self._sampling[name]
        return bool(refused)

    def _send(self, body: dict[str, Any]) -> httpx.Response:
        """Gives the first answer that trying again would not change."""
        for attempt in range(1, _ATTEMPTS + 1):
            self._budget.take_request()
            try:
                response = self._http.post(self._url, json=body)
            except httpx.InvalidURL as error:
                raise BadInput(f"{self._url!r} is not a URL ({error}). Check the endpoint.") from error
            except httpx.TransportError as error:
                problem, pause = str(error), 0.0
            else:
                if response.status_code not in (408, 429) and not response.is_server_error:
                    return response
                problem, pause = _problem(response), _retry_after(response)
            if pause > _LONGEST_WAIT_SECONDS:
                raise Unavailable(
                    f"{self._url} asks for a pause of {pause:.0f} s ({problem}). "
                    "Run again then: earlier replies are cached."
                )
            if attempt < _ATTEMPTS:
                self._wait(max(2 ** (attempt - 1), pause))
        raise Unavailable(f"{self._url} failed {_ATTEMPTS} times ({problem}). Run again: earlier replies are cached.")


def _problem(response: httpx.Response) -> str:
    return f"{response.status_code}: {response.text[:300]}"


def _retry_after(response: httpx.Response) -> float:
    """The header holds seconds or a date."""
    written: str = response.headers.get("retry-after", "")
    try:
        return float(written) if written[:1].isdigit() else parsedate_to_datetime(written).timestamp() - time.time()
    except ValueError:
        return 0.0


def json_in(reply: str) -> dict[str, Any]:
    """The first JSON object in a reply, which models wrap in prose, fences or reasoning; empty if there is none."""
    text = reply.rsplit("</think>", 1)[-1]
    start = text.find("{")
    while start >= 0:
        try:
            return dict(json.JSONDecoder().raw_decode(text, start)[0])
        except (ValueError, RecursionError):
            start = text.find("{", start + 1)
    return {}
