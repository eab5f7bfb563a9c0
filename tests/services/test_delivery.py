"""Tickets in a real Gitea and mail in a real SMTP server, through time-outs and kills."""

import json
import signal
import threading
import uuid
from datetime import UTC, datetime
from itertools import count

import httpx
import pytest

from rca.storage.state.database import open_state
from tests.remediation.stand_ins import StandIn, serving
from tests.remediation.timeline import HOSTILE, Timeline, report
from tests.remediation.traffic import drift
from tests.remediation.workflows.test_durability import start_worker
from tests.running import running_service, wait_for
from tests.services.delivery_servers import running_gitea, running_mailpit, running_postgresql


@pytest.fixture(scope="module")
def gitea():
    with running_gitea() as running:
        yield running


class Repository:
    def __init__(self, gitea):
        self.url, self.tokens = gitea
        self.name = f"bot/r{uuid.uuid4().hex[:8]}"
        self.call("POST", "user/repos", {"name": self.name.removeprefix("bot/")})

    def call(self, method, path, body=None, user="bot"):
        headers = {"authorization": f"token {self.tokens[user]}"}
        reply = httpx.request(method, f"{self.url}/api/v1/{path}", json=body, headers=headers, timeout=60)
        return reply.raise_for_status().json()

    def issues(self, query=""):
        return self.call("GET", f"repos/{self.name}/issues?state=all&limit=50{query}")

    def settings(self, **more):
        return {"git": {"type": "gitea", "url": self.url, "repository": self.name, "token": self.tokens["bot"], **more}}


class Relay(StandIn):
    """Passes requests on to Gitea, and keeps the reply to the first create to itself until released."""

    def __init__(self, target):
        super().__init__()
        self.target = target
        self.created, self.released = threading.Event(), threading.Event()

    def answer(self, request):
        headers = {name: request.headers[name] for name in ("authorization", "content-type") if name in request.headers}
        reply = httpx.request(request.method, self.target + request.target, content=request.body, headers=headers)
        if request.method == "POST" and not self.created.is_set():
            self.created.set()
            self.released.wait(60)
        return reply.status_code, reply.content


def test_an_issue_follows_its_finding(gitea, engine, state, tmp_path):
    repository = Repository(gitea)
    labels = {
        name: repository.call("POST", f"repos/{repository.name}/labels", {"name": name, "color": "#aa0000"})["id"]
        for name in ("agents", "wontfix")
    }
    t = Timeline(engine, state, tmp_path, repository.settings(labels=["agents"]))

    def states_after(action):
        t.wait(hours=1)
        action()
        assert t.run_of("announce/git").state == "done"
        return [issue["state"] for issue in repository.issues()]

    assert states_after(t.fire) == ["open"]
    assert [label["name"] for label in repository.issues()[0]["labels"]] == ["agents"]
    assert states_after(t.recover) == ["closed"]
    assert states_after(t.fire) == ["open"]
    assert states_after(t.recover) == ["closed"]
    repository.call("POST", f"repos/{repository.name}/issues/1/labels", {"labels": [labels["wontfix"]]})
    assert states_after(t.fire) == ["closed"]


def test_text_from_traces_mentions_nobody_and_links_nothing(gitea, engine, state, tmp_path):
    repository = Repository(gitea)
    issues = f"repos/{repository.name}/issues"
    repository.call("POST", issues, {"title": "first"})
    Timeline(engine, state, tmp_path, repository.settings()).fire(subject=HOSTILE, summary=HOSTILE)
    repository.call("POST", issues, {"title": "unquoted", "body": "@octocat #1"})
    assert [issue["number"] for issue in repository.issues("&mentioned_by=octocat")] == [3]
    assert [event["ref_issue"]["number"] for event in repository.call("GET", f"{issues}/1/timeline")] == [3]
    body = {"Text": repository.call("GET", f"{issues}/2")["body"], "Mode": "comment", "Context": repository.name}
    headers = {"authorization": f"token {repository.tokens['bot']}"}
    html = httpx.post(f"{repository.url}/api/v1/markdown", json=body, headers=headers).raise_for_status().text
    assert "evil.example.com" in html
    assert (html.count("<a "), html.count("<b>")) == (1, 0)


def test_a_time_out_after_a_create_leaves_one_issue(gitea, engine, state, tmp_path):
    repository = Repository(gitea)
    with serving(Relay(repository.url)) as relay:
        t = Timeline(
            engine, state, tmp_path, repository.settings(url=relay.url, timeout_seconds=3), now=datetime.now(UTC)
        )
        t.fire()
        assert "ReadTimeout" in t.run_of("announce/git").steps[0].detail
        assert relay.created.wait(60)
        relay.released.set()
        t.wait(minutes=10)
    assert (len(repository.issues()), t.run_of("announce/git").state) == (1, "done")


def test_killing_the_service_after_a_create_leaves_one_issue_and_mail_arrives(gitea, tmp_path):
    repository = Repository(gitea)
    with serving(Relay(repository.url)) as relay, running_mailpit() as (smtp, mailbox):
        mail = {"type": "apprise", "url": f"mailto://127.0.0.1:{smtp}?from=rca@example.test&to=team@example.test"}
        env = {"RCA_DESTINATIONS": json.dumps(repository.settings(url=relay.url) | {"mail": mail})}
        with running_service(tmp_path / "data", env=env) as service:
            drift(service)
            assert relay.created.wait(60)
            service.kill()
            relay.released.set()
            service.start()
            service.settle()
            (ticket,) = service.http.get("/api/v1/tickets").json()["items"]
            (issue,) = repository.issues()
            links = service.http.get(f"/api/v1/tickets/{ticket['id']}").json()["links"]
            assert [link["url"] for link in links] == [issue["html_url"]]
            assert "weather" in httpx.get(f"{mailbox}/messages").json()["messages"][0]["Subject"]
            replies = "".join(
                service.http.get(f"/api/v1/{path}").text for path in ("audit", "workflows", "workflow-runs")
            )
            assert repository.tokens["bot"] not in service.log.read_text() + replies


def test_a_kill_before_any_commit_leaves_one_ticket(gitea, engine, tmp_path):
    workflows = "workflows: {ticket: {steps: [{do: ticket}, {do: send, to: git}]}, announce: {enabled: false}}"
    for commit in count(1):
        repository = Repository(gitea)
        state = open_state(f"sqlite:///{tmp_path}/{commit}.db")
        t = Timeline(engine, state, tmp_path, repository.settings(), workflows, now=datetime.now(UTC))
        t.findings.observe(t.now, [report(t.now)], [])
        if (status := start_worker(state, repository.settings(), die_at=commit).wait(120)) == 0:
            break
        assert status == -signal.SIGKILL
        assert start_worker(state, repository.settings(), ahead=600).wait(120) == 0
        assert (len(repository.issues()), len(t.tickets.items()), t.run_of("ticket").state) == (1, 1, "done")
        state.dispose()
    print(f"Killed before each of {commit - 1} commits")
    assert commit > 8


def test_mail_holds_text_from_traces_as_text(engine, state, tmp_path):
    with running_mailpit() as (smtp, mailbox):
        url = f"mailto://127.0.0.1:{smtp}?from=rca@example.test&to=team@example.test"
        t = Timeline(engine, state, tmp_path, {"mail": {"type": "apprise", "url": url}})
        t.fire(subject=HOSTILE, summary="天气 " + HOSTILE)
        (listed,) = httpx.get(f"{mailbox}/messages").json()["messages"]
        mail = httpx.get(f"{mailbox}/message/{listed['ID']}").json()
    assert ([to["Address"] for to in mail["To"]], mail["Bcc"]) == (["team@example.test"], [])
    assert "天气" in mail["Text"]
    assert not any(active in mail["HTML"] + mail["Text"] for active in ("<b>", "https://evil", "href"))


def test_processes_sharing_postgresql_run_each_workflow_once_and_take_over_from_the_dead(gitea, engine, tmp_path):
    repository = Repository(gitea)
    with running_postgresql() as url, serving(Relay(repository.url)) as relay, serving(StandIn()) as hook:
        state = open_state(url)
        settings = repository.settings(url=relay.url, timeout_seconds=60)
        t = Timeline(engine, state, tmp_path, settings, now=datetime.now(UTC))
        t.findings.observe(t.now, [report(t.now, subject="first\0", detector="preference_skew", rivals=["\0"])], [])
        doomed = start_worker(state, settings)
        try:
            wait_for(relay.created.is_set, "the create")
        finally:
            doomed.kill()
            doomed.wait()
            relay.released.set()

        settings |= {"hook": {"type": "webhook", "url": hook.url, "secret": "dGVzdC1vbmx5" * 3}}
        t = Timeline(engine, state, tmp_path, settings, now=datetime.now(UTC))
        t.findings.observe(t.now, [report(t.now, subject=f"tool{number}") for number in range(20)], [])
        workers = [start_worker(state, settings, ahead=60) for _ in range(3)]
        try:
            assert [worker.wait(240) for worker in workers] == [0, 0, 0]
        finally:
            for worker in workers:
                worker.kill()
        assert (len(repository.issues()), len(t.tickets.items()), len(hook.requests)) == (21, 21, 20)
        assert {run.state for run in t.runs.items()} == {"done"}
        t.experiments.end(t.policy.current().experiments[0].id, "promoted")
        assert [tool.weight for tool in t.policy.current().tools.values()] == [0.5]
        assert t.governance.register("winter").status == "unseen"
        t.erase_user("somebody")
        state.dispose()
