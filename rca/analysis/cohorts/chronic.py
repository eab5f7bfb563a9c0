"""Finds the cohorts that fail more than the others without being new, which the search for what is new passes over."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rca.analysis.cohorts.model import NO_CALLS, Counts, Indices, contrast, dot, likelihood_ratio, totals
from rca.analysis.cohorts.scan import ABSENT, FEWEST_FAILURES, Space
from rca.analysis.cohorts.search import CLEAR_HISTORY, LEAST_EVIDENCE, LEAST_LIFT, Cause, Search

# This search is a second chance for luck to pass, so a cohort that its history does not confirm must be this sure.
LEAST_UNCONFIRMED_CONFIDENCE = 0.9999
# A group that got worse is a cohort only if it now fails this many times as often as the others.
LEAST_LEAD = 1.3


def with_chronic(space: Space, now: Counts, before: Counts, new: Sequence[Cause]) -> list[tuple[Cause, bool | None]]:
    """The new causes and those that stand out beside them, each with whether it is new, or None if nothing tells."""
    if not before.calls.any():
        return [(cause, None) for cause in new]
    rows = [space.rows(cause.conjunction) for cause in new]
    new = [
        cause
        for cause, own in zip(new, rows, strict=True)
        if now.failures[own].sum() >= LEAST_LEAD * _due_like_others(now, own, *rows)
    ]
    unexplained = np.ones(len(now.calls))
    for cause in new:
        unexplained[_explained_rows(space, now, before, cause)] = 0
    rest = replace(now, calls=np.maximum(now.calls * unexplained, NO_CALLS), failures=now.failures * unexplained)
    earlier = replace(before, calls=before.calls * unexplained, failures=before.failures * unexplained)
    further = Search(space, rest).causes() if rest.failures.sum() >= FEWEST_FAILURES else []
    judged = [
        (_as_user(space, rest, cause), _is_new(space.rows(cause.conjunction), rest, earlier)) for cause in further
    ]
    kept = [each for each in judged if each[1] is False or each[0].confidence >= LEAST_UNCONFIRMED_CONFIDENCE]
    # A failure belongs to the first cohort that it matches, and a segment would take those of a user who is in it.
    users = [each for each in kept if space.names_user(each[0].conjunction)]
    return [*users, *((cause, True) for cause in new), *(each for each in kept if each not in users)]


def _due_like_others(counts: Counts, rows: Indices, *left_out: Indices) -> float:
    """The failures that these leaves would have at the level of the other leaves in their strata."""
    others = np.isin(counts.strata, counts.strata[rows])
    others[np.concatenate([rows, *left_out])] = False
    level = (counts.failures[others].sum() + 0.5) / (dot(counts.calls[others], counts.usual[others]) + 0.5)
    return float(min(counts.calls[rows].sum(), level * dot(counts.calls[rows], counts.usual[rows])))


def _as_user(space: Space, counts: Counts, cause: Cause) -> Cause:
    """Where one user is all that is left of a new cohort, the search may name that cohort again in the user's place."""
    if space.user is None or space.names_user(cause.conjunction):
        return cause
    rows = space.rows(cause.conjunction)
    users = np.unique(space.codes[space.user][rows[counts.calls[rows] > NO_CALLS]])
    if len(users) != 1 or users[0] == ABSENT:
        return cause
    tool = [pair for pair in cause.conjunction if pair[0] == space.tool]
    return replace(cause, conjunction=tuple(sorted([*tool, (space.user, int(users[0]))])))


def _explained_rows(space: Space, now: Counts, before: Counts, cause: Cause) -> Indices:
    """A new cause's leaves, without those of users who failed far more often than that even before."""
    rows = space.rows(cause.conjunction)
    if space.user is None or space.names_user(cause.conjunction):
        return rows
    users, rate = space.codes[space.user][rows], now.failures[rows].sum() / now.calls[rows].sum()
    failures, calls = totals(users, before.failures[rows]), totals(users, before.calls[rows])
    apart = (failures > LEAST_LIFT * rate * calls) & (likelihood_ratio(failures, rate * calls, calls) >= LEAST_EVIDENCE)
    apart[ABSENT] = False
    return rows.compress(~apart[users])


def _is_new(rows: Indices, now: Counts, before: Counts) -> bool | None:
    """False if the cohort stood out in the baseline too, and True if it did not and has clearly risen since."""
    calls, failures = before.calls[rows].sum(), before.failures[rows].sum()
    due = _due_like_others(before, rows)
    if failures > LEAST_LIFT * due and likelihood_ratio(failures, due, calls) >= CLEAR_HISTORY:
        return False
    tried, failed = now.calls[rows].sum(), now.failures[rows].sum()
    if failed * calls > LEAST_LIFT * failures * tried:
        return True if contrast(failed, tried, failures, calls) >= LEAST_EVIDENCE else None
    # It failed about as often before, when there may have been nobody to compare it with.
    alone = before.calls[np.isin(before.strata, before.strata[rows])].sum() == calls
    return False if alone and failures >= FEWEST_FAILURES else None
