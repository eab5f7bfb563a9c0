from types import SimpleNamespace

import pytest

from rca.pipeline.leases import LEASE_SECONDS, Leases
from rca.storage.state.dirty import BUCKETS


@pytest.fixture
def pair(state):
    clock = SimpleNamespace(now=1000.0)
    return clock, *(Leases(state, name, lambda: clock.now) for name in "ab")


def test_a_newcomer_gets_half_but_never_a_bucket_in_use(pair):
    _, first, second = pair
    first.renew()
    with first.using_buckets() as used:
        for member in (second, first, second):
            member.renew()
        assert (used, second.buckets()) == (set(BUCKETS), set())
    with first.using_buckets() as used:
        second.renew()
        assert (len(used), used | second.buckets()) == (8, set(BUCKETS))
    assert (first.leading(), second.leading()) == (True, False)


def test_a_silent_member_loses_everything_and_knows_it_first(pair):
    clock, first, second = pair
    first.renew()
    clock.now += LEASE_SECONDS - 1
    second.renew()
    assert (first.held(), second.buckets()) == (set(), set())
    clock.now += 2
    second.renew()
    first.renew()
    assert (second.buckets(), second.leading(), first.buckets()) == (set(BUCKETS), True, set())
