"""Numbers, links, sessions and search, in real Chromium."""

import re
import time

from playwright.sync_api import expect

from tests.server.web.story import MARKUP, RISK
from tests.server.web.test_second_visit import long_session, send
from tests.services.test_browser import browser, page, story  # noqa: F401


def test_a_range_typed_in_one_zone_is_the_same_calls_in_another(page, browser):  # noqa: F811
    page.goto("/calls?last=6h")
    page.locator(".menu.right summary").click()
    page.get_by_role("button", name="Use my time zone").click()
    expect(page.locator("footer")).to_contain_text("Asia/Tokyo")
    page.locator(".menu.right summary").click()
    page.locator(".menu[open]").get_by_role("button", name="Apply").click()
    page.wait_for_url(re.compile("from="))
    with browser.new_context(timezone_id="UTC") as other:
        colleague = other.new_page()
        colleague.goto(page.url)
        expect(colleague.locator("h1")).to_contain_text("calls failed")
        expect(colleague.locator("h1")).to_have_text(page.locator("h1").inner_text())


def test_a_scoped_list_survives_a_filter_and_the_overview_stays_live(page):  # noqa: F811
    page.goto("/?last=6h&scope=segment")
    page.locator(".heatmap a.heat5").click()
    expect(page.locator("h1")).to_have_text("50 calls failed.")
    page.locator("summary", has_text="Filter").click()
    page.get_by_label("User segment").select_option(label=f"vip{MARKUP}")
    page.locator(".menu[open]").get_by_role("button", name="Apply").click()
    expect(page.locator(".chip", has_text="User segment")).to_be_visible()
    expect(page.locator("h1")).to_have_text("50 calls failed.")
    page.locator(".top nav").get_by_role("link", name="Overview").click()
    expect(page).to_have_url(re.compile(r"/\?last=6h$"))
    expect(page.locator("meta[name=reload-seconds]")).to_be_attached()


def test_from_a_pasted_address_through_the_turns_of_a_session(page, story):  # noqa: F811
    turns = long_session(time.time(), "long")
    send(story, *turns)
    page.goto("/rules")
    page.get_by_role("searchbox", name="Search").fill(f"{story.url}/traces/{turns[1][0].trace_id},")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Previous turn").click()
    expect(page.locator("h1")).to_contain_text("The call to ask failed")
    page.get_by_role("link", name="Next turn").click()
    page.locator(".lede").get_by_role("link", name="long", exact=True).click()
    expect(page.locator("h1")).to_have_text("1 of 4 calls failed in this session.")
    expect(page.locator("tbody tr")).to_have_count(5)
    expect(page.locator("tbody tr").last).to_contain_text("Thanks, that is all")


def test_an_error_copied_from_the_problems_is_found(page):  # noqa: F811
    page.goto("/problems")
    copied = page.locator(".rows li", has_text=RISK).locator(".body > a").inner_text()
    page.get_by_role("searchbox", name="Search").fill(copied)
    page.keyboard.press("Enter")
    expect(page.locator("tbody")).to_contain_text(RISK)
