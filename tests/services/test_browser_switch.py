"""The switch between services and environments, in real Chromium."""

import pytest
from playwright.sync_api import expect

from rca.server.web.links import terms
from tests.server.web.company import BILLING, SHOP, STAGING, company_service
from tests.server.web.story import DORMANT_RULE, RISK, SESSION
from tests.server.web.test_switch import ONLY_BILLING, where_in
from tests.services.test_browser import browser, page  # noqa: F401


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """The `page` fixture opens whichever service has this name."""
    with company_service(tmp_path_factory.mktemp("company") / "data") as service:
        yield service


def choose(page, name):  # noqa: F811
    page.locator(".switch summary").click()
    page.locator(".switch").get_by_role("link", name=name, exact=True).click()


def test_the_choice_survives_navigation_forms_and_redirects(page):  # noqa: F811
    page.goto("/?last=6h")
    spikes = page.locator("#incidents li", has_text=RISK)
    expect(spikes).to_have_count(3)
    expect(spikes.last.locator(".place")).to_have_text(STAGING.label)

    choose(page, BILLING.service)
    expect(page.locator("#incidents li")).to_have_count(1)
    assert "last=6h" in page.url
    for name in "Calls", "Tools", "Tickets", "Rules", "Experiments", "Review", "Incidents", "Calls":
        page.locator(".top nav").get_by_role("link", name=name).click()
        expect(page.locator(".top nav [aria-current]")).to_have_text(name)
        expect(page.locator(".switch summary")).to_have_text(BILLING.service)
        expect(page.locator("main")).not_to_contain_text(SHOP.service)

    page.locator(".toolbar summary", has_text="Filter").click()
    page.locator(".menu[open] select[name=tool]").select_option(RISK)
    page.locator(".menu[open]").get_by_role("button", name="Apply").click()
    expect(page.locator("h1")).to_have_text("30 of 200 calls failed.")
    page.get_by_role("searchbox", name="Search").fill(SESSION)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("0 of 1 call failed in this session.")

    page.locator(".top nav").get_by_role("link", name="Incidents").click()
    page.locator(".sentence", has_text=RISK).first.click()
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator(".crumbs")).to_contain_text("Acknowledged")
    assert where_in(page.url) == [ONLY_BILLING]
    choose(page, "All services")
    expect(page.locator(".rows li", has_text=RISK).locator(".place").first).to_be_visible()
    assert where_in(page.url) == []


def test_a_rule_is_retired_only_in_its_own_row_and_the_page_keeps_the_rest(page):  # noqa: F811
    page.goto("/rules")
    choose(page, SHOP.service)
    rows = page.locator(".rows li", has_text=DORMANT_RULE)
    rows.filter(has_text="staging").get_by_role("button", name="Retire").click()
    expect(rows.filter(has=page.locator(".badge", has_text="Retired"))).to_contain_text(["staging"])
    expect(rows).to_have_count(2)
    choose(page, "staging")
    expect(rows).to_have_count(1)
    assert set(where_in(page.url)) == set(terms(STAGING.where))
