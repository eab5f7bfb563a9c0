import re
import time
from collections import Counter
from html import unescape
from html.parser import HTMLParser
from urllib.parse import parse_qs, quote, urlsplit

import pytest

from tests.server.web.story import (
    BAD_ARGUMENTS_TRACE,
    GOOD_TRACE,
    MARKUP,
    RISK,
    SESSION,
    USER,
    WEATHER,
    finding,
    long_trace,
    request,
)

TOP_PAGES = ["/", "/problems", "/calls", "/tools", "/incidents", "/tickets", "/rules", "/experiments"]


class Page(HTMLParser):
    def __init__(self, response, status=200):
        super().__init__()
        assert response.status_code == status, (response.url, response.text[:2000])
        self.elements, self.html = [], response.text
        self.feed(response.text)
        self.heading = text_of(re.search(r"<h1.*?</h1>", self.html, re.S)[0])

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def links(self):
        return [each["href"] for tag, each in self.elements if tag == "a" and each["href"].startswith("/")]


def text_of(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


@pytest.mark.parametrize("language", ["en", "zh"])
def test_every_kind_of_link_works_and_markup_stays_text(story, language):
    waiting, seen, kinds = [*TOP_PAGES, f"/traces/{BAD_ARGUMENTS_TRACE}"], set(), Counter()
    showing_markup = set()
    while waiting:
        url = waiting.pop(0)
        parts = urlsplit(url)
        section = parts.path.split("/")[1]
        kind = (parts.path if section in ("incidents", "tickets") else section, parts.path.count("/"))
        kind += tuple(
            sorted(parse_qs(parts.query).keys() - {"from", "to", "last", "as_of", "among", "where", "tool", "outcome"})
        )
        if url in seen or kinds[kind] >= 2 or len(kind) > 4 or section == "api":
            continue
        seen.add(url)
        kinds[kind] += 1
        response = story.http.get(url, headers={"accept-language": language}, follow_redirects=True)
        page = Page(response)
        assert "default-src 'none'" in response.headers["content-security-policy"]
        assert f'<html lang="{language}"' in page.html
        assert not [tag for tag, each in page.elements if each.get("id") == "planted" or "style" in each], url
        assert "&amp;lt;" not in page.html, url
        if MARKUP in text_of(page.html):
            showing_markup.add(section)
        waiting += page.links()
    assert showing_markup >= {
        "",
        "calls",
        "traces",
        "sessions",
        "tools",
        "incidents",
        "tickets",
        "rules",
        "experiments",
    }


def test_a_count_on_the_overview_is_the_count_behind_its_link(story):
    counts = re.findall(r'<a class="(?:heat\d|count)" href="([^"]+)">([\d,]+)</a>', story.http.get("/").text)
    counts += re.findall(
        r'<a class="heat\d" href="([^"]+)">([\d,]+)</a>', story.http.get("/", params={"scope": "segment"}).text
    )
    assert len(counts) >= 7
    for url, count in counts:
        assert Page(story.http.get(unescape(url))).heading.startswith(f"{count} call")


def test_incidents_are_ranked_by_severity_before_users_affected(story):
    items = story.http.get("/api/v1/incidents").json()["items"]
    assert [item["finding"]["detector"] for item in items[:2]] == ["failure_spike", "latency_regression"]
    assert items[1]["users"] > items[0]["users"] > 0
    assert [item["incident"] for item in items] == [True, True, False, False, False]
    for item in items[2:]:
        address = f"/api/v1/incidents/{item['finding']['id']}"
        assert story.http.get(address).json() == item
        assert story.http.get(address, params={"service": "another"}).status_code == 404


def test_an_incident_shows_its_cohort_its_change_and_a_good_call(story):
    incident = story.http.get(f"/api/v1/incidents/{finding(story, 'failure_spike')['id']}").json()
    assert incident["tool"] == RISK
    assert incident["heatmap"]["cohorts"][0]["where"]["user.segment"] == f"vip{MARKUP}"
    assert [change["value"] for change in incident["changes"]] == [f"2.0{MARKUP}"]
    assert [incident["comparison"][side]["outcome"] for side in ("failing", "good")] == ["failed", "ok"]


def test_a_trace_shows_the_stage_at_fault_and_marks_the_field(story):
    page = Page(story.http.get(f"/traces/{BAD_ARGUMENTS_TRACE.upper()}"))
    assert page.heading == f"The call to {WEATHER} failed, and the model is at fault: parameter error."
    stages = text_of(re.search(r'<ol class="stages">.*?</ol>', page.html, re.S)[0])
    assert re.search("Is it cold.*Candidates.*Model's choice · failed here.*400.*Take a coat", stages)
    assert text_of(re.search("<mark>.*?</mark>", page.html)[0]) == '"city": 7'


@pytest.mark.parametrize(
    ("text", "path", "heading"),
    [
        (f"00-{GOOD_TRACE.upper()}-b7ad6b7169203331-01", f"/traces/{GOOD_TRACE}", "No failures in 1 call."),
        (SESSION, f"/sessions/{SESSION}", "1 of 2 calls failed in this session."),
        (USER, "/calls", "1 of 2 calls failed."),
        (RISK, f"/tools/{RISK}", f"{RISK} · 50 of 600 calls failed"),
        ("ANSWERED 504", "/calls", "50 calls failed."),
        (f"no such {MARKUP}", "/search", f"Nothing matches “no such {MARKUP}”."),
    ],
)
def test_the_search_box(story, text, path, heading):
    response = story.http.get("/search", params={"q": text}, follow_redirects=True)
    assert response.url.path == path
    assert Page(response).heading.startswith(heading)


@pytest.mark.parametrize(
    ("url", "status", "said"),
    [
        (f"/traces/{'9' * 32}", 404, "No span of trace"),
        (f"/traces/{quote(MARKUP)}", 404, "is not a trace id"),
        ("/incidents/absent", 404, "absent"),
        ("/?from=soon", 400, "is not a time"),
        ("/calls?where=vip", 400, "attribute=value"),
        ("/calls?layer=moon", 422, "layer"),
    ],
)
def test_a_bad_url_gets_a_page_that_says_why(story, url, status, said):
    response = story.http.get(url, headers={"accept": "text/html"})
    assert said in text_of(Page(response, status).html)


def test_a_range_typed_in_another_zone_is_linked_in_utc(story):
    params = {"from": "2026-03-01T20:00", "to": "2026-03-01T21:00"}
    zone = {"cookie": "rca_zone=Asia%2FShanghai"}
    address = story.http.get("/calls", params=params, headers=zone).headers["location"]
    assert address == "/calls?from=2026-03-01T12:00:00Z&to=2026-03-01T13:00:00Z"
    page = Page(story.http.get(address, headers=zone))
    assert "03-01 20:00 – 03-01 21:00 Asia/Shanghai" in text_of(page.html)
    assert {parse_qs(urlsplit(url).query).get("from", [None])[0] for url in page.links()} == {
        None,
        "2026-03-01T12:00:00Z",
    }


def test_from_an_empty_store_to_a_large_one(service):
    for url in [*TOP_PAGES, "/tools/absent", "/sessions/absent"]:
        assert Page(service.http.get(url)).heading.startswith(("No", "This session has no"))
    assert f"OTEL_EXPORTER_OTLP_ENDPOINT={service.url}" in service.http.get("/").text

    service.send(request(1_700_000_000, "old"))
    service.settle()
    [show_all] = [url for url in Page(service.http.get("/")).links() if "from=2023-11-14" in url]
    assert Page(service.http.get(show_all)).heading == "No failures in 1 call."

    agent, route, *_ = request(1_700_000_000, "blocked")
    service.send([agent, route])
    service.settle()
    routed = text_of(Page(service.http.get(f"/traces/{agent.trace_id}")).html)
    assert re.search("holds no tool call.*led to no call.*Weighted: It is late", routed)

    service.send(long_trace(5000, time.time() - 60))
    service.settle()
    page = Page(service.http.get(f"/traces/{'ef' * 16}"))
    assert page.heading.startswith("The call to tool_0 failed")
    assert sum(each.get("class", "").startswith("span") for tag, each in page.elements if tag == "a") == 5000
    assert "2,481–2,500 of 2,500" in page.html
    assert Page(service.http.get("/tools")).heading == "1 of 500 tools had failures."
