"""Finds the counts on a page that are links, and those whose lists say another number."""

import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from urllib.parse import parse_qs, urlsplit

from tests.server.web.test_pages import Page, text_of

_LINK = re.compile(r'(users">)?<a [^>]*?href="(/[^"]*)"[^>]*>(.*?)</a>', re.S)
# A whole number that is no part of a share, a duration, a time or a name.
_COUNT = re.compile(r"(?<![\w.:-])\d[\d,]*(?![\w.,:%-]| (?:ms|s|min|h|days)\b)")
_LISTS = ("/calls", "/model-errors")


def count_links(page):
    """The address, the count and whether it is its list's second figure, for each link that shows a count."""
    for in_users_column, url, html in _LINK.findall(page.html):
        text, url = text_of(html.replace("<", " <")), unescape(url)
        is_summary = re.match(r"All \d+$|[\d,]+( user| finding|$)|\w+ \([\d,]+\)$", text)
        # A cohort's name may hold a number, as in "users on version 2".
        if (count := _COUNT.search(re.sub(r"\busers (on|in|of|with) .*", "", text))) and (
            urlsplit(url).path in _LISTS or is_summary
        ):
            of_users = in_users_column or re.match(r"Users affected|[\d,]+ user", text)
            yield url, count[0], bool(of_users or url.endswith("#call"))


def on_page(service, url):
    """The length of the list that a page shows, and the number of its users, as the page says them."""
    page = Page(service.http.get(url))
    length = re.search(r"([\d,]+) (?:call|turn|tool|finding)", page.heading)
    users = re.search(r'(?:class="lede">(?=[\d,]+ user)|>Users affected<b>)([\d,]+)', page.html)
    return tuple(found[1] if found else "0" for found in (length, users))


def from_api(service, url):
    found = service.http.get(f"/api/v1{url}&offset=1000000").raise_for_status().json()
    return f"{found['total']:,}", f"{found['users']:,}"


def of_trace(service, url):
    calls = service.http.get(f"/api/v1{urlsplit(url).path}").json()["calls"]
    return f"{len(calls)}", f"{sum(call['failed'] for call in calls)}"


def of_review(service, url):
    html = service.http.get(url).text
    paged = re.search(r'class="muted">\d+–\d+ of (\d+)', html)
    return (paged[1] if paged else str(html.count('name="following"')),)


def wrong_counts(service, links):
    """Each set of parameters is opened once as a page. Its other lists are read from the API, which is quicker."""
    urls = sorted({url for url, _, _ in links})
    of_each_kind = {frozenset(parse_qs(urlsplit(url).query)): url for url in urls if url.startswith("/calls?")}

    def read(url):
        readers = {"calls": from_api, "traces": of_trace, "review": of_review}
        reader = on_page if url in of_each_kind.values() else readers.get(urlsplit(url).path.split("/")[1], on_page)
        return reader(service, url)

    with ThreadPoolExecutor(2) as pool:
        said = dict(zip(urls, pool.map(read, urls), strict=True))
    return [(url, count, said[url]) for url, count, is_second in links if said[url][is_second] != count]
