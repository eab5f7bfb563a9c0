"""What happens in the simulation: who asks what and when, and what goes wrong."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from rca.demo.shop import (
    GIFT_RULE,
    INTENTS,
    PRIORITIES,
    PRODUCTS,
    SHOP,
    STOCK_RULE,
    TOOLS,
    TOPICS,
    TRIAL_RULE,
    Agent,
    Intent,
)
from rca.model.text import to_json

HOUR = 3600
DAY = 24 * HOUR
REQUESTS_BY_DAY = (2600, 1900, 1350, 950, 650, 500, 400, 350, 300)
"""Newest day first: the shop is in the run-up to a sale."""
USERS = 900
BUSIEST_HOUR_UTC = 14

# These events happen so many seconds before the demo starts.
RELEASE = 6 * HOUR
NEW_SHIPMENT_FIELDS = 4 * HOUR
SLOW_CATALOGUE = 5 * HOUR
GIFT_SEASON_END = 8 * DAY
EXPERIMENT = DAY

MODEL_ERRORS = (
    ("RateLimitError", "Error code: 429 - Rate limit reached for tokens per minute"),
    ("InternalServerError", "Error code: 503 - The model is overloaded"),
)

_INTENTS = {intent.name: intent for intent in INTENTS}


class User(Struct, frozen=True):
    id: str
    segment: str
    region: str


class SimulatedCall(Struct):
    """One call, and how it went."""

    tool: str
    arguments: str
    duration_ms: float
    result: dict[str, Any] | None = None
    error_type: str = ""
    error: str = ""
    upstream_status: int = 0
    executed: bool = True


class Trial(Struct, frozen=True):
    """The experiment on `search_faq`, as the service's policy gives it."""

    id: str
    share: float
    weights: dict[str, float]


class Request(Struct):
    time: float
    agent: Agent
    user: User
    session: str
    intent: str
    question: str
    version: str
    model: str
    candidates: list[str]
    attempts: list[SimulatedCall] = []
    blocked: list[str] = []
    rules_fired: list[str] = []
    expected_tool: str = ""
    task_success: bool | None = None
    model_error: tuple[str, str] | None = None
    """The type and message of the error that came in place of the answer."""
    trial: Trial | None = None
    variant: str = ""


class Scenario:
    """The same seed gives the same story. Times are seconds since 1970, and `start` is when the demo began."""

    def __init__(self, seed: int, start: float) -> None:
        self._random = random = Random(seed)
        self._start = start
        self._users = [
            User(
                f"user-{number:04d}",
                random.choices(("standard", "vip", "trial"), (62, 26, 12))[0],
                random.choices(("eu-west", "us-east", "ap-south"), (40, 40, 20))[0],
            )
            for number in range(1, USERS + 1)
        ]
        self._corrupt_account = self._users[0]

    def day(self, days_ago: int) -> list[Request]:
        """The requests of one 24-hour period, oldest first."""
        end, random = self._start - days_ago * DAY, self._random
        requests: list[Request] = []
        while len(requests) < REQUESTS_BY_DAY[days_ago]:
            time = end - random.uniform(0, DAY)
            if random.random() < 0.72 + 0.28 * math.cos(2 * math.pi * (time / HOUR - BUSIEST_HOUR_UTC) / 24):
                # A request takes some seconds, and none may end in the future.
                requests += [request for request in self._session(time) if request.time < self._start - 30]
        return sorted(requests, key=lambda request: request.time)

    def live(self, time: float) -> Request:
        return next(self._session(time))

    def concerns_trial(self, request: Request) -> bool:
        return request.agent is SHOP and request.intent == "help" and request.time >= self._start - EXPERIMENT

    def enrolled(self, request: Request, trial: Trial | None) -> Request:
        """The same user's request as it goes under the experiment, if that concerns it."""
        if trial is None or not self.concerns_trial(request):
            return request
        if Random(f"{trial.id} {request.user.id}").random() < trial.share:
            # The lower weight puts `search_faq` second, and the model mostly takes the first tool.
            intent = _INTENTS[request.intent]
            if self._random.random() < 0.95:
                intent = replace(intent, candidates=intent.candidates[::-1])
            again = self._request(request.time, request.user, request.session, request.model, intent)
            return replace(again, candidates=request.candidates[::-1], trial=trial, variant="candidate")
        return replace(request, trial=trial, variant="control")

    def _session(self, time: float) -> Iterator[Request]:
        random = self._random
        user = self._corrupt_account if random.random() < 0.006 else random.choice(self._users)
        session = f"session-{random.getrandbits(32):08x}"
        model = random.choices(("assistant-large", "assistant-small"), (70, 30))[0]
        for _ in range(random.choices((1, 2, 3), (60, 28, 12))[0]):
            intent = random.choices(INTENTS, [intent.weight for intent in INTENTS])[0]
            if user is self._corrupt_account:
                intent = _INTENTS["order_status"]
            yield self._request(time, user, session, model, intent)
            time += random.uniform(30, 200)

    def _request(self, time: float, user: User, session: str, model: str, intent: Intent) -> Request:
        random, age = self._random, self._start - time
        values = {
            "order_id": f"ORD-{random.randrange(10**5, 10**6)}",
            "amount": round(random.uniform(8, 240), 2),
            "query": random.choice(TOPICS if intent.name == "help" else PRODUCTS),
            "priority": random.choice(PRIORITIES),
        }
        question = random.choice(intent.questions).format(**values)
        version = "2.4.1" if age < RELEASE else "2.4.0" if age < 5 * DAY else "2.3.2"
        request = Request(time, SHOP, user, session, intent.name, question, version, model, list(intent.candidates))
        self._route(request, intent, age)
        first = self._choose(request, intent, values, age)
        request.attempts.append(first)
        if retry := self._second_try(request, intent, first):
            request.attempts.append(self._execute(request, retry, values, age))
        if request.expected_tool or random.random() < 0.45:
            served = request.attempts[-1].result is not None and not request.expected_tool
            request.task_success = served and random.random() < 0.96
        elif (provider := Random(question + session)).random() < 0.008:
            request.model_error = provider.choices(MODEL_ERRORS, (3, 1))[0]
        return request

    def _route(self, request: Request, intent: Intent, age: float) -> None:
        if request.user.segment == "trial" and "refund_order" in request.candidates:
            request.candidates.remove("refund_order")
            request.blocked.append("refund_order")
            request.rules_fired.append(TRIAL_RULE)
        elif intent.name == "cancellation" and self._random.random() < 0.06:
            request.candidates.remove("cancel_order")
        if intent.name == "order_status" and age > GIFT_SEASON_END:
            request.candidates.append("add_gift_wrap")
            request.rules_fired.append(GIFT_RULE)
        if intent.name == "availability":
            request.rules_fired.append(STOCK_RULE)

    def _choose(self, request: Request, intent: Intent, values: dict[str, Any], age: float) -> SimulatedCall:
        random, right = self._random, intent.candidates[0]
        if right not in request.candidates:
            request.expected_tool = right
            return self._execute(request, "get_order", values, age)
        if intent.name == "help" and random.random() < 0.012:
            return self._execute(request, "search_help_centre", values, age)
        slip = random.random() / (2.0 if request.model == "assistant-small" else 0.6)
        # `open_case` fails often, and would pass for a bad favourite unless its rival is seen to fail too.
        if slip < (0.04 if right == "open_case" else 0.008) and intent.name != "help":
            request.expected_tool = right
            return self._execute(request, request.candidates[1], values, age)
        if slip < 0.011:
            name = f"{right}_v2"
            return SimulatedCall(name, "{}", 0, error=f"Error: unknown tool '{name}'", executed=False)
        if right == "open_case":
            # Its schema says only that a priority is a string, so the model has to guess.
            guess = {"priority": random.choice(("urgent", "medium", "critical"))} if random.random() < 0.25 else {}
            return self._execute(request, right, values | guess, age)
        if slip < 0.022:
            return _bad_arguments(right, values, random)
        return self._execute(request, right, values, age)

    def _second_try(self, request: Request, intent: Intent, first: SimulatedCall) -> str | None:
        if first.result is not None or request.expected_tool:
            return None
        if first.error_type in ("ValidationError", "ValueError") or not first.executed:
            return intent.candidates[0] if self._random.random() < 0.8 else None
        if first.tool == "search_faq":
            return "search_help_centre" if self._random.random() < 0.6 else None
        return first.tool if first.upstream_status in (429, 503) and self._random.random() < 0.5 else None

    def _execute(self, request: Request, name: str, values: dict[str, Any], age: float) -> SimulatedCall:
        random, tool = self._random, TOOLS[name]
        arguments = {key: values[key] for key in tool.parameters}
        attempt = SimulatedCall(name, to_json(arguments), tool.median_ms * random.lognormvariate(0, 0.3))
        if self._upstream_fails(request, attempt, age) or self._tool_fails(request, attempt):
            return attempt
        attempt.result, attempt.upstream_status = tool.result(random, arguments), 200 if tool.host else 0
        if name == "search_products" and age < SLOW_CATALOGUE:
            attempt.duration_ms *= 6
        if name == "track_shipment" and age < NEW_SHIPMENT_FIELDS:
            attempt.result["carbon_kg"] = round(random.uniform(0.2, 4), 2)
            for scan in attempt.result["scans"]:
                scan["signed"] = random.random() < 0.5
        if name == "check_stock" and random.random() < 0.02:
            attempt.result["in_stock"] = str(attempt.result["in_stock"])
        return attempt

    def _upstream_fails(self, request: Request, attempt: SimulatedCall, age: float) -> bool:
        random, host = self._random, TOOLS[attempt.tool].host
        # The release sends the payments of one region through a gateway that mostly does not answer.
        if host == "api.pay.example" and age < RELEASE and request.user.region == "eu-west" and random.random() < 0.88:
            attempt.upstream_status, attempt.duration_ms, phrase = 504, random.uniform(5000, 5200), "Gateway Timeout"
        elif host and random.random() < 0.008:
            attempt.upstream_status, phrase = random.choice(((503, "Service Unavailable"), (429, "Too Many Requests")))
        else:
            return False
        attempt.error_type = "httpx.HTTPStatusError"
        attempt.error = f"{attempt.upstream_status} {phrase} for url 'https://{host}/v1/{attempt.tool}'"
        return True

    def _tool_fails(self, request: Request, attempt: SimulatedCall) -> bool:
        chance = self._random.random()
        if attempt.tool == "search_faq" and chance < 0.2:
            attempt.error_type, attempt.error = "TimeoutError", "search_faq timed out after 2000 ms"
            attempt.duration_ms = 2001
        elif attempt.tool == "get_order" and request.user is self._corrupt_account and chance < 0.9:
            attempt.error_type, attempt.error = "KeyError", "'billing_address'"
        elif attempt.tool == "open_case" and not any(priority in attempt.arguments for priority in PRIORITIES):
            attempt.error_type = "ValueError"
            attempt.error = f"Invalid priority: must be one of {', '.join(PRIORITIES)}"
        elif attempt.tool == "track_shipment" and chance < 0.01:
            attempt.error_type, attempt.error = "LookupError", "Order not found"
        elif attempt.tool == "cancel_order" and chance < 0.05:
            attempt.error_type, attempt.error = (
                "OrderStateError",
                "The order cannot be cancelled: it has already shipped",
            )
        return bool(attempt.error)


def _bad_arguments(tool: str, values: dict[str, Any], random: Random) -> SimulatedCall:
    arguments = {key: values[key] for key in TOOLS[tool].parameters}
    field = random.choice(list(arguments))
    if field == "order_id":
        arguments[field], problem = values[field].removeprefix("ORD-"), "String should match pattern"
    elif field == "amount":
        arguments[field], problem = f"${values[field]}", "Input should be a valid number"
    else:
        arguments, problem = {"text": values[field]}, "Field required"
    error = f"1 validation error for {tool}\n{field}\n  {problem}"
    return SimulatedCall(tool, to_json(arguments), 1.5, error_type="ValidationError", error=error)
