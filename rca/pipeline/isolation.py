"""Finds the requests or traces that make a step fail, so that the rest can go on without them."""

import math
import traceback
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from typing import TypeVar

from rca.model.errors import BadInput, Unavailable

Item = TypeVar("Item")
Result = TypeVar("Result")

MANY_FAILURES = 8
"""Where each attempt is costly, the search for bad items stops after this many."""
_CRASHES_TO_BLAME = 3


def is_outage(error: Exception) -> bool:
    """Whether the cause is outside the input, as with a lost server or a full disk. Work that hangs is no outage."""
    return isinstance(error, Unavailable | OSError) and not isinstance(error, TimeoutError)


def isolate(
    items: list[Item],
    work: Callable[[list[Item]], Result],
    most_failures: float = math.inf,
    is_outage: Callable[[Exception], bool] = is_outage,
) -> tuple[list[Result], list[tuple[Item, Exception]]]:
    """Runs `work` on all the items at once, and halves each group that fails until the bad items stand alone.

    Returns the results of the groups that succeeded, in order, and each bad item with its error. Once `most_failures`
    are found, a group that fails counts as bad as a whole. An outage is raised, since no item is to blame for it.
    """
    results: list[Result] = []
    failures: list[tuple[Item, Exception]] = []
    groups = [(items, 1)]
    while groups:
        group, attempt = groups.pop()
        try:
            results.append(work(group))
        except Exception as error:
            if is_outage(error):
                raise
            if len(group) > 1 and len(failures) < most_failures:
                half = len(group) // 2
                groups += (group[half:], 1), (group[:half], 1)
            elif isinstance(error, BrokenExecutor) and attempt < _CRASHES_TO_BLAME:
                # A process can die of other causes than its input.
                groups.append((group, attempt + 1))
            else:
                failures += ((item, error) for item in group)
    return results, failures


def reason_of(error: Exception) -> str:
    if isinstance(error, BadInput | Unavailable):
        return str(error)
    # The error's own message is left out, because it could quote input that was never masked.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({frame.filename}:{frame.lineno}). This is a fault in toolrca."
