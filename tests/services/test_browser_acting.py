"""Acting and reading in real Chromium. The tests share one service, and each changes a different thing."""

import json
import re
import time

import msgspec
import pytest
from playwright.sync_api import expect

from tests.running import free_port, wait_for
from tests.server.web.story import (
    BAD_ARGUMENTS_TRACE,
    GOOD_TRACE,
    LIVE_RULE,
    RISK,
    finding,
    request,
    story_service,
)
from tests.services.test_browser import browser  # noqa: F401
from tests.services.test_browser import page as signed_out  # noqa: F401
from tests.training.samples import triplet

ADMIN, READER = "admin-0123456789abcdef", "reader-0123456789abcdef"
LONG_NAME = "mcp__github_enterprise__list_pull_request_review_comments"
WORKFLOWS = """
workflows:
  announce: {enabled: false}
  reroute: {detectors: [failure_spike], subjects: ["risk*"], steps: [{do: fallback, use: backup, approval: true}]}
  tell: {detectors: [latency_regression], steps: [{do: send, to: down}]}
  once: {detectors: [dormant_rule], steps: [{do: send, to: down, attempts: 1}]}
"""


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    rules = tmp_path_factory.mktemp("rules")
    (rules / "workflows.yaml").write_text(WORKFLOWS)
    down = {"type": "webhook", "url": f"http://127.0.0.1:{free_port()}/", "secret": "a" * 32}
    env = {"RCA_RULES": str(rules), "RCA_DESTINATIONS": json.dumps({"down": down})}
    env |= {"RCA_ADMIN_TOKENS": ADMIN, "RCA_READ_TOKENS": READER}
    with story_service(tmp_path_factory.mktemp("story") / "data", env=env, token=ADMIN) as service:
        yield service


@pytest.fixture
def page(signed_out):  # noqa: F811
    return sign_in(signed_out, ADMIN)


def sign_in(page, token):
    page.goto("/sign-in?next=/rules")
    expect(page.get_by_label("Token", exact=True)).to_be_focused()
    page.keyboard.insert_text(token)
    page.keyboard.press("Enter")
    page.wait_for_url("/rules")
    return page


def press(page, target):
    """Reach the element with Tab alone, and press Enter."""
    expect(target).to_be_enabled()
    element = target.element_handle()
    for _ in range(150):
        if element.evaluate("element => element === document.activeElement"):
            return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def test_from_the_overview_to_an_approval_and_a_trace_by_keyboard(page, story):
    page.goto("/")
    press(page, page.get_by_role("link", name=re.compile(r"Incidents \d+ Needs a person")))
    waiting = page.locator("#response")
    press(page, waiting.get_by_role("button", name="Approve step 1"))
    expect(waiting).not_to_contain_text("Awaiting approval")
    expect(waiting).to_be_focused()
    press(page, page.locator("section:not(#response) .sentence", has_text=RISK).first)
    press(page, page.get_by_role("button", name="Acknowledge"))
    expect(page.locator(".crumbs")).to_contain_text("Acknowledged")
    press(page, page.get_by_role("link", name="Open the failing trace"))
    press(page, page.locator("a.span", has_text="route"))
    expect(page.locator("#span h2")).to_have_text("route")
    press(page, page.get_by_text("Correct this verdict"))
    press(page, page.get_by_role("button", name="Save the correction"))
    expect(page.get_by_role("button", name="Take back")).to_be_visible()


def test_deliveries_that_fail_are_listed_with_their_tries(page, story):
    wait_for(lambda: story.http.get("/api/v1/workflow-runs?state=failed").json()["items"], "a failed delivery")
    page.goto("/incidents")
    waiting = page.locator("#response")
    expect(waiting).to_contain_text(re.compile(r"Tries: \d+\s*Next try at"))
    expect(waiting).to_contain_text(re.compile(r"Tries: 1\s*It will not be tried again"))
    waiting.get_by_role("button", name="Give up").click()
    expect(waiting).not_to_contain_text("It will not be tried again")


def test_a_double_click_decides_one_triplet_and_the_page_stays(page, story):
    triplets = [msgspec.to_builtins(triplet("order", number)) for number in range(25)]
    story.http.post("/api/v1/reviews", json={"triplets": triplets}).raise_for_status()
    page.goto("/review?state=pending&offset=10")
    page.get_by_role("button", name="Approve").first.click()
    page.wait_for_timeout(300)
    page.mouse.down()
    page.mouse.up()
    expect(page.locator(".segments")).to_contain_text("Approved (1)")
    press(page, page.get_by_role("button", name="Reject").first)
    expect(page.locator(".segments")).to_contain_text(re.compile(r"Approved \(1\)\s*Rejected \(1\)"))
    assert "offset=10" in page.url


def test_deciding_one_triplet_keeps_what_was_typed_for_another(page, story):
    triplets = [msgspec.to_builtins(triplet("draft", number)) for number in range(3)]
    story.http.post("/api/v1/reviews", json={"triplets": triplets}).raise_for_status()
    page.goto("/review")
    first, second, third = (
        page.locator(f'[id="{card.get_attribute("id")}"]') for card in page.locator(".card").all()[:3]
    )
    third.get_by_label("Note").fill("The reason is vague")
    third.get_by_label("Quality").select_option("2")
    for card in (first, second):
        press(page, card.get_by_role("button", name="Approve"))
        expect(card).to_have_count(0)
        expect(third.get_by_label("Note")).to_have_value("The reason is vague")
    expect(third.get_by_label("Quality")).to_have_value("2")
    assert [note.input_value() for note in page.get_by_label("Note").all()].count("The reason is vague") == 1


def test_a_busy_rule_and_an_unread_experiment_ask_first(page):
    rule = page.locator("li", has_text=LIVE_RULE)
    press(page, rule.locator("summary"))
    expect(rule.get_by_text("This rule is in use")).to_be_visible()
    press(page, rule.get_by_role("button", name="Retire anyway"))
    expect(rule).to_contain_text("Retired")
    page.goto("/experiments")
    page.locator("summary", has_text="Promote").click()
    expect(page.get_by_role("button", name="Promote anyway")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.locator("h1")).to_have_text("1 experiment running.")


def test_a_refused_form_keeps_its_input(page):
    # Chromium logs each refusal as an error, which the fixture's own page would count against the test.
    page = page.context.new_page()
    page.goto("/calls")
    page.locator(".menu.right summary").click()
    page.get_by_label("From").fill("2099-01-01T00:00")
    page.get_by_label("From").press("Enter")
    expect(page.get_by_role("alert")).to_have_text("From must be earlier than To.")

    page.goto(f"/traces/{GOOD_TRACE}")
    page.get_by_text("Correct this verdict").click()
    form = page.locator("form.correction")
    form.locator("[name=outcome]").select_option("failed")
    form.locator("[name=layer]").select_option("tool")
    form.get_by_label("Note").fill("A long thought")
    form.get_by_role("button").click()
    expect(form.get_by_role("alert")).to_contain_text("Give both the layer and the fault type")
    page.context.clear_cookies()
    form.get_by_role("button").click()
    expect(form.get_by_role("alert")).to_contain_text("Your sign-in has lapsed")
    expect(form.get_by_label("Note")).to_have_value("A long thought")
    page.locator("a.span").first.click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_a_reader_is_offered_no_change(page, story):
    expect(page.locator(".preferences")).to_contain_text("Admin")
    sign_in(page, READER)
    expect(page.locator(".preferences")).to_contain_text("Read only")
    for path in [
        "/rules",
        "/experiments",
        f"/incidents/{finding(story, 'dormant_rule')['id']}",
        f"/traces/{GOOD_TRACE}",
    ]:
        page.goto(path)
        expect(page.locator("main form[method=post] button:visible, .confirm:visible")).to_have_count(0)


def test_a_phone_shows_whole_names_and_sorts_by_latency(page, story):
    story.send(request(time.time() - 60, LONG_NAME, ms=50_000))
    story.settle()
    page.set_viewport_size({"width": 375, "height": 700})
    for path, heading in [("/tools", "p95"), ("/calls", "Duration")]:
        page.goto(path)
        page.get_by_role("link", name=heading, exact=True).click()
        name = page.locator("tbody .mono").first
        expect(name).to_have_text(LONG_NAME)
        assert name.evaluate("name => name.scrollWidth <= name.clientWidth")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_chinese_pages_translate_what_the_product_worded(page, story):
    page.goto(f"/traces/{BAD_ARGUMENTS_TRACE}?lang=zh")
    expect(page.locator("#call .why")).to_contain_text("上游 wea.example 对按模型参数发出的请求")
    page.goto("/tickets")
    page.get_by_role("link", name="疑似休眠").click()
    expect(page.locator(".prose")).to_contain_text("请在规则页保留")
    expect(page.locator(".prose")).not_to_contain_text(re.compile("Subject|First seen|UTC"))
