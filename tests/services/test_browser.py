"""The console in real Chromium."""

import re
import shutil
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from rca.model.time import END_OF_TIME, EPOCH
from rca.server.web.report import render
from rca.storage.selection import Selection
from tests.queries.test_calls import TIMEOUT, call
from tests.server.web.story import (
    BAD_ARGUMENTS_TRACE,
    DORMANT_RULE,
    GOOD_TRACE,
    MARKUP,
    RISK,
    WEATHER,
    finding,
    long_trace,
    story_service,
)

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with story_service(tmp_path_factory.mktemp("story") / "data") as service:
        yield service


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "These tests need `chromium` on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, story):
    """A page that fails its test if it logs an error or asks another host for anything."""
    context = browser.new_context(base_url=story.url, viewport={"width": 1360, "height": 900}, timezone_id="Asia/Tokyo")
    page, complaints, requested = context.new_page(), [], []
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: requested.append(request.url))
    yield page
    planted = page.locator("#planted").count()
    context.close()
    assert (complaints, planted) == ([], 0)
    assert [url for url in requested if not url.startswith((f"{story.url}/", "file:"))] == []


def test_from_the_overview_to_the_failing_trace_in_two_clicks(page):
    page.goto("/")
    page.locator("#incidents .sentence", has_text=RISK).click()
    expect(page.locator("h1")).to_contain_text(RISK)
    expect(page.locator(".chart .annotation-text")).to_contain_text(["Onset", f"2.0{MARKUP}"])
    page.get_by_role("link", name="Open the failing trace").click()
    expect(page.locator("h1")).to_contain_text("an external dependency is at fault: timeout")
    expect(page.locator(".stages .at-fault")).to_contain_text("Execution")


def test_pasting_a_trace_id_and_choosing_a_span(page):
    page.goto("/rules")
    page.keyboard.press("/")
    page.keyboard.insert_text(f"00-{BAD_ARGUMENTS_TRACE.upper()}-b7ad6b7169203331-01")
    page.keyboard.press("Enter")
    expect(page.locator("#call mark")).to_have_text('"city": 7')
    page.locator("a.span", has_text="GET").click()
    expect(page.locator("#span h2")).to_have_text("GET")
    page.reload()
    expect(page.locator("#span h2")).to_have_text("GET")

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    copy = page.locator("#call .code button").first
    copy.click()
    expect(copy).to_have_text("✓")
    assert page.evaluate("navigator.clipboard.readText()") == '{\n  "city": 7\n}'


def test_a_chart_zooms_and_a_bar_opens_its_calls(page):
    page.goto("/?last=1h")
    area = page.locator(".chart .nsewdrag")
    area.hover()
    box = area.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * 0.5, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.95, middle, steps=5)
    page.mouse.up()
    page.wait_for_url(re.compile("from="))
    assert parse_qs(urlsplit(page.url).query).keys() == {"from", "to"}

    bars = page.locator(".chart .point path")
    expect(bars.first).to_be_attached()
    page.locator(".chart").scroll_into_view_if_needed()
    boxes = bars.evaluate_all("bars => bars.map(bar => bar.getBoundingClientRect().toJSON())")
    tallest = max(boxes, key=lambda box: box["height"])
    page.mouse.move(tallest["x"] + tallest["width"] / 2, tallest["y"] + tallest["height"] / 2)
    expect(page.locator(".hoverlayer .legend")).to_be_visible()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text(re.compile(r"^\s*[1-9]\d* calls? failed\."))


def test_a_chart_zooms_and_opens_its_calls_by_keyboard(page):
    def press_in_chart(*keys):
        expect(page.locator(".chart .point path").first).to_be_attached()
        page.locator(".shares a").last.focus()
        for key in "Tab", *keys:
            page.keyboard.press(key)

    page.goto("/?last=1h")
    press_in_chart("+")
    page.wait_for_url(re.compile("from="))
    press_in_chart()
    tallest = page.locator(".chart").get_attribute("aria-valuetext")
    expect(page.locator(".hoverlayer .legend")).to_be_visible()
    page.keyboard.press("Home")
    expect(page.locator(".chart")).to_have_attribute("aria-valuenow", "0")
    while page.locator(".chart").get_attribute("aria-valuetext") < tallest:
        page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    failures = sum(int(value.split()[-1]) for value in tallest.split(", ")[1:])
    expect(page.locator("h1")).to_have_text(re.compile(rf"^\s*{failures} calls? failed\."))


def test_filters_live_in_the_url(page):
    page.goto("/")
    page.locator("summary", has_text="Filter").click()
    page.get_by_label("User segment").select_option(label=f"vip{MARKUP}")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("h1")).to_contain_text("50 of 300 calls failed")
    assert parse_qs(urlsplit(page.url).query, keep_blank_values=True) == {"where": [f"user.segment=vip{MARKUP}"]}
    page.locator(".heatmap a").click()
    expect(page.locator("h1")).to_have_text("50 calls failed.")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert len(download.value.path().read_text().splitlines()) == 51


def test_theme_language_and_zone_are_remembered(page):
    page.goto("/")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_label("Switch between light and dark").click()
    page.locator(".menu.right summary").click()
    page.get_by_role("button", name="Use my time zone").click()
    expect(page.locator("footer")).to_contain_text("Asia/Tokyo")
    page.get_by_role("button", name="中文").click()
    expect(page.locator("h1")).to_contain_text("次失败")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_no_page_is_wider_than_a_phone(page, story):
    page.set_viewport_size({"width": 375, "height": 700})
    findings = story.http.get("/api/v1/findings").json()["items"]
    tickets = story.http.get("/api/v1/tickets").json()["items"]
    paths = ["/", "/calls", "/tools", f"/tools/{RISK}", "/incidents", "/tickets", "/rules", "/experiments"]
    paths += [f"/incidents/{each['id']}" for each in findings] + [f"/tickets/{each['id']}" for each in tickets]
    for path in [*paths, f"/traces/{BAD_ARGUMENTS_TRACE}"]:
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_accepting_a_schema_ticket(page, story):
    page.goto("/tickets")
    page.locator("li", has_text="Schema update").get_by_role("link").click()
    expect(page.locator(".diff .added").first).to_contain_text("wind")
    page.get_by_role("button", name="Accept the schema").click()
    page.get_by_role("link", name="See the contract").click()
    expect(page.locator(".crumbs")).to_contain_text(WEATHER)
    expect(page.locator("details[open]", has_text="· ticket")).to_contain_text("wind")
    assert finding(story, "schema_drift")["state"] == "resolved"


def test_retiring_a_rule(page, story):
    page.goto("/rules")
    rule = page.locator("li", has_text=DORMANT_RULE)
    expect(rule).to_contain_text("Suspected dormant")
    rule.get_by_role("button", name="Retire").click()
    expect(rule).to_contain_text("Retired")
    assert finding(story, "dormant_rule")["state"] == "resolved"


def test_correcting_a_verdict(page):
    page.goto(f"/traces/{GOOD_TRACE}")
    page.get_by_text("Correct this verdict").click()
    for field, value in [("outcome", "failed"), ("layer", "tool"), ("fault_type", "business_logic")]:
        page.locator(f"select[name={field}]").select_option(value)
    expect(page.locator("#reach")).to_contain_text("stored")
    page.get_by_role("button", name="Save the correction").click()
    expect(page.locator("h1")).to_contain_text("the tool itself is at fault: business logic")
    page.get_by_role("button", name="Take back").click()
    expect(page.locator("h1")).to_contain_text("No failures")


def test_a_trace_of_5000_spans(page, story):
    story.send(long_trace(5000, time.time() - 30 * 86400))
    story.settle()
    page.goto(f"/traces/{'ef' * 16}")
    expect(page.locator("#span")).to_contain_text("KeyError")
    page.locator("a.span").nth(2500).click()
    expect(page.locator("#span h2")).to_have_text("step 2501")


def test_the_report_is_styled_under_its_own_policy(page, engine, problems, store_rows, tmp_path):
    store_rows([call(1, tool=MARKUP, arguments=MARKUP, **TIMEOUT)])
    report = tmp_path / "report.html"
    report.write_text(render(engine, problems, Selection(EPOCH, END_OF_TIME)), encoding="utf-8")
    page.goto(report.as_uri())
    expect(page.locator(".heatmap .heat5")).to_have_css("background-color", "rgb(168, 38, 31)")
    expect(page.locator(".call")).to_contain_text(MARKUP)
