"""Every count that is a link opens a list that says the same number."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest

from rca.demo import traffic
from tests.running import running_service, wait_for
from tests.server.web.test_pages import Page, text_of

_LINK = re.compile(r'(users">)?<a [^>]*?href="(/[^"]*)"[^>]*>(.*?)</a>', re.S)
# A whole number that is no part of a share, a duration, a time or a name.
_COUNT = re.compile(r"(?<![\w.:-])\d[\d,]*(?![\w.,:%-]| (?:ms|s|min|h)\b)")
_LISTS = ("/calls", "/model-errors")


def count_links(page):
    """The address, the count and whether it is of users, for each link that shows a count."""
    for in_users_column, url, html in _LINK.findall(page.html):
        text, url = text_of(html.replace("<", " <")), unescape(url)
        is_summary = re.match(r"All \d+$|[\d,]+ (user|finding)", text)
        # A cohort's name may hold a number, as in "users on version 2".
        if (count := _COUNT.search(re.sub(r"\busers (on|in|of|with) .*", "", text))) and (
            urlsplit(url).path in _LISTS or is_summary
        ):
            yield url, count[0], bool(in_users_column or re.match(r"Users affected|[\d,]+ user", text))


def on_page(service, url):
    """The length of the list that a page shows, and the number of its users, as the page says them."""
    page = Page(service.http.get(url))
    length = re.search(r"([\d,]+) (?:call|turn|tool|finding)", page.heading)
    users = re.search(r'(?:class="lede">(?=[\d,]+ user)|>Users affected<b>)([\d,]+)', page.html)
    return tuple(found[1] if found else "0" for found in (length, users))


def from_api(service, url):
    found = service.http.get(f"/api/v1{url}&offset=1000000").raise_for_status().json()
    return f"{found['total']:,}", f"{found['users']:,}"


def wrong_counts(service, links):
    """Each set of parameters is opened once as a page. Its other lists are read from the API, which is quicker."""
    urls = sorted({url for url, _, _ in links})
    of_each_kind = {frozenset(parse_qs(urlsplit(url).query)): url for url in urls if url.startswith("/calls?")}

    def read(url):
        return (from_api if url.startswith("/calls?") and url not in of_each_kind.values() else on_page)(service, url)

    with ThreadPoolExecutor(2) as pool:
        said = dict(zip(urls, pool.map(read, urls), strict=True))
    return [(url, count, said[url]) for url, count, of_users in links if said[url][of_users] != count]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """The demo's last two days, and then its live requests at many times their pace, so that they overlap."""
    monkeypatch.setattr(traffic, "REQUESTS_BY_DAY", traffic.REQUESTS_BY_DAY[:2])
    monkeypatch.setattr(traffic, "TRICKLE_SECONDS", 0.2)
    monkeypatch.setattr(traffic, "TICKS_BETWEEN_DETECTIONS", 10**9)
    stop, is_live, send_now = threading.Event(), threading.Event(), traffic._Service.send_now
    monkeypatch.setattr(traffic._Service, "send_now", lambda *given: (send_now(*given), is_live.set()))
    with running_service(tmp_path / "data") as service, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(traffic.run, service.url, stop)
        try:
            wait_for(lambda: is_live.is_set() or sending.done(), "the demo's history", 300)
            yield service
        finally:
            stop.set()
        sending.result()


def test_every_count_on_the_demos_pages_under_live_traffic(demo):
    def calls_stored():
        return demo.http.get("/api/v1/status").json()["calls"]

    tops = ["/", "/?scope=segment", "/?last=15m", "/tools", "/problems", "/incidents", "/calls", "/compare"]
    pages = {url: Page(demo.http.get(url)) for url in [*tops, "/compare?by=service.version", "/tools/pay_order"]}
    details = [url for url in pages["/incidents"].links() if url.startswith("/incidents/")]
    details += [url for url in pages["/problems"].links() if url.startswith("/problems/")][:3]
    for url in dict.fromkeys(details):
        pages[url] = Page(demo.http.get(url))
        tabs = [link for link in pages[url].links() if link.startswith(f"{url}?tool=") and "scope" not in link]
        pages |= {tab: Page(demo.http.get(tab)) for tab in tabs[-1:]}
    links = {link for page in pages.values() for link in count_links(page)}
    before = calls_stored()
    wait_for(lambda: calls_stored() > before + 10, "live calls")

    assert wrong_counts(demo, links) == []
    print(f"{len(links)} counts on {len(pages)} pages, {len({link[0] for link in links})} addresses")
    assert len(links) > 300
    for kind in "incident=", "among=", "problem=", "slower_than_ms=", "service.version":
        assert any(kind in url for url, _, _ in links), kind
