"""The simulated business: an online shop's support agent, its tools and what customers ask of it."""

from collections.abc import Callable
from random import Random
from typing import Any

from msgspec import Struct

PRODUCTS = ("running shoes", "a rain jacket", "a desk lamp", "wireless headphones", "a cast-iron pan", "a yoga mat")
TOPICS = ("returns", "gift cards", "warranty claims", "delivery abroad", "loyalty points", "changing an address")


class ShopTool(Struct, frozen=True):
    name: str
    description: str
    parameters: dict[str, dict[str, Any]]
    """All are required."""
    result: Callable[[Random, dict[str, Any]], dict[str, Any]]
    median_ms: float
    host: str = ""

    @property
    def input_schema(self) -> dict[str, Any]:
        return {"type": "object", "properties": self.parameters, "required": list(self.parameters)}


class Intent(Struct, frozen=True):
    name: str
    weight: float
    candidates: tuple[str, ...]
    """The right tool first."""
    questions: tuple[str, ...]


class Agent(Struct, frozen=True):
    name: str
    environment: str
    tools: dict[str, ShopTool]
    rules: tuple[str, ...] = ()
    """An agent with routing rules also records its routing decisions."""


TRIAL_RULE, GIFT_RULE, STOCK_RULE = "no-refunds-on-trial", "gift-season-wrapping", "stock-before-search"

ORDER = {"order_id": {"type": "string", "pattern": "^ORD-[0-9]{6}$", "description": "Such as ORD-204817"}}
AMOUNT = {"amount": {"type": "number", "minimum": 0, "description": "In the order's currency"}}
PRIORITIES = ("low", "normal", "high")
_CASE = ORDER | {"priority": {"type": "string", "description": "How soon someone should answer"}}
_QUERY = {"query": {"type": "string", "description": "What to look for"}}


def _order(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    items = [{"name": name, "quantity": random.randint(1, 3)} for name in random.sample(PRODUCTS, random.randint(1, 2))]
    return {**arguments, "state": random.choice(("paid", "packed", "shipped", "delivered")), "items": items}


def _shipment(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    scans = [{"place": place, "hours_ago": random.randint(1, 60)} for place in ("warehouse", "sorting centre")]
    return {**arguments, "carrier": random.choice(("road", "air")), "days_left": random.randint(0, 6), "scans": scans}


def _payment(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    return {**arguments, "receipt": f"R-{random.randrange(10**5, 10**6)}", "state": "settled"}


def _products(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    prices = sorted(round(random.uniform(9, 180), 2) for _ in range(random.randint(1, 3)))
    return {"products": [{"sku": f"S-{random.randrange(1000, 9999)}", "price": price} for price in prices]}


def _articles(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"articles": [{"title": f"About {arguments['query']}", "relevance": round(random.uniform(0.6, 0.99), 2)}]}


def _stock(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"in_stock": random.randint(1, 80), "warehouse": random.choice(("north", "south"))}


def done(random: Random, arguments: dict[str, Any]) -> dict[str, Any]:
    return {**arguments, "done": True}


TOOLS = {
    tool.name: tool
    for tool in (
        ShopTool("get_order", "Look up an order's items and state.", ORDER, _order, 60),
        ShopTool("track_shipment", "Say where an order's parcel is.", ORDER, _shipment, 240, "api.carrier.example"),
        ShopTool("pay_order", "Charge the saved card for an order.", ORDER | AMOUNT, _payment, 420, "api.pay.example"),
        ShopTool("refund_order", "Pay back some or all of an order.", ORDER | AMOUNT, _payment, 480, "api.pay.example"),
        ShopTool("cancel_order", "Cancel an order that has not shipped.", ORDER, done, 90),
        ShopTool("search_products", "Search the catalogue.", _QUERY, _products, 180, "catalogue.shop.example"),
        ShopTool("check_stock", "Say how many of a product are in stock.", _QUERY, _stock, 45),
        ShopTool("search_faq", "Answer any question about the shop.", _QUERY, _articles, 130),
        ShopTool("search_help_centre", "Search the help articles.", _QUERY, _articles, 210, "help.shop.example"),
        ShopTool("add_gift_wrap", "Have an order gift-wrapped.", ORDER, done, 50),
        ShopTool("open_case", "Pass a complaint about an order to the support team.", _CASE, done, 110),
    )
}

SHOP = Agent("shop-assistant", "production", TOOLS, (TRIAL_RULE, GIFT_RULE, STOCK_RULE))

INTENTS = (
    Intent(
        "payment", 22, ("pay_order", "get_order", "refund_order"),
        ("Please charge my card {amount} for order {order_id}.", "Let me pay the {amount} open on {order_id}."),
    ),
    Intent(
        "refund", 13, ("refund_order", "cancel_order", "get_order"),
        ("Order {order_id} arrived broken. Can I have my {amount} back?", "Refund {amount} on {order_id}, please."),
    ),
    Intent(
        "delivery", 15, ("track_shipment", "get_order"),
        ("Where is my parcel? The order is {order_id}.", "When will {order_id} arrive?", "Has {order_id} left yet?"),
    ),
    Intent(
        "order_status", 11, ("get_order", "track_shipment", "cancel_order"),
        ("What did I buy in order {order_id}?", "Show me the details of {order_id}."),
    ),
    Intent(
        "shopping", 16, ("search_products", "check_stock"),
        ("I am looking for {query}.", "What does {query} cost?", "Can you recommend {query}?"),
    ),
    Intent(
        "availability", 5, ("check_stock", "search_products"),
        ("Do you have {query} in stock?", "Is {query} available right now?"),
    ),
    Intent(
        "cancellation", 4, ("cancel_order", "refund_order", "get_order"),
        ("Stop order {order_id}, I changed my mind.", "Cancel {order_id} before it ships."),
    ),
    Intent(
        "complaint", 7, ("open_case", "get_order"),
        ("I want to complain about order {order_id}.", "Nobody has answered me about {order_id}. Get me a person."),
    ),
    Intent(
        "help", 14, ("search_faq", "search_help_centre"),
        ("What are your rules on {query}?", "Where can I read about {query}?", "I have a question about {query}."),
    ),
)  # fmt: skip

CONTRACTS: dict[str, dict[str, Any]] = {
    "track_shipment": {
        "timeout_ms": 3000,
        "output_schema": {
            "type": "object",
            "description": "Where a parcel is",
            "properties": {
                "order_id": ORDER["order_id"],
                "carrier": {"type": "string", "enum": ["road", "air"]},
                "days_left": {"type": "integer", "minimum": 0, "description": "Whole days until delivery"},
                "scans": {
                    "type": "array",
                    "items": {
                        "type": "object",
                        "properties": {"place": {"type": "string"}, "hours_ago": {"type": "integer", "minimum": 0}},
                        "required": ["place"],
                    },
                },
            },
            "required": ["order_id", "carrier", "days_left"],
        },
    },
    "check_stock": {
        "output_schema": {
            "type": "object",
            "properties": {"in_stock": {"type": "integer", "minimum": 0}, "warehouse": {"type": "string"}},
            "required": ["in_stock"],
        }
    },
    "search_faq": {"timeout_ms": 2000},
}
