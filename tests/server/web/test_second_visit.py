"""Links that keep their meaning, whole sessions, and a search that takes what people paste."""

import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from rca.model.spans import STATUS_ERROR
from tests.running import running_service
from tests.server.web.company import BILLING, STAGING, run_in
from tests.server.web.counts import count_links, wrong_counts
from tests.server.web.story import DAY, GOOD_TRACE, HOUR, MARKUP, SESSION, USER, finding, request
from tests.server.web.test_pages import Page, text_of


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("shop") / "data") as service:
        yield service


def send(service, *requests):
    service.send([span for spans in requests for span in spans])
    service.settle()


def opened(service, url, **params):
    return Page(service.http.get(url, params=params or None, follow_redirects=True))


def long_session(now, session):
    """Five turns over four days, of which the first has a failure and the last no call."""
    ages = (4 * DAY, 2 * DAY, 3 * HOUR, 2 * HOUR, HOUR)
    turns = [request(now - age, "ask", status=503 if age == ages[0] else 200, session=session) for age in ages]
    agent, *_, answer = turns[-1]
    answer.attributes["gen_ai.input.messages"] = '[{"role": "user", "content": "Thanks, that is all"}]'
    return [*turns[:-1], [agent, answer]]


def test_a_list_keeps_its_length_when_calls_arrive_late_or_are_judged_again(shop):
    now = time.time()
    first = request(now - 5, "late", status=504)
    send(shop, first[:-1])
    links = set(count_links(opened(shop, "/", tool="late")))
    send(shop, request(now - 30, "late", status=504), first[-1:])
    assert links
    assert wrong_counts(shop, links) == []
    assert opened(shop, "/", tool="late").heading.startswith("2 of 2 calls failed")


def test_overlapping_cohorts_and_a_scope_that_is_filtered_further(shop):
    def one(number):
        vip, is_new = number % 5 == 0, number % 4 == 0
        fails = (vip and number % 7 > 0) or (is_new and number % 3 > 0)
        details = {"segment": "vip" if vip else f"tier{number % 11}", "version": "2" if is_new else "1"}
        return request(time.time() - HOUR - number, "pay", status=504 if fails else 200, **details)

    send(shop, *map(one, range(400)))
    page = opened(shop, "/", tool="pay", scope="segment")
    links = set(count_links(page))
    assert any("except=" in url for url, _, _ in links)
    assert wrong_counts(shop, links) == []
    [cell] = [each["href"] for _, each in page.elements if each.get("class") == "heat5"]
    assert opened(shop, f"{cell}&where=user.segment=vip").heading == "70 calls failed."


def test_shares_are_of_all_failures_and_an_unknown_outcome_is_no_success(shop):
    now = time.time() - HOUR
    vague = request(now, "mixed")[:4]
    del vague[3].attributes["gen_ai.tool.call.result"]
    vague[3].status, vague[3].status_message = STATUS_ERROR, "Something went wrong"
    unanswered = request(now, "unanswered")[2:3]
    send(shop, vague, unanswered, *(request(now, "mixed", status=504) for _ in range(3)))
    page = opened(shop, "/", tool="mixed")
    assert "75% of failures are a dependency's fault" in page.heading
    assert re.search(r"Layer External3 · 75% Unattributed1 · 25%", text_of(page.html))
    assert wrong_counts(shop, set(count_links(page))) == []
    for url in f"/traces/{unanswered[0].trace_id}", "/calls?tool=unanswered", "/?tool=unanswered":
        assert opened(shop, url).heading == "No failure is recorded in 1 call, but the outcome of 1 is unknown."


def test_an_incident_of_two_tools_has_one_onset_one_release_and_one_list(shop):
    def one(number, tool):
        is_late = number >= (300 if tool == "fee_a" else 330)
        details = {"status": 504 if is_late else 200, "version": "9" if number >= 300 else "8"}
        return request(now - (360 - number) * 10, tool, **details)

    now = time.time()
    send(shop, *(one(number, tool) for tool in ("fee_a", "fee_b") for number in range(0, 360, 2)))
    shop.http.post("/api/v1/detectors/run", json={}).raise_for_status()
    [found] = [each for each in shop.http.get("/api/v1/findings").json()["items"] if each["subject"] == "fee_a"]
    onset = re.match(r"Since (?:\S+ )?(\d\d:\d\d) UTC", found["summary"])[1]
    pages = [opened(shop, f"/incidents/{found['id']}", tool=tool) for tool in ("fee_a", "fee_b")]
    pages.append(opened(shop, f"/incidents/{found['id']}"))
    texts = [text_of(page.html) for page in pages]
    assert {re.search(r"Onset(\d\d:\d\d)", text)[1] for text in texts} == {onset}
    assert len({re.search(r"\(was 8\) (\S+ \d\d:\d\d)", text)[1] for text in texts}) == 1
    assert f"{found['evidence']['heatmap']['failures']} of {found['evidence']['calls']} calls" in texts[-1]
    assert f"Users affected{found['evidence']['users']}" in texts[-1]
    links = set(count_links(pages[-1]))
    assert wrong_counts(shop, links) == []
    listed = opened(shop, next(url for url, _, of_users in links if of_users) + "&sort=tool").html
    assert ">fee_a<" in listed
    assert ">fee_b<" in listed
    send(shop, request(now, "fee_a", status=504))
    problems = [url for url in pages[0].links() if url.startswith("/problems") and "as_of" in url]
    listed = [[count for url, count, _ in count_links(opened(shop, one)) if "problem=" in url] for one in problems]
    assert len(problems) == 2
    assert [counts[0] for counts in listed] == [
        count for url, count, _ in count_links(pages[0]) if "problem=" in url
    ] * 2
    for text in (found["id"], f"https://rca.example/incidents/{found['id']}?tool=fee_a"):
        assert shop.http.get("/search", params={"q": text}).headers["location"] == f"/incidents/{found['id']}"


def test_an_incidents_figures_are_its_sentences_also_after_late_calls(shop):
    def one(number):
        return request(now - (720 - number) * 10, "toll", status=504 if number >= 600 and number % 2 else 200)

    now = time.time()
    refused = [request(now - seconds, "toll", status=503) for seconds in (7000, 6000, 5000, 4000, 300, 200)]
    send(shop, *map(one, range(720)), *refused)
    shop.http.post("/api/v1/detectors/run", json={}).raise_for_status()
    send(shop, *(request(now - 100 - late, "toll", status=504) for late in range(20)))
    [found] = [each for each in shop.http.get("/api/v1/findings").json()["items"] if each["subject"] == "toll"]
    page = opened(shop, f"/incidents/{found['id']}")
    rate = re.search(r"(\d+%) of toll calls time out upstream \(usually 0%\)", page.heading)[1]
    calls, text = found["evidence"]["calls"], text_of(page.html)
    assert f"External · Timeout{rate}60 of {calls} calls (usually 0%)" in text
    assert f"62 of {calls} calls (usually 0.7%)" in text
    assert wrong_counts(shop, set(count_links(page))) == []


def test_a_comparison_of_versions_starts_within_production(shop):
    start = time.time() - 20 * DAY
    releases = [(BILLING, "3"), (BILLING, "4"), (STAGING, "6-rc1"), (BILLING, "5"), *[(STAGING, "6-rc2")] * 9]
    send(shop, *(run_in(at, request(start + step, "bill", version=name)) for step, (at, name) in enumerate(releases)))
    page = opened(shop, "/compare", by="service.version", last="21d", tool="bill")
    assert re.findall(r'<option value="([^"]+)" selected', page.html)[-2:] == ["4", "5"]
    assert wrong_counts(shop, set(count_links(page))) == []


def test_the_tabs_go_back_to_the_live_range_but_keep_a_chosen_one(story):
    def overview_tab(url):
        return parse_qs(urlsplit(re.search(r'<nav>.*?href="(.*?)"', opened(story, url).html, re.S)[1]).query)

    def first_count(url):
        return next(count_links(opened(story, url)))[0]

    assert overview_tab(first_count("/?last=6h")) == {"last": ["6h"]}
    assert overview_tab(first_count(f"/incidents/{finding(story, 'failure_spike')['id']}")) == {"last": ["24h"]}
    chosen = f"/?from=2020-01-01T00:00:00Z&to={datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    assert overview_tab(first_count(chosen))["from"] == ["2020-01-01T00:00:00Z"]
    assert "This range is fixed" in opened(story, chosen).html


def test_a_session_is_whole_however_it_is_reached(shop):
    turns = long_session(time.time() - 30 * DAY, "long")
    send(shop, *turns)
    last = opened(shop, f"/traces/{turns[-1][0].trace_id}")
    assert f"/traces/{turns[-2][0].trace_id}" in last.links()
    assert "Next turn" not in last.html
    for url in next(url for url in last.links() if url.startswith("/sessions/")), "/search?q=long":
        page = opened(shop, url)
        assert page.heading == "1 of 4 calls failed in this session."
        assert re.search("5 traces.*Thanks, that is all", text_of(page.html))
        assert wrong_counts(shop, set(count_links(page))) == []
    assert len(shop.http.get("/api/v1/sessions/long").json()["traces"]) == 5


def test_a_session_without_calls_is_found_by_its_user_or_its_words(shop):
    agent, answer = long_session(time.time(), "only-talk")[-1]
    agent.attributes["user.id"] = "talker"
    answer.attributes["gen_ai.input.messages"] = '[{"role": "user", "content": "Never mind, bye"}]'
    send(shop, [agent, answer])
    from_trace = next(url for url in opened(shop, f"/traces/{agent.trace_id}").links() if "talker" in url)
    for url in (from_trace, "/search?q=talker", "/search?q=never+mind"):
        assert opened(shop, url).heading == "No tool was called in this session."


def test_a_search_keeps_the_range_and_a_range_keeps_its_seconds(story):
    period = {"from": "2020-01-01T00:00:07Z", "to": "2100-01-01T00:00:00Z"}
    listed = story.http.get("/search", params={"q": "HTTP 504", **period}).headers["location"]
    assert {name: parse_qs(urlsplit(listed).query)[name][0] for name in period} == period
    assert 'value="2020-01-01T00:00:07"' in opened(story, listed).html


def test_search_takes_a_verdicts_rule_or_evidence_and_a_dimensions_value(story):
    [call, *_] = story.http.get("/api/v1/calls", params={"q": "HTTP 504"}).json()["items"]
    version = call["dimensions"]["service.version"]
    for text, same in ((call["rule"], {"rule": call["rule"]}), (version, {"where": f"service.version={version}"})):
        [hit] = story.http.get("/api/v1/search", params={"q": text}).json()["items"]
        assert hit["count"] >= story.http.get("/api/v1/calls", params=same).json()["total"] > 0
    assert opened(story, "/search", q=call["evidence"]).heading == "50 calls failed."


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        (f"trace_id={GOOD_TRACE}", "No failures in 1 call."),
        (f"`{GOOD_TRACE}`,", "No failures in 1 call."),
        (f"https://rca.example/traces/{GOOD_TRACE}?span=0000000000000002#span", "No failures in 1 call."),
        (f'ERROR done {{"traceId": "{GOOD_TRACE.upper()}"}}', "No failures in 1 call."),
        (f"session.id: `{SESSION}`", "1 of 2 calls failed in this session."),
        (f"https://rca.example/sessions/{quote(SESSION, safe='')}?last=7d", "1 of 2 calls failed in this session."),
        (f"`{USER}`,", "1 of 2 calls failed."),
        ("ris.example", "50 of 600 calls failed."),
        ("HTTP 504", "50 calls failed."),
        (f"upstream answered 504 {MARKUP} for...", "50 calls failed."),
    ],
)
def test_search_takes_what_people_paste(story, text, heading):
    assert opened(story, "/search", q=text).heading == heading


@pytest.mark.parametrize("period", [{}, {"from": "2020-01-01T00:00:00Z", "to": "2020-01-02T00:00:00Z"}])
def test_search_finds_each_problem_by_its_name_in_or_out_of_the_range(story, period):
    problems = story.http.get("/api/v1/problems").json()["items"]
    assert any("<value>" in problem["template"] for problem in problems)
    for problem in problems:
        [hit] = story.http.get("/api/v1/search", params={"q": problem["template"], **period}).json()["items"]
        assert hit["count"] >= problem["failures"]
