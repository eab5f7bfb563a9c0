"""The quieter senders beside the shop's agent: another team's agent, and the shop's own staging."""

from random import Random
from typing import Any

from rca.demo.scenario import DAY, HOUR, Request, SimulatedCall, User
from rca.demo.shop import (
    AMOUNT,
    INTENTS,
    ORDER,
    PRIORITIES,
    PRODUCTS,
    SHOP,
    TOOLS,
    TOPICS,
    Agent,
    Intent,
    ShopTool,
    done,
)
from rca.model.text import to_json

REQUESTS_A_DAY = 60
"""Of each of the two."""
RELEASE_CANDIDATE = 2 * HOUR
"""So many seconds before the demo starts, staging gets a build with a voucher tool that has never worked."""
VOUCHER_TESTS = 24


def _bins(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    return {**arguments, "bins": [{"aisle": random.randint(1, 40), "units": random.randint(1, 200)}]}


_SKU = {"sku": {"type": "string", "pattern": "^S-[0-9]{4}$", "description": "Such as S-4410"}}
_WAREHOUSE_TOOLS = (
    # The shop has a tool of this name too, and its contract would fail every one of these calls.
    ShopTool("check_stock", "Say which bins hold an article.", _SKU, _bins, 70),
    ShopTool("print_label", "Print an order's shipping label.", ORDER, done, 320, "labels.warehouse.example"),
)
_WAREHOUSE_INTENTS = (
    Intent("picking", 3, ("check_stock", "print_label"), ("Where do I find {sku}?", "Which aisle has {sku}?")),
    Intent("packing", 2, ("print_label", "check_stock"), ("Order {order_id} is packed.", "Label {order_id}, please.")),
)
_VOUCHER_TOOL = ShopTool("apply_voucher", "Take a voucher off an order's price.", ORDER | AMOUNT, done, 40)
_VOUCHER = Intent("voucher", 0, ("apply_voucher", "get_order"), ("Use my {amount} voucher on {order_id}.",))

WAREHOUSE = Agent("warehouse-assistant", "production", {tool.name: tool for tool in _WAREHOUSE_TOOLS})
STAGING = Agent(SHOP.name, "staging", {**TOOLS, _VOUCHER_TOOL.name: _VOUCHER_TOOL})


class Neighbours:
    """Times are seconds since 1970, and `start` is when the demo began."""

    def __init__(self, seed: int, start: float) -> None:
        self._random = Random(f"neighbours {seed}")
        self._start = start

    def day(self, days_ago: int) -> list[Request]:
        # A request takes some seconds, and none may end in the future.
        end, random = self._start - days_ago * DAY - 30, self._random
        requests = [
            make(end - random.uniform(0, DAY))
            for make in (self._warehouse, self._staging)
            for _ in range(REQUESTS_A_DAY)
        ]
        if days_ago == 0:
            times = (random.uniform(self._start - RELEASE_CANDIDATE, end) for _ in range(VOUCHER_TESTS))
            requests += [self._staging(time, _VOUCHER) for time in times]
        return requests

    def live(self, time: float) -> Request:
        if self._random.random() < 0.5:
            return self._warehouse(time)
        return self._staging(time, _VOUCHER if self._random.random() < 0.3 else None)

    def _warehouse(self, time: float) -> Request:
        user = User(f"picker-{self._random.randint(1, 40):02d}", "staff", "us-east")
        return self._request(time, WAREHOUSE, user, self._one_of(_WAREHOUSE_INTENTS), "1.8.0")

    def _staging(self, time: float, intent: Intent | None = None) -> Request:
        user = User(f"tester-{self._random.randint(1, 12):02d}", "staff", "us-east")
        version = "2.5.0-rc2" if self._start - time <= RELEASE_CANDIDATE else "2.5.0-rc1"
        return self._request(time, STAGING, user, intent or self._one_of(INTENTS), version)

    def _one_of(self, intents: tuple[Intent, ...]) -> Intent:
        return self._random.choices(intents, [intent.weight for intent in intents])[0]

    def _request(self, time: float, agent: Agent, user: User, intent: Intent, version: str) -> Request:
        random, tool = self._random, agent.tools[intent.candidates[0]]
        values = {
            "order_id": f"ORD-{random.randrange(10**5, 10**6)}",
            "sku": f"S-{random.randrange(1000, 9999)}",
            "amount": round(random.uniform(8, 240), 2),
            "query": random.choice(TOPICS if intent.name == "help" else PRODUCTS),
            "priority": random.choice(PRIORITIES),
        }
        arguments = {key: values[key] for key in tool.parameters}
        call = SimulatedCall(tool.name, to_json(arguments), tool.median_ms * random.lognormvariate(0, 0.3))
        if tool is _VOUCHER_TOOL:
            call.error_type, call.error = "AttributeError", "'NoneType' object has no attribute 'balance'"
        else:
            call.result, call.upstream_status = tool.result(random, arguments), 200 if tool.host else 0
        session, question = f"session-{random.getrandbits(32):08x}", random.choice(intent.questions).format(**values)
        candidates = list(intent.candidates)
        return Request(
            time, agent, user, session, intent.name, question, version, "assistant-large", candidates, [call]
        )
