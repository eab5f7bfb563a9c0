"""Two services and a staging: the console's switch, and `where` on every route of the API."""

import asyncio
import re
import sys
from collections import Counter
from urllib.parse import parse_qs, quote, urlsplit

import httpx
import mcp
import pytest

from rca.client import Client
from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from rca.server.web.links import terms
from tests.server.web.company import BILLING, BILLING_TRACE, SHOP, STAGING, company_service
from tests.server.web.story import DORMANT_RULE, GOOD_TRACE, OLD_SEARCH, RISK, SESSION, STOCK, VIP, WEATHER
from tests.server.web.test_pages import TOP_PAGES, Page, text_of

ONLY_BILLING = f"{SERVICE}={BILLING.service}"


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    with company_service(tmp_path_factory.mktemp("company") / "data") as service:
        yield service


def items(company, route, **params):
    return company.http.get(f"/api/v1/{route}", params=params).raise_for_status().json()["items"]


def spike_in(company, deployment):
    return items(company, "findings", detector="failure_spike", subject=RISK, where=terms(deployment.where))[0]


def opened(company, path, *where, **params):
    return Page(company.http.get(path, params={"where": where, **params}, follow_redirects=True))


def main_of(page):
    return page.html.partition("<main ")[2]


def where_in(url):
    return parse_qs(urlsplit(str(url)).query).get("where", [])


def test_no_route_ignores_a_filter(company):
    """Each route has something to say without a filter. With one that nothing meets, it says less or refuses."""
    review = items(company, "reviews")[0]
    company.http.post(f"/api/v1/reviews/{review['id']}", json={"approved": True}).raise_for_status()
    known = {
        "trace_id": GOOD_TRACE,
        "session_id": SESSION,
        "name": WEATHER,
        "finding_id": spike_in(company, SHOP)["id"],
        "ticket_id": items(company, "tickets")[0]["id"],
        "problem_id": items(company, "problems")[0]["id"],
        "experiment_id": items(company, "experiments")[0]["id"],
    }
    needed = {"q": RISK, "candidate": OLD_SEARCH}
    needed["call_key"] = company.http.get(f"/api/v1/traces/{GOOD_TRACE}").json()["calls"][0]["call_key"]
    taught = {"trace_id": GOOD_TRACE, "call_key": needed["call_key"], "outcome": "ok", "all_like_it": True}
    company.http.post("/api/v1/corrections", json=taught).raise_for_status()
    company.settle()
    filters = [("where", f"{SERVICE}=nobody"), ("where", "user.segment=nobody"), ("service", "nobody")]
    refused, ignored = Counter(), []
    for path, operations in company.http.get("/openapi.json").json()["paths"].items():
        if "get" not in operations:
            continue
        taken = {each["name"]: each for each in operations["get"].get("parameters", ()) if each["in"] == "query"}
        params = {name: needed[name] for name, each in taken.items() if each["required"]}
        params |= {"state": "approved"} if path.endswith("v1/reviews") else {}
        params |= {"from": "2020-01-01T00:00:00Z", "to": "2099-01-01T00:00:00Z"} if "from" in taken else {}
        url = path.format_map({name: quote(value, safe="") for name, value in known.items()})
        whole = company.http.get(url, params=params).raise_for_status()
        for name, value in filters:
            reply = company.http.get(url, params=params | {name: value})
            assert reply.status_code in ((200, 400, 404) if name in taken else (400,)), (path, name, reply.text)
            refused[path] += reply.status_code == 400
            if reply.status_code == 200 and len(reply.content) >= len(whole.content):
                ignored.append((path, value))
        if "where" in taken:
            assert refused[path] <= 1, path
    # This traffic has none of these, so their filters are tested with their own.
    empty = ("/api/v1/silent-failures", "/api/v1/model-errors", "/api/v1/suspicions")
    assert [entry for entry in ignored if entry[0] not in empty] == []
    unfiltered = {path.removeprefix("/api/v1") for path, count in refused.items() if count == 3 and "{" not in path}
    assert unfiltered <= {"/healthz", "/digest", "/metrics", "/status", "/rules", "/workflows"}


@pytest.mark.parametrize(
    ("method", "route", "params"),
    [
        ("POST", "detectors/run", {"where": ONLY_BILLING}),
        ("DELETE", "users/nobody", {"service": "billing"}),
        ("GET", "exports/rewards", {"tool": RISK}),
        ("GET", "calls", {"where": [ONLY_BILLING, f"{SERVICE}=other"]}),
    ],
)
def test_a_filter_that_cannot_be_applied_is_refused_before_anything_is_done(company, method, route, params):
    reply = company.http.request(method, f"/api/v1/{route}", params=params)
    assert reply.status_code == 400
    assert f"`{next(iter(params))}`" in reply.json()["detail"]


def test_runs_the_audit_trail_and_the_client_keep_to_one_service(company):
    with Client(company.url) as client:
        own = set(client.findings({SERVICE: BILLING.service})["id"])
        assert own.isdisjoint(client.tickets([f"{SERVICE}!={BILLING.service}"])["finding_id"])
    assert spike_in(company, BILLING)["id"] in own
    for route in "workflow-runs", "audit":
        assert {item["finding_id"] for item in items(company, route, where=ONLY_BILLING)} == own


def test_every_link_and_form_keeps_the_switch(company):
    chosen = terms(SHOP.where)
    waiting = [str(company.http.build_request("GET", path, params={"where": chosen}).url) for path in TOP_PAGES]
    seen, kinds = set(), Counter()
    while waiting:
        parts = urlsplit(url := waiting.pop(0))
        section = parts.path.split("/")[1]
        kind = (parts.path if section == "incidents" else section, parts.path.count("/"))
        if url in seen or kinds[kind] >= 2 or section == "api":
            continue
        seen.add(url)
        kinds[kind] += 1
        html = company.http.get(url).raise_for_status().text
        page = Page(
            httpx.Response(200, text=re.sub(r'<details class="menu switch">.*?</details>', "", html, flags=re.S))
        )
        assert BILLING.service not in text_of(main_of(page)), url
        assert not [tag for tag, each in page.elements if each.get("id") == "planted"], url
        posts = [each["action"] for tag, each in page.elements if tag == "form" and each.get("method") == "post"]
        for link in page.links() + posts:
            assert set(chosen) <= set(where_in(link)), (url, link)
        asking = [each for tag, each in page.elements if tag == "form" and each.get("method") != "post"]
        carried = Counter(each.get("value") for _, each in page.elements if each.get("name") == "where")
        assert [carried[term] for term in chosen] == [len(asking)] * 2, url
        waiting += page.links()
    assert {kind[0] for kind in kinds} >= {"traces", "sessions", "tools", "tickets", "review"}


def test_each_page_obeys_the_switch(company):
    others = {
        "/": spike_in(company, SHOP)["id"],
        "/incidents": spike_in(company, STAGING)["id"],
        f"/tools/{quote(RISK)}": spike_in(company, SHOP)["id"],
        "/tickets": items(company, "tickets", where=terms(SHOP.where))[0]["id"],
        "/tools": "stock&lt;",
        "/calls": "stock&lt;",
        "/rules": "(staging)",
        "/experiments": items(company, "experiments")[0]["id"],
        f"/sessions/{quote(SESSION, safe='')}": GOOD_TRACE,
    }
    for path, theirs in others.items():
        assert theirs in main_of(opened(company, path)), path
        assert theirs not in main_of(opened(company, path, ONLY_BILLING)), path
    assert "Open the trace" in opened(company, "/review", state="approved").html + opened(company, "/review").html
    for state in "pending", "approved":
        assert "Open the trace" not in opened(company, "/review", ONLY_BILLING, state=state).html
    assert opened(company, "/search", ONLY_BILLING, q=STOCK).heading.startswith("Nothing matches")
    assert opened(company, "/search", ONLY_BILLING, q=SESSION).heading == "0 of 1 call failed in this session."
    assert opened(company, "/search", ONLY_BILLING, q=GOOD_TRACE).heading == "No failures in 1 call."
    assert opened(company, "/", service="nobody").heading == "No calls match this range and these filters."
    assert company.http.get("/incidents?where=user.id=1").status_code == 400


def test_a_findings_links_open_only_its_own_calls_whatever_the_switch(company):
    for deployment in BILLING, STAGING:
        for where in [], [f"{SERVICE}=nobody"]:
            page = opened(company, f"/incidents/{spike_in(company, deployment)['id']}", *where)
            links = [link for link in page.links() if link.startswith("/calls?") and "tool=" in link]
            assert links
            assert all(set(terms(deployment.where)) <= set(where_in(link)) for link in links)
    skew = items(company, "findings", detector="preference_skew")[0]
    links = [link for link in opened(company, f"/incidents/{skew['id']}").links() if "candidate=" in link]
    assert {tuple(where_in(link)) for link in links} == {tuple(terms(SHOP.where))}


def test_rows_name_only_what_tells_them_apart(company, story):
    def places(service, path, *where):
        return {
            text_of(found) for found in re.findall(r'class="place"[^>]*>([^<]*)', opened(service, path, *where).html)
        }

    for path in "/incidents", "/tickets", "/tools":
        assert places(company, path) == {SHOP.label, STAGING.label, BILLING.label}, path
        assert places(company, path, f"{SERVICE}={SHOP.service}") == {"production", "staging"}
        assert places(company, path, ONLY_BILLING) == set()
    for path in TOP_PAGES:
        assert places(story, path) == set()
        assert "menu switch" not in opened(story, path).html


def test_forms_come_back_to_the_same_choice_and_change_only_their_own_row(company):
    chosen = [f"{ENVIRONMENT}!=dev"]
    trial = spike_in(company, STAGING)["id"]
    ticket = items(company, "tickets", finding_id=trial)[0]["id"]
    review, *_ = items(company, "reviews") + items(company, "reviews", state="approved")
    for path, form in (
        (f"/incidents/{trial}", {"action": "acknowledge"}),
        (f"/tickets/{ticket}", {"action": "reopen"}),
        ("/rules", {"action": "retire", "name": DORMANT_RULE, "own": terms(STAGING.where)}),
        (f"/review/{review['id']}", {"decision": "approve"}),
        (f"/traces/{BILLING_TRACE}/corrections", {"outcome": "ok", "call_key": call_key(company)}),
    ):
        reply = company.http.post(path, params={"where": chosen}, data=form)
        assert (reply.status_code, where_in(reply.headers["location"])) == (303, chosen), path
    retired = [rule for rule in items(company, "routing-rules") if rule["status"] == "retired"]
    assert [Deployment(rule["service"], rule["environment"]) for rule in retired] == [STAGING]


def call_key(company):
    return company.http.get(f"/api/v1/traces/{BILLING_TRACE}").json()["calls"][0]["call_key"]


def test_one_tool_name_is_kept_apart_in_health_and_errors(company):
    expected = {SHOP: 50, BILLING: 30, STAGING: 30}
    overview = company.http.get("/api/v1/overview").json()
    for rows in (items(company, "tool-health"), overview["tools"]):
        assert {Deployment(**row["deployment"]): row["failures"] for row in rows if row["tool"] == RISK} == expected
    rows = [row for row in overview["problems"] if row["tool"] == RISK]
    assert {Deployment(row["service"], row["environment"]): row["failures"] for row in rows} == expected
    with Client(company.url) as client:
        rows = client.tools().query("tool == @RISK").itertuples()
    assert {Deployment(row.service, row.environment): row.failures for row in rows} == expected


def test_the_overview_names_who_fails_in_each_deployment(company):
    cohorts = company.http.get("/api/v1/heatmap", params={"last": "6h"}).json()["cohorts"]
    assert cohorts[0]["where"]["user.segment"] == VIP
    assert [cohort["where"] for cohort in cohorts[1:]] == [{SERVICE: BILLING.service}, {ENVIRONMENT: "staging"}]


def test_the_mcp_tools_obey_where(company):
    readings = {
        "explain_failures": ({}, lambda reply: reply["explanation"]["failures"], 30),
        "get_heatmap": ({}, lambda reply: reply["calls"], 201),
        "list_calls": ({"outcome": "failed"}, lambda reply: reply["total"], 30),
        "list_tools": ({}, lambda reply: [row["calls"] for row in reply["items"]], [200, 1]),
        "list_incidents": ({}, lambda reply: len(reply["items"]), 1),
        "search": ({"text": SESSION}, lambda reply: [row["count"] for row in reply["items"]], [1]),
    }

    async def converse():
        server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "rca", "mcp", "--url", company.url])
        async with mcp.Client(server) as client:
            tools = (await client.list_tools()).tools
            assert {tool.name for tool in tools if "where" in tool.input_schema["properties"]} >= readings.keys()
            for name, (arguments, read, expected) in readings.items():
                result = await client.call_tool(name, arguments | {"where": [ONLY_BILLING]})
                assert read(result.structured_content) == expected, name
            refused = await client.call_tool("list_incidents", {"where": ["user.segment=vip"]})
            assert refused.is_error and "user.segment" in refused.content[0].text

    asyncio.run(converse())
