from datetime import UTC, datetime, timedelta

import pytest

from rca.model.errors import BadInput
from rca.remediation.database import Database
from rca.remediation.destinations.configured import read_destinations
from rca.remediation.digests import RETRY_AFTER, Digests
from rca.runtime.digests import DigestWriter
from tests.analysis.traffic import traffic
from tests.remediation.destinations.test_every_kind import TOLD

MONDAY, WEEK = datetime(2026, 3, 16, 9, tzinfo=UTC), timedelta(days=7)


def send(state, settings, now, write=lambda *_: ("Title", "Body", "http://127.0.0.1/problems")):
    """Each call stands for a newly started process."""
    destinations = read_destinations({"it": settings | {"digest": "monday"}})
    digests = Digests(Database(state, lambda: now), destinations, write)
    digests.send_due()
    return digests.problems


@pytest.mark.parametrize("kind", sorted(TOLD.keys() - {"apprise"}))
def test_every_kind_gets_one_digest_a_week_even_if_the_reply_is_lost(state, serve, kind):
    other_side = serve(TOLD[kind].stand_in())
    settings = {"type": kind, "url": other_side.url, **TOLD[kind].settings}
    other_side.faults = ["lose"]
    for later in (timedelta(), RETRY_AFTER, WEEK / 2, WEEK, WEEK + RETRY_AFTER):
        problems = send(state, settings, MONDAY + later)
    assert (sum(b"Body" in request.body for request in other_side.requests), problems) == (2, [])
    assert not any(b"trigger" in request.body for request in other_side.requests)


def test_a_refused_digest_is_named_and_tried_again(state, hook):
    hook.faults = [(503, {})]
    assert "503" in send(state, hook.settings["hook"], MONDAY)[0]
    assert send(state, hook.settings["hook"], MONDAY + RETRY_AFTER) == []
    assert hook.events() == ["digest.weekly"] * 2


def test_of_two_processes_that_write_a_digest_at_once_one_sends_it(state, hook):
    def overtaken(*_):
        send(state, hook.settings["hook"], MONDAY)
        return "Title", "Body", ""

    send(state, hook.settings["hook"], MONDAY, overtaken)
    assert len(hook.requests) == 1


def test_a_schedule_that_is_not_a_day_is_refused(hook):
    with pytest.raises(BadInput, match="monday 09:00"):
        read_destinations({"it": hook.settings["hook"] | {"digest": "weekly"}})


def test_a_digest_names_changes_and_releases_of_its_own_services_and_is_masked(engine, problems, store_rows, hook):
    def week(number, service, tool, rate, **failure):
        dimensions = {"service.name": service, "service.version": f"v{number}"}
        start = MONDAY - (3 - number) * WEEK
        return traffic(lambda _: rate, 500, (tool,), start, 168, lambda _: dimensions, tool, **failure)

    error = {"error_template": "No mailbox ann@example.com"}
    store_rows(week(1, "shop", "mail", 0) + week(2, "shop", "mail", 0.2, **error))
    store_rows(week(1, "shop", "stock", 0.3) + week(2, "shop", "stock", 0) + week(2, "billing", "refund", 0.5))
    destinations = read_destinations({"it": hook.settings["hook"] | {"where": "service.name=shop"}})
    body = DigestWriter(engine, problems, destinations, "").preview("it", MONDAY).body
    first, worse, better = body.split("\n\n")[1:]
    assert first.startswith("Fix first:\n- mail: No mailbox")
    assert worse.startswith("Worse:\n- mail from 0%") and worse.endswith("(came with release v2)")
    assert better.startswith("Better:\n- stock from") and better.endswith("(release v1 to v2)")
    assert "refund" not in body and "ann@" not in body


def test_a_digest_tells_of_a_new_tool_that_fails_and_of_loops(engine, problems, store_rows):
    def week(number, tool, rate):
        return traffic(lambda _: rate, 100, (tool,), MONDAY - (3 - number) * WEEK, 168, lambda _: {}, f"{tool}{number}")

    searches = week(2, "search", 0)
    searches[0].repeat_of = "first"
    store_rows(week(1, "search", 0) + searches + week(2, "fax", 1))
    body = DigestWriter(engine, problems, {}, "").preview(None, MONDAY).body
    assert "- fax is new, and fails at 100%" in body
    assert "- In 1 turn, search was called in a loop that gained nothing" in body
