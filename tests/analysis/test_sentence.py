from datetime import timedelta, timezone

import pytest
from msgspec.structs import replace

from rca.analysis.explanation import explain
from rca.analysis.sentence import ATTRIBUTES, FAULTS, describe_cohort, percentage, sentence
from rca.model.errors import BadInput
from rca.model.taxonomy import DIMENSIONS, FAULT_TYPES, USER
from tests.analysis.traffic import HOUR, ONSET, RANGE, traffic


@pytest.mark.parametrize(
    ("rate", "text"),
    [(0, "0%"), (1e-6, "<0.01%"), (0.0004, "0.04%"), (0.004, "0.4%"), (0.312, "31%"), (0.996, "99.6%"), (1, "100%")],
)
def test_percentage(rate, text):
    assert percentage(rate) == text


@pytest.mark.parametrize(
    ("where", "english", "chinese"),
    [
        ({}, "everyone", "所有用户"),
        ({"user.id": "u7"}, "user u7", "用户 u7"),
        ({"cloud.region": "eu", "user.segment": "free"}, "free users in eu", "eu 的 free 用户"),
        ({"rca.dim.plan": "{a}\nb"}, "users with plan {a} b", "plan 为 {a} b 的用户"),
    ],
)
def test_cohorts_in_words(where, english, chinese):
    assert (describe_cohort(where), describe_cohort(where, "zh")) == (english, chinese)


def test_every_fault_type_and_attribute_has_its_words():
    assert set(FAULTS) >= set(FAULT_TYPES)
    assert set(ATTRIBUTES) == {USER, *DIMENSIONS}


def test_an_unknown_language_is_refused():
    with pytest.raises(BadInput, match="en, zh"):
        describe_cohort({}, "tlh")


def test_times_carry_their_zone_and_an_earlier_day_its_date(engine, store_rows):
    store_rows(traffic(lambda c: 0.5 if c.time >= ONSET else 0.01))
    beijing = timezone(timedelta(hours=8), "CST")
    assert sentence(explain(engine, RANGE), zone=beijing).startswith("Since 22:02 CST, ")
    later = replace(RANGE, end=RANGE.end + 24 * HOUR)
    assert sentence(explain(engine, later)).startswith("Since 2026-03-10 14:02 UTC, ")
