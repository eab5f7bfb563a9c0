"""What is known of a problem."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from rca.model.deployment import Deployment
from rca.model.fixes import Fix
from rca.storage.selection import Selection

State = Literal["open", "fixed", "returned", "ignored"]
Shown = Literal[State, "all"]
"""Which problems to list. Those that returned are also open."""
Trend = Literal["new", "rising", "falling", "steady"]


class Problem(Struct, kw_only=True):
    """The failures of one tool in one deployment that share a verdict and an error template, counted in a range."""

    id: str
    service: str
    environment: str
    tool: str
    layer: str | None
    fault_type: str | None
    template: str
    failures: int
    users: int
    unrecovered: int
    failed_tasks: int
    guessed: int
    """The failures whose verdict is a guess."""
    wasted_tokens: int
    """The failed calls' share of the model turns that asked for them."""
    wasted_seconds: float
    wasted_usd: float | None
    """The price of `wasted_tokens`, as far as it is known."""
    first_seen: datetime
    """In all that is stored, however long before the range."""
    last_seen: datetime
    rule: str
    example: str
    """With `rule`, `trace_id` and `call_key`, of the latest failure."""
    trace_id: str
    call_key: str
    release: str | None = None
    """The `service.version` that it came with, if earlier versions were clearly free of it."""
    trend: Trend | None = None
    """Against the equal period before. None if the tool had no calls then."""
    series: list[int]
    """The failures in equal parts of the range."""
    state: State = "open"
    marked_at: datetime | None = None
    fix: Fix | None = None

    @property
    def deployment(self) -> Deployment:
        return Deployment(self.service, self.environment)

    def tool_calls(self, among: Selection) -> Selection:
        """All the calls of its tool in its deployment, whatever their outcome."""
        return replace(among.within(self.deployment), tool=self.tool)

    def calls(self, among: Selection) -> Selection:
        """Its own failures."""
        return replace(self.tool_calls(among), problem=self.id)
