"""Compares two arms with a confidence sequence, which holds however often it is looked at."""

import math

from rca.remediation.records import Arm, Reading

ERROR_RATE = 0.05
# The normal approximation needs some users in each arm.
MINIMUM_USERS = 15
# The size of difference that the test is quickest to find. It changes the power, never the validity.
EXPECTED_DIFFERENCE = 0.15


def compare(control: Arm, candidate: Arm) -> Reading:
    """The candidate's success rate minus the control's, by the normal-mixture sequential probability ratio test."""
    difference = candidate.success - control.success if control.users and candidate.users else 0.0
    if min(control.users, candidate.users) < MINIMUM_USERS:
        return Reading(control, candidate, difference, -1.0, 1.0, "undecided")
    users = control.users + candidate.users
    within = (control.users * control.variance + candidate.users * candidate.variance) / users
    pooled = within + control.users * candidate.users * (difference / users) ** 2
    # A small arm that has seen no failure yet has no variance of its own, which would pass for certainty.
    variance = sum(max(arm.variance, pooled, 1 / arm.users) / arm.users for arm in (control, candidate))
    spread = 1 + variance / EXPECTED_DIFFERENCE**2
    radius = math.sqrt(variance * spread * math.log((1 + EXPECTED_DIFFERENCE**2 / variance) / ERROR_RATE**2))
    low, high = max(difference - radius, -1.0), min(difference + radius, 1.0)
    return Reading(
        control, candidate, difference, low, high, "better" if low > 0 else "worse" if high < 0 else "undecided"
    )
