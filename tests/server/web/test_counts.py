"""Every count that is a link opens a list that says the same number."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import urlsplit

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


def stated(url, page, of_users):
    """The number that a page gives for its own length, or for its users."""
    text = text_of(page.html.replace("<", " <"))
    if of_users and url.startswith("/incidents/"):
        return re.search(r"Users affected ([\d,]+)", text)[1]
    if of_users:
        found = re.search(r'class="lede">([\d,]+) user', page.html)
    else:
        found = re.search(r"([\d,]+) (?:call|turn|tool|finding)", page.heading)
    return found[1] if found else "0"


def wrong_counts(service, links):
    def opened(url):
        # Past its last row a list says the same, and takes half the time.
        return Page(service.http.get(f"{url}&offset=1000000" if url.startswith("/calls?") else url))

    urls = list({url for url, _, _ in links})
    with ThreadPoolExecutor(2) as pool:
        pages = dict(zip(urls, pool.map(opened, urls), strict=True))
    return [(url, count, said) for url, count, users in links if (said := stated(url, pages[url], users)) != count]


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
