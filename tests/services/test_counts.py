"""Every count on the demo's pages opens a list that says the same number. The walk takes minutes."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pkgutil import iter_modules
from urllib.parse import parse_qs, urlsplit

import pytest

from rca.demo import traffic
from rca.server.web import pages as page_modules
from tests.running import running_service, wait_for
from tests.server.web.counts import count_links, wrong_counts
from tests.server.web.test_pages import Page

_TABS = ("scope", "by", "state", "last", "kind")
_ROUTES = [
    route
    for module in iter_modules(page_modules.__path__)
    for route in import_module(f"{page_modules.__name__}.{module.name}").router.routes
    if "GET" in route.methods
]


@pytest.fixture
def demo(tmp_path, monkeypatch):
    """The whole demo, and the event that stops its live requests, which come at several times their pace."""
    monkeypatch.setattr(traffic, "TRICKLE_SECONDS", 1)
    monkeypatch.setattr(traffic, "TICKS_BETWEEN_DETECTIONS", 10**9)
    stop, is_live, send_now = threading.Event(), threading.Event(), traffic._Service.send_now
    monkeypatch.setattr(traffic._Service, "send_now", lambda *given: (send_now(*given), is_live.set()))
    with running_service(tmp_path / "data") as service, ThreadPoolExecutor(1) as pool:
        sending = pool.submit(traffic.run, service.url, stop)
        try:
            wait_for(lambda: is_live.is_set() or sending.done(), "the demo's history", 300)
            yield service, stop
        finally:
            stop.set()
        sending.result()


def crawl(service, *starts):
    """Every page that links lead to, in each of its views.

    Traces, sessions and lists of calls are too many, so a few stand for the rest. A filter or a range is tried on one
    page of each route.
    """
    pages, opened = {}, Counter()

    def is_new(url):
        path, query = urlsplit(url).path, parse_qs(urlsplit(url).query)
        route = route_of(path)
        views = [(route, name, *(query[name] if name in _TABS else ())) for name in query]
        if not route.startswith(("/traces", "/sessions", "/calls")):
            views.append((path, *(query.get("tool", ()) if route.startswith("/incidents") else ())))
        if path.startswith("/api/") or url in pages or (opened[route] and all(map(opened.get, views))):
            return False
        opened.update([route, *views])
        return True

    found = starts
    with ThreadPoolExecutor(2) as pool:
        while urls := [url for url in found if is_new(url)]:
            pages |= zip(
                urls, pool.map(lambda url: Page(service.http.get(url, follow_redirects=True)), urls), strict=True
            )
            found = dict.fromkeys(link.partition("#")[0] for url in urls for link in pages[url].links())
    return pages


def route_of(path):
    return next((route.path for route in _ROUTES if route.path_regex.match(path)), path)


def test_every_count_on_the_demos_pages_under_live_traffic(demo):
    service, stop = demo

    def calls_stored():
        return service.http.get("/api/v1/status").json()["calls"]

    # No link leads to a search, nor to the judge's page while it suspects nothing.
    pages = crawl(service, "/", "/search?q=no+such+thing", "/suspicions")
    links = {link for page in pages.values() for link in count_links(page)}
    before = calls_stored()
    wait_for(lambda: calls_stored() > before + 10, "live calls")
    stop.set()

    assert wrong_counts(service, links) == []
    print(f"{len(links)} counts on {len(pages)} pages, {len({link[0] for link in links})} addresses")
    # The demo has no tokens to sign in with.
    assert {route.path for route in _ROUTES} - {route_of(urlsplit(url).path) for url in pages} == {"/sign-in"}
    findings = service.http.get("/api/v1/findings").json()["items"]
    assert {f"/incidents/{finding['id']}" for finding in findings} <= {urlsplit(url).path for url in pages}
    for kind in "incident=", "among=", "problem=", "slower_than_ms=", "service.version", "/model-", "/review", "#call":
        assert any(kind in url for url, _, _ in links), kind
