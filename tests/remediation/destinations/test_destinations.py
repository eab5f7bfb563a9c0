import json
import logging
import re

import pytest
import standardwebhooks
from apprise.plugins.feishu import NotifyFeishu
from apprise.plugins.slack import NotifySlack

from rca.model.errors import BadInput
from rca.remediation.destinations.configured import read_destinations
from tests.remediation.conftest import WEBHOOK_SECRET
from tests.remediation.stand_ins import FeishuStandIn, GitHubStandIn, JiraStandIn, KubeflowStandIn, StandIn
from tests.remediation.timeline import HOSTILE

TOKEN = "only-for-this-test"
ACTIVE = re.compile(r"[@<>*`\[]|#\d|://|www\.\w|evil\.com")


@pytest.fixture
def github(serve):
    github = serve(GitHubStandIn())
    github.settings = {"gh": {"type": "github", "url": github.url, "repository": "acme/agents", "token": TOKEN}}
    return github


@pytest.fixture
def jira(serve):
    jira = serve(JiraStandIn())
    jira.settings = {"jira": {"type": "jira", "url": jira.url, "user": "bot", "token": TOKEN, "project": "OPS"}}
    return jira


def test_a_github_issue_follows_its_finding(begin, github):
    t = begin(github.settings)
    t.fire()
    assert t.tickets.get(t.tickets.items()[0].id).links[0].url == f"{github.url}/1"
    t.recover()
    assert github.issues[0]["state"] == "closed"
    t.wait(hours=1)
    t.fire()
    assert [issue["state"] for issue in github.issues] == ["open"]
    github.issues[0] |= {"state": "closed", "state_reason": "not_planned"}
    t.recover()
    t.wait(hours=1)
    t.fire()
    assert [issue["state"] for issue in github.issues] == ["closed"]


def test_a_lost_reply_is_looked_up_on_every_page(begin, github):
    github.faults = ["lose"]
    t = begin(github.settings)
    t.fire()
    github.issues += [{"number": number, "body": None} for number in range(2, 130)]
    t.wait(minutes=5)
    assert [request.method for request in github.requests] == ["POST", "GET", "GET", "GET"]
    assert t.run_of("announce/gh").state == "done"


def test_an_issue_made_unseen_is_closed_if_its_finding_ended_meanwhile(begin, github):
    github.faults = ["lose"]
    t = begin(github.settings)
    t.fire()
    t.recover()
    t.wait(minutes=5)
    assert [issue["state"] for issue in github.issues] == ["closed"]


def test_a_create_that_never_arrived_is_made_again(begin, github):
    github.faults = [(502, {})]
    t = begin(github.settings)
    t.fire()
    t.wait(seconds=5)
    assert github.issues == []
    t.wait(seconds=30)
    assert len(github.issues) == 1


def test_a_deleted_issue_is_replaced_on_a_relapse(begin, github):
    t = begin(github.settings)
    t.fire()
    t.recover()
    t.wait(hours=1)
    github.faults = [(410, {})]
    t.fire()
    assert len(github.issues) == 2


def test_a_transferred_issue_is_still_closed(begin, github):
    t = begin(github.settings)
    t.fire()
    github.issues.append(github.issues[0] | {"number": 2})
    answer, moved = github.answer, (301, {}, {"location": f"{github.url}/repositories/7/issues/2"})
    github.answer = lambda request: moved if request.path.startswith("/repos/") else answer(request)
    t.recover()
    assert (github.issues[1]["state"], t.run_of("announce/gh").steps[0].detail) == ("closed", "closed issue 2")
    assert github.requests[-1].headers["authorization"] == f"Bearer {TOKEN}"


@pytest.mark.parametrize("status", [301, 307])
def test_an_issue_is_made_in_a_renamed_repository(begin, github, status):
    github.faults = [(status, {}, {"location": "/repositories/7/issues"})]
    begin(github.settings).fire()
    assert [issue["title"] for issue in github.issues] == ["search is in trouble"]


def test_a_redirect_to_another_server_or_in_a_circle_is_refused(begin, github, serve):
    elsewhere = serve(StandIn())
    github.faults = [(307, {}, {"location": elsewhere.url})] + [(307, {}, {"location": github.url})] * 50
    t = begin(github.settings)
    t.fire()
    assert (elsewhere.requests, t.run_of("announce/gh").state) == ([], "failed")
    assert f"redirected to {elsewhere.url}" in t.run_of("announce/gh").steps[0].detail
    t.fire(subject="other")
    assert (len(github.requests), t.run_of("announce/gh").state) == (7, "failed")


def test_github_throttling_is_obeyed_and_a_refusal_is_final(begin, github, state, caplog):
    caplog.set_level(logging.DEBUG)
    github.faults = [(403, {}, {"retry-after": "120"}), (401, {"message": f"Bad credentials {TOKEN}"})]
    t = begin(github.settings)
    t.fire()
    t.wait(seconds=119)
    assert len(github.requests) == 1
    t.wait(seconds=1)
    run = t.run_of("announce/gh")
    assert run.state == "failed"
    assert "Bad credentials" in run.steps[0].detail
    with state.connect() as connection:
        assert TOKEN not in caplog.text + "".join(connection.connection.driver_connection.iterdump())


def test_text_from_traces_stays_text_on_github_and_within_its_limits(begin, github):
    begin(github.settings).fire(subject=HOSTILE + "😀" * 500, summary=HOSTILE + "x" * 100_000)
    (issue,) = github.issues
    head, quoted = issue["body"].split("```text\n")
    assert "octocat" not in head
    assert quoted.index("```") == len(quoted) - 3
    assert not ACTIVE.search(issue["title"])
    assert len(issue["title"].encode("utf-16-le")) <= 2 * 256
    assert len(issue["body"]) <= 65_536


def test_a_jira_issue_follows_its_finding(begin, jira):
    t = begin(jira.settings)
    t.fire(summary=HOSTILE + '"' * 100_000)
    fields = jira.issues["OPS-1"]
    paragraph, code = fields["description"]["content"]
    assert "octocat" not in json.dumps(paragraph)
    assert (code["type"], code["content"][0]["text"][:8]) == ("codeBlock", "@octocat")
    assert len(json.dumps(fields["description"])) <= 32_767
    t.recover()
    assert fields["resolution"] == {"name": "Done"}
    t.wait(hours=1)
    t.fire()
    assert fields["status"]["statusCategory"]["key"] == "new"
    fields |= {"status": {"statusCategory": {"key": "done"}}, "resolution": {"name": "Won't Do"}}
    t.recover()
    t.wait(hours=1)
    t.fire()
    assert (list(jira.issues), fields["status"]["statusCategory"]["key"]) == (["OPS-1"], "done")


def test_jiras_lagging_search_makes_no_second_issue(begin, jira):
    jira.faults, jira.indexed = ["lose"], False
    t = begin(jira.settings)
    t.fire()
    for _ in range(4):
        t.wait(minutes=1)
    jira.indexed = True
    t.wait(minutes=10)
    assert list(jira.issues) == ["OPS-1"]
    assert t.run_of("announce/jira").state == "done"


def test_a_scoped_jira_token_goes_to_the_gateway_and_links_go_to_the_site(begin, jira, serve):
    site = serve(StandIn())
    t = begin({"jira": jira.settings["jira"] | {"url": site.url, "api_url": f"{jira.url}/ex/jira/cloud-1"}})
    t.fire()
    assert (jira.requests[0].path, site.requests) == ("/ex/jira/cloud-1/rest/api/3/issue", [])
    assert t.tickets.get(t.tickets.items()[0].id).links[0].url == f"{site.url}/browse/OPS-1"


def test_an_expired_jira_token_is_not_taken_for_an_empty_search_or_a_deleted_issue(begin, jira):
    expired = {"x-seraph-loginreason": "AUTHENTICATED_FAILED"}

    def fails_until_retried():
        (run,) = t.runs.items(state="failed")
        assert "expired" in run.steps[0].detail
        t.runs.retry(run.id)
        t.run_due_steps()
        assert (list(jira.issues), t.runs.items(state="failed")) == (["OPS-1"], [])

    jira.faults = ["lose", (200, {"issues": []}, expired)]
    t = begin(jira.settings)
    t.fire()
    t.wait(minutes=10)
    fails_until_retried()
    t.recover()
    t.wait(hours=1)
    jira.faults = [(404, {}, expired)]
    t.fire()
    fails_until_retried()


@pytest.mark.parametrize(("secret", "ending"), [("right", "done"), ("wrong", "failed"), (None, "failed")])
def test_a_feishu_bot_with_a_signature_is_reached_or_says_why_not(begin, serve, secret, ending):
    feishu = serve(FeishuStandIn())
    feishu.secret = "right"
    t = begin({"chat": {"type": "feishu", "url": f"{feishu.url}/hook/{TOKEN}", "secret": secret}})
    t.fire(summary=HOSTILE + "工" * 90_000)
    run, (request,) = t.run_of("announce/chat"), feishu.requests
    assert (run.state, "signing key" in run.steps[0].detail) == (ending, ending == "failed")
    assert "<at" not in request.json["content"]["text"]
    assert len(request.body) < 20_000


@pytest.mark.parametrize("kind", ["feishu", "apprise"])
def test_a_chats_reason_for_a_failure_is_shown_without_its_address(begin, serve, monkeypatch, kind):
    feishu = serve(FeishuStandIn())
    feishu.faults = [(200, {"code": 11232, "msg": f"frequency limited for {TOKEN}"})]
    monkeypatch.setattr(NotifyFeishu, "notify_url", feishu.url + "/{token}")
    t = begin({"chat": {"type": kind, "url": f"{feishu.url}/{TOKEN}" if kind == "feishu" else f"feishu://{TOKEN}"}})
    t.fire()
    assert t.run_of("announce/chat").steps[0].detail.endswith("frequency limited for …")
    t.wait(minutes=1)
    assert t.run_of("announce/chat").state == "done"


def test_a_webhook_is_signed_and_small(begin, hook):
    begin(hook.settings).fire(subject="工" * 9000, summary="工" * 90_000)
    (request,) = hook.requests
    assert standardwebhooks.Webhook(WEBHOOK_SECRET).verify(request.body, request.headers)["type"] == "finding.opened"
    assert len(request.body) < 20_000


def test_410_disables_a_webhook_until_a_run_is_retried(begin, hook):
    hook.faults = [(410, {})]
    t = begin(hook.settings)
    t.fire()
    t.fire(subject="other")
    t.wait(days=1)
    assert len(hook.requests) == 1
    t.runs.retry(t.run_of("announce/hook").id)
    t.run_due_steps()
    assert len(hook.requests) == 2


def test_slack_gets_no_mention_markup_or_link(begin, serve, monkeypatch):
    slack = serve(StandIn())
    slack.answer = lambda request: (200, b"ok")
    monkeypatch.setattr(NotifySlack, "webhook_url", slack.url)
    begin({"chat": {"type": "apprise", "url": "slack://T1/B2/c3"}}).fire(subject=HOSTILE, summary=HOSTILE * 99)
    (request,) = slack.requests
    (message,) = request.json["attachments"]
    text, link = message["text"].rsplit("\n", 1)
    assert "octocat" in text
    assert not ACTIVE.search(text + message["title"])
    assert "/incidents/" in link
    assert len(message["text"]) <= 3000


def test_feishus_error_inside_a_200_is_retried(begin, serve, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    feishu = serve(StandIn())
    feishu.faults = [(200, {"code": 9499, "msg": "Bad Request"})]
    monkeypatch.setattr(NotifyFeishu, "notify_url", feishu.url + "/{token}")
    t = begin({"chat": {"type": "apprise", "url": f"feishu://{TOKEN}"}})
    t.fire(summary=HOSTILE + "工" * 90_000)
    t.wait(seconds=5)
    assert (len(feishu.requests), t.run_of("announce/chat").state) == (2, "done")
    assert "<at" not in feishu.requests[1].json["content"]["text"]
    assert len(feishu.requests[1].body) < 20_000
    assert TOKEN not in caplog.text


@pytest.mark.parametrize(("ending", "expected"), [("SUCCEEDED", "done"), ("FAILED", "failed")])
def test_one_kubeflow_run_is_started_and_followed(begin, serve, ending, expected):
    kubeflow = serve(KubeflowStandIn())
    kubeflow.faults = ["lose"]
    settings = {"kfp": {"type": "kubeflow", "url": kubeflow.url, "pipeline_id": "p", "parameters": {"days": 3}}}
    t = begin(settings, "workflows: {retrain: {detectors: [preference_skew], steps: [{do: send, to: kfp}]}}")
    t.fire()
    finding = t.fire(detector="preference_skew")
    t.wait(minutes=5)
    (run,) = kubeflow.runs
    given = {"days": 3, "finding_id": finding.id, "detector": "preference_skew", "subject": "search"}
    assert run["runtime_config"]["parameters"] == given
    assert (t.run_of("retrain").state, len(t.runs.due())) == ("due", 0)
    run["state"] = ending
    t.wait(minutes=1)
    assert t.run_of("retrain").state == expected


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"url": TOKEN}, "needs a `type`"),
        ({"type": "gitea", "repository": "a/b", "token": TOKEN}, "`url`"),
        ({"type": "webhook", "url": TOKEN, "secret": WEBHOOK_SECRET}, "url"),
        ({"type": "apprise", "url": TOKEN}, "Apprise"),
        ({"type": "jira", "url": "http://127.0.0.1/ex/jira/1", "user": "a", "token": TOKEN, "project": "A"}, "api_url"),
        ({"type": "github", "repository": "a/b", "token": "${RCA_TEST_UNSET}"}, "RCA_TEST_UNSET"),
    ],
)
def test_bad_settings_are_named_and_never_quoted(keys, named):
    with pytest.raises(BadInput, match=named) as refusal:
        read_destinations({"mine": keys})
    assert TOKEN not in str(refusal.value)


def test_a_secret_can_come_from_the_environment(monkeypatch):
    monkeypatch.setenv("TRACKER_TOKEN", TOKEN)
    read = read_destinations({"gh": {"type": "github", "repository": "a/b", "token": "${TRACKER_TOKEN}"}})
    assert read["gh"].token == TOKEN
    assert TOKEN not in repr(read)
