"""How one try at a workflow step can end."""

from msgspec import Struct


class Done(Struct):
    detail: str


class Skipped(Struct):
    detail: str


class Waiting(Struct):
    """Nothing went wrong; look again later."""

    detail: str
    seconds: float


class Retry(Struct):
    """The try failed, and uses up one of the step's attempts."""

    detail: str
    seconds: float = 0


class Failed(Struct):
    detail: str


Outcome = Done | Skipped | Waiting | Retry | Failed
