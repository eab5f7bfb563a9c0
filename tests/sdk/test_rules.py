import json
from datetime import UTC, datetime, timedelta

import pytest
import rca_sdk
from rca_sdk import SetupError
from rca_sdk.routing.rules import read_rules

from tests.sdk.catalogue import SNOW, catalogue, router

SUMMER = datetime(2027, 7, 1, 12, tzinfo=UTC)
SEASON = """rules:
  - name: winter-only
    tools: ski_*
    when: "!in_season('11-15', '03-15')"
    action: block
    reason: Closed in summer.
"""


@pytest.fixture
def rules(tmp_path):
    def write(text=None, **rule):
        path = tmp_path / "rules.yaml"
        path.write_text(text if text is not None else json.dumps({"rules": [{"name": "r", "action": "block", **rule}]}))
        return path

    return write


@pytest.mark.parametrize(
    ("moment", "zone", "offered"),
    [
        ("2026-11-14T23:59Z", "UTC", False),
        ("2026-11-14T23:59Z", "Asia/Shanghai", True),
        ("2026-11-15T00:00Z", "UTC", True),
        ("2026-12-31T23:59Z", "UTC", True),
        ("2027-01-01T00:00Z", "UTC", True),
        ("2028-02-29T00:00Z", "UTC", True),
        ("2027-03-15T23:59Z", "UTC", True),
        ("2027-03-16T00:00Z", "UTC", False),
    ],
)
def test_a_season_spans_the_new_year(rules, moment, zone, offered):
    routing = router(rules=rules(f"timezone: {zone}\n{SEASON}"), clock=lambda: datetime.fromisoformat(moment))
    assert ("ski_report" in routing.route(SNOW).candidates) == offered


def test_a_block_is_explained_and_its_place_refilled(rules, spans):
    routing = router(rules=rules(SEASON), clock=lambda: SUMMER, top_k=1, near_misses=0)
    decision = routing.route(SNOW)
    first, second = (f"{tool.similarity:.3f}" for tool in decision.tools)
    assert str(decision).splitlines() == [
        f"route {SNOW!r}",
        f"├─ 1. ski_report  {first}  blocked by winter-only",
        "│  └─ winter-only: blocked (Closed in summer.)",
        f"├─ 2. get_weather  {second}  candidate",
        "└─ candidates: get_weather (risk 100%)",
    ]
    routing.route("book a hotel")
    recorded = [
        [list(span.attributes[f"rca.routing.{key}"]) for key in ("rules_evaluated", "rules_fired", "blocked")]
        for span in spans()
    ]
    assert recorded == [[["winter-only"], ["winter-only"], ["ski_report"]], [["winter-only"], [], []]]


@pytest.mark.parametrize(
    ("when", "blocked"),
    [
        ("lower(query).contains('snow') && tool.name == 'get_weather'", {"get_weather"}),
        ("query.matches('(?i)^RAIN')", set()),
        ("has(tool.metadata.writes) && context.turns > 2", {"book_hotel"}),
        ("tool.parameters.exists(name, name == 'card')", {"book_hotel"}),
        ("has(tool.input_schema.properties.card) && user.segment == 'free'", {"book_hotel"}),
        ("tool.days_since_success > 30", {"ski_report"}),
        ("tool.last_success != null && now - tool.last_success < duration('2h')", {"get_weather"}),
        ("today == '2027-07-01' && hour == 12 && weekday == 4 && tool.name.startsWith('st')", {"stockPrice"}),
        ("in_season('06-01', '08-31')", {tool.name for tool in catalogue()}),
    ],
)
def test_what_a_condition_can_read(rules, when, blocked):
    tools = catalogue()
    tools[0].last_success, tools[1].last_success = SUMMER - timedelta(days=31), SUMMER - timedelta(hours=1)
    routing = router(tools=tools, rules=rules(when=when), clock=lambda: SUMMER, top_k=4)
    with rca_sdk.context(segment="free"):
        decision = routing.route("Any SNOW?", {"turns": 3, "client": object(), "hook": print, "big": 2**80})
    assert (set(decision.blocked), decision.problems) == (blocked, [])
    assert set(decision.candidates) == {tool.name for tool in tools} - blocked


def test_down_weighting(rules):
    decision = router(rules=rules(tools="ski_report", action="down_weight", weight=0.01), top_k=1).route(SNOW)
    assert (decision.candidates, decision.blocked) == (["get_weather"], [])
    assert (decision.tools[0].status, decision.rules[0].fired) == ("down_weighted", True)


@pytest.mark.parametrize("when", ["context.absent", "query", "1 / 0 > 1"])
def test_a_failing_condition_acts_only_if_told_to(rules, when):
    decision = router(rules=rules(when=when)).route(SNOW)
    assert len(decision.candidates) == 2
    assert "The rule r could not be evaluated" in decision.problems[0]
    assert router(rules=rules(when=when, on_error="act")).route(SNOW).candidates == []


def test_a_fallback_cannot_bring_in_a_blocked_tool(rules):
    fallback = {"id": "f", "tool": "ski_report", "use": "book_hotel", "until": "2999-01-01T00:00:00Z"}
    routing = router(rules=rules(tools="book_hotel"), policy={"version": 1, "fallbacks": [fallback]})
    assert routing.route(SNOW).candidates == ["ski_report", "get_weather"]


def test_the_file_reloads_and_a_bad_one_leaves_the_last_good(rules):
    path = rules("rules: []")
    routing = router(rules=path, clock=lambda: SUMMER)
    assert routing.route(SNOW).blocked == []
    rules(SEASON)
    assert routing.route(SNOW).blocked == ["ski_report"]
    for damage in (lambda: rules(""), lambda: rules("rules: ["), lambda: rules("? [a]\n: b"), path.unlink):
        damage()
        decision = routing.route(SNOW)
        assert decision.blocked == ["ski_report"]
        assert "last good rules" in decision.problems[0]
    rules("rules: []")
    decision = routing.route(SNOW)
    assert decision.blocked == decision.problems == []


def test_a_file_saved_on_windows(rules):
    path = rules("")
    path.write_bytes(SEASON.replace("\n", "\r\n").encode("utf-8-sig"))
    assert router(rules=path, clock=lambda: SUMMER).route(SNOW).blocked == ["ski_report"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEASON.replace('"', ""), "in quotes"),
        (SEASON.replace('"!', "! ").replace('"', ""), "in quotes"),
        (SEASON + "    when: 'true'\n", "'when' is repeated"),
        (SEASON.replace("11-15", "15-11"), "MM-DD"),
        (SEASON.replace("in_season", "inSeason"), "unknown function 'inSeason'"),
        (SEASON.replace("!in", "qury == '' && in"), "unknown name 'qury'"),
        (SEASON.replace("!in", "1 + * in"), "winter-only"),
        (SEASON.replace("tools:", "tool:"), "rules.0.tool"),
        (SEASON.replace("block", "down_weight"), "give `weight`"),
        (SEASON.replace("block", "down_weight\n    weight: 2"), "less than 1"),
        (SEASON + SEASON.removeprefix("rules:\n"), "two rules"),
        ("timezone: Mars/Olympus\n" + SEASON, "timezone"),
    ],
    ids=range(12),
)
def test_a_bad_file_is_refused_with_its_cause(rules, text, message):
    with pytest.raises(SetupError, match=message):
        router(rules=rules(text))


def test_names_stay_as_they_were_written(tmp_path):
    path = tmp_path / "rules.yaml"
    names = ["NO", "2026-05-01", "1.10", "010"]
    entries = (f"- {{name: {name}, tools: [on], when: yes, action: down_weight, weight: 1e-1}}" for name in names)
    path.write_text("\n".join(["rules:", *entries]))
    assert [rule.name for rule in read_rules(path).rules] == names
