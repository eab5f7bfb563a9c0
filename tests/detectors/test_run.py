import codecs
import re
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import pytest

from rca.detectors.run import check_time
from rca.detectors.thresholds import load_thresholds
from rca.model.errors import BadInput
from tests.detectors.timeline import DAY, HOUR, NOW

OVERRIDES = "schema_drift: {consecutive: 5}\ntools:\n  查询:\n    schema_drift: {samples: 7}\n"


def test_nothing_stored_gives_nothing(timeline):
    assert timeline.run() == []


@pytest.mark.parametrize("now", [datetime(1971, 1, 1, tzinfo=UTC), datetime(2099, 12, 31, tzinfo=UTC)])
def test_the_ends_of_time_can_be_asked_about(timeline, now):
    timeline.calls(5, NOW - DAY)
    assert timeline.run(now) == []


@pytest.mark.parametrize("now", [NOW.replace(tzinfo=None), datetime(9999, 1, 1, tzinfo=UTC)])
def test_an_impossible_time_is_refused(now):
    with pytest.raises(BadInput, match="Give a time"):
        check_time(now)


@pytest.mark.parametrize(
    "content",
    [OVERRIDES.encode(), codecs.BOM_UTF8 + OVERRIDES.replace("\n", "\r\n").encode(), OVERRIDES.encode("utf-16")],
)
def test_a_tools_thresholds_overlay_the_users_which_overlay_the_shipped(tmp_path, content):
    (tmp_path / "detectors.yaml").write_bytes(content)
    thresholds = load_thresholds(tmp_path / "detectors.yaml")
    own, other = thresholds["schema_drift"].of("查询"), thresholds["schema_drift"].of("other")
    assert (own.consecutive, own.samples, own.partial_responses, other.consecutive, other.samples) == (5, 7, 30, 5, 100)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("schema_drift: {consecutiv: 5}", "consecutiv"),
        ("preference_skew: {share: 95}", "share"),
        ("tools: {a: {failure_spike: {min_calls: many}}}", "tools.a"),
        ("drift: {enabled: false}", "unknown field `drift`"),
        ("tools: [a]", "must map"),
        ("- a", "must map"),
        ("a: [", "yaml:1"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, text, complaint):
    (tmp_path / "detectors.yaml").write_text(text)
    with pytest.raises(BadInput, match=complaint) as error:
        load_thresholds(tmp_path / "detectors.yaml")
    assert str(tmp_path) in str(error.value)


def test_the_old_thresholds_outlast_a_bad_edit(timeline):
    timeline.calls(300, NOW - DAY, NOW - HOUR)
    timeline.calls(50, NOW - HOUR, failing=1)
    timeline.configure("failure_spike: {enabled: false}")
    assert timeline.run(only=["failure_spike"]) == []
    timeline.configure("failure_spike: {enabled: perhaps}")
    assert timeline.run(only=["failure_spike"]) == []
    assert "failure_spike.enabled" in timeline.detectors.thresholds.problems[0]
    timeline.configure("")
    assert timeline.run(only=["failure_spike"])


def test_every_threshold_is_documented_with_its_default():
    page = (Path(__file__).parents[2] / "docs/reference/detectors.md").read_text()
    documented = set()
    for names, defaults in re.findall(r"(?m)^\| (`.+?`) \| (.+?) \|", page):
        documented |= set(zip(re.findall(r"`(\w+)`", names), defaults.split(", "), strict=False))
    for thresholds in load_thresholds(None).values():
        defaults = msgspec.structs.asdict(thresholds.general)
        assert all(f"`{name}`" in page for name in defaults)
        assert {(name, f"{value:g}") for name, value in defaults.items() if type(value) in (int, float)} <= documented
