"""toolrca's Python API. Heavy libraries load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rca.analysis.cohorts.localize import Cohort, localize
    from rca.client import Client

__version__ = "0.1.0"
__all__ = ["Client", "Cohort", "localize"]

_HOMES = {
    "Client": "rca.client",
    "Cohort": "rca.analysis.cohorts.localize",
    "localize": "rca.analysis.cohorts.localize",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rca' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
