"""The service's policy, as the router reads it. Unknown fields are ignored, so a newer service stays readable."""

import hashlib
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat

Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ToolPolicy(BaseModel, frozen=True):
    weight: Weight = 1.0
    frozen: bool = False


class Experiment(BaseModel, frozen=True, coerce_numbers_to_str=True):
    id: str
    subject: str
    state: str
    share: Annotated[float, Field(ge=0, le=1)] = 0.0
    weights: dict[str, Weight] = {}

    def variant(self, user: str) -> Literal["control", "candidate"]:
        """The user's arm, which is the same in every process. A larger share only adds users to `candidate`."""
        digest = hashlib.sha256(f"{self.id}:{user}".encode()).digest()
        return "candidate" if int.from_bytes(digest[:8]) < self.share * 2**64 else "control"


class Fallback(BaseModel, frozen=True, coerce_numbers_to_str=True):
    id: str
    tool: str
    use: str
    where: dict[str, str] = {}
    until: AwareDatetime

    def covers(self, attributes: Mapping[str, Any], now: datetime) -> bool:
        return now < self.until and all(
            key in attributes and str(attributes[key]) == value for key, value in self.where.items()
        )


class Policy(BaseModel, frozen=True):
    version: int
    tools: dict[str, ToolPolicy] = {}
    experiments: list[Experiment] = []
    fallbacks: list[Fallback] = []
    risk: list[FiniteFloat] | None = None
    risk_offsets: dict[str, FiniteFloat] = {}

    def frozen_tools(self) -> set[str]:
        return {name for name, tool in self.tools.items() if tool.frozen}
