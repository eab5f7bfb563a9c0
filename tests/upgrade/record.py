"""Has a release write a small deployment through its public interface, and records what it answered.

    python -m tests.upgrade.record CHECKOUT NAME [--storage embedded|servers]

CHECKOUT is the release's source, and this Python must have its dependencies. tests/data/releases/README.md describes
what is written.
"""

import argparse
import gzip
import json
import os
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

from tests.running import new_database, running_service
from tests.services.delivery_servers import running_postgresql
from tests.services.storage_servers import running_clickhouse
from tests.upgrade import dumps
from tests.upgrade.deployment import (
    RELEASES,
    get,
    migration_checksums,
    post,
    run_detectors,
    running_webhooks,
    service_options,
)
from tests.upgrade.traffic import CITY, NOW, ORDER, Traffic, as_json, as_protobuf

CONFIG = """\
public_url: https://rca.example.test
training: {review_share: 1}
destinations:
  chat: &webhook {type: webhook, url: "${WEBHOOKS_URL}/chat", secret: b25seS1mb3ItdGVzdHMtMDAw}
  tracker: {<<: *webhook, url: "${WEBHOOKS_URL}/tracker", automatic: false}
  pager: {<<: *webhook, url: "${WEBHOOKS_URL}/pager", automatic: false}
  flaky: {<<: *webhook, url: "${WEBHOOKS_URL}/flaky", automatic: false}
  gone: {<<: *webhook, url: "${WEBHOOKS_URL}/gone", automatic: false}
"""
WORKFLOWS = """\
workflows:
  escalate:
    subjects: [pay_card]
    steps:
      - {do: send, to: tracker}
      - {do: send, to: pager, approval: true}
  tell_owner:
    subjects: [holiday-hours]
    steps:
      - {do: send, to: flaky}
  archive:
    subjects: [search_docs]
    steps:
      - {do: send, to: gone}
"""
# The wait is long enough to finish recording before the next try. A test run sooner than that waits for it.
REFUSALS = {"flaky": (503, {"retry-after": "60"}), "gone": (410, {})}
FOR_EVER = "2199-01-01T00:00:00Z"
RANGE = f"from={NOW - timedelta(days=30):%FT%TZ}&to={NOW:%FT%TZ}"
# The service makes these again at its start. The ballast alone is 32 MB.
NOT_KEPT = {"data/ballast", "data/lock", "data/scratch"}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("name")
    parser.add_argument("--storage", choices=["embedded", "servers"], help="default: both")
    arguments = parser.parse_args()
    checkout, release = arguments.checkout.resolve(), RELEASES / arguments.name
    env = running_from(checkout)
    (release / "rules").mkdir(parents=True, exist_ok=True)
    (release / "config.yaml").write_text(CONFIG)
    (release / "rules" / "workflows.yaml").write_text(WORKFLOWS)
    (release / "migrations.json").write_text(json.dumps(migration_checksums(checkout), indent=2) + "\n")
    for storage, record in (("embedded", record_embedded), ("servers", record_servers)):
        if arguments.storage in (None, storage):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch) / "kept"
                recording = json.dumps(record(release, folder, env), indent=1, ensure_ascii=False)
                (release / f"{storage}.json.gz").write_bytes(gzip.compress(recording.encode(), mtime=0))
                pack(folder, release / f"{storage}.tar.xz")


def running_from(checkout):
    """The variables that make `python -m rca` run the checkout, and not the working folder or an installed copy."""
    paths = os.pathsep.join([str(checkout), str(checkout / "collectors" / "sdk")])
    env = {"PYTHONPATH": paths, "PYTHONSAFEPATH": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", "import rca; print(rca.__file__)"]
    found = subprocess.check_output(command, env=os.environ | env, text=True).strip()
    if not Path(found).is_relative_to(checkout):
        sys.exit(f"Python runs {found}, which is not in {checkout}. Give the root of the release's source.")
    return env


def record_embedded(release, folder, env):
    @contextmanager
    def worker_held_up(service, stored_trace):
        # Spans of a known trace make the worker write to the state database, where it then waits for this lock.
        with closing(sqlite3.connect(service.data / "state.db", timeout=30, isolation_level=None)) as state:
            state.execute("BEGIN IMMEDIATE")
            send(service, [stored_trace])
            time.sleep(3)
            yield

    return record(release, folder, env, worker_held_up)


def record_servers(release, folder, env):
    with running_clickhouse(folder.parent) as (clickhouse,), running_postgresql() as postgresql:
        state_url = new_database(postgresql)

        @contextmanager
        def worker_held_up(service, _):
            clickhouse.kill()
            yield
            service.process.wait(60)
            clickhouse.start()

        recording = record(release, folder, env | dumps.server_settings(clickhouse, state_url), worker_held_up)
        dumps.dump(clickhouse, state_url, folder)
    return recording


def record(release, folder, env, worker_held_up):
    traffic = Traffic()
    with (
        running_webhooks(REFUSALS) as webhooks,
        running_service(folder / "data", **service_options(release, webhooks, env)) as service,
    ):
        store_traffic(service, traffic)
        review_triplets(service)
        handle_findings(service)
        answers = {path: get(service, path) for path in questions(service, traffic)}
        status, delivered = service.settle(), list(webhooks.received)
        with worker_held_up(service, traffic.stored[0]):
            send(service, traffic.undrained[:1], as_json)
            # An exporter that missed its acknowledgement sends the same spans again.
            send(service, [*traffic.undrained[1:], traffic.stored[1]])
            service.process.terminate()
            # The worker must have been told to stop before it is let go.
            time.sleep(4)
        assert service.process.wait(60) == 0, service.log.read_text()
        assert webhooks.received == delivered, "The delivery was tried again after the answers were recorded."
    service.log.unlink()
    inbox = b"".join(path.read_bytes() for path in (service.data / "inbox").iterdir())
    for trace in traffic.undrained:
        assert trace.id.encode() in inbox or bytes.fromhex(trace.id) in inbox, "The inbox was drained. Record again."
    return {
        "now": NOW.isoformat(),
        "status": status,
        "answers": answers,
        "webhooks": delivered,
        "undrained": {
            trace.id: {
                "spans": len(trace.spans),
                "calls": [{"tool": call.tool, "outcome": "failed" if call.error else "ok"} for call in trace.calls],
            }
            for trace in traffic.undrained
        },
    }


def send(service, traces, encode=as_protobuf):
    headers = {"content-type": "application/json" if encode is as_json else "application/x-protobuf"}
    service.http.post("/v1/traces", content=encode(traces), headers=headers).raise_for_status()


def store_traffic(service, traffic):
    named = {name: trace.id for name, trace in traffic.named.items()}
    check = {"name": "plausible", "schema": {"properties": {"celsius": {"maximum": 60}}}, "severity": "fail"}
    for tool, days_ago, contract in (
        ("get_weather", 20, {"description": "The weather now.", "input_schema": CITY, "timeout_ms": 5000}),
        ("get_weather", 1, {"timeout_ms": 500, "checks": [check]}),
        ("get_order", 20, {"description": "One order.", "output_schema": ORDER}),
    ):
        post(service, f"/tools/{tool}", contract | {"effective_from": _days_ago(days_ago)}, "PUT")
    send(service, traffic.stored)
    service.settle()
    for name in ("wrong tool", "another wrong tool", "a third wrong tool"):
        post(service, "/feedback", {"trace_id": named[name], "task_success": False, "expected_tool": "get_forecast"})
    post(service, "/feedback", {"trace_id": named["recovered"], "task_success": True, "score": 0.75})
    (call,) = get(service, f"/traces/{named['corrected']}")["calls"]
    verdict = {"outcome": "failed", "layer": "tool", "fault_type": "business_logic", "note": "There is no such city."}
    post(service, "/corrections", {"trace_id": named["corrected"], "call_key": call["call_key"], **verdict})
    service.settle()


def review_triplets(service):
    approved, rejected, _pending = get(service, f"/reviews?{RANGE}")["items"]
    post(service, f"/reviews/{approved['triplet']['id']}", {"approved": True, "score": 5, "note": "A clear case."})
    post(service, f"/reviews/{rejected['triplet']['id']}", {"approved": False, "note": "Either tool would do."})


def handle_findings(service):
    def act(path, body=None):
        post(service, path, body)
        service.settle()

    found = {finding["subject"]: finding for finding in run_detectors(service, NOW)}
    assert {subject: finding["detector"] for subject, finding in found.items()} == {
        "pay_card": "failure_spike",
        "send_email": "failure_spike",
        "search_docs": "latency_regression",
        "get_order": "schema_drift",
        "get_stock": "schema_drift",
        "web_search": "preference_skew",
        "block-legacy": "dormant_rule",
        "year-end": "dormant_rule",
    }, sorted(found)
    tickets = {ticket["subject"]: ticket["id"] for ticket in get(service, "/tickets")["items"]}
    act(f"/findings/{found['search_docs']['id']}/acknowledge")
    act(f"/findings/{found['send_email']['id']}/resolve", {"note": "The mail relay was restarted."})
    act(f"/tickets/{tickets['get_order']}/accept")
    act("/routing-rules/year-end/keep", {"note": "It fires only in December."})
    # A relapse during a silence leaves deliveries that are held until the silence ends.
    act(f"/findings/{found['get_stock']['id']}/silence", {"until": FOR_EVER})
    act(f"/findings/{found['get_stock']['id']}/resolve")
    act(f"/findings/{found['get_stock']['id']}/reopen")
    # This finding comes last, so that its failed delivery is still waiting for the next try when the service stops.
    rule = {"owner": "support", "description": "Shorter hours on holidays.", "registered_at": _days_ago(20)}
    post(service, "/routing-rules/holiday-hours", rule, "PUT")
    assert "holiday-hours" in {finding["subject"] for finding in run_detectors(service, NOW)}


def questions(service, traffic):
    yield from ("/findings", "/tickets", "/workflow-runs", "/audit", "/routing-rules")
    yield from ("/policy", "/policy/changes", "/experiments")
    yield from ("/tools", "/tools/get_weather", "/tools/get_order")
    yield from (f"/traces/{trace.id}" for trace in traffic.named.values())
    yield from (f"/findings/{finding['id']}" for finding in get(service, "/findings")["items"])
    yield from (f"/tickets/{ticket['id']}" for ticket in get(service, "/tickets")["items"])
    yield from (f"/reviews?{RANGE}&state={state}" for state in ("pending", "approved", "rejected"))
    yield from (f"/exports/{kind}?{RANGE}" for kind in ("rewards", "triplets", "pairs"))
    yield from ("/exports/reviews", f"/heatmap?{RANGE}")


def pack(folder, target):
    def without_owner(member):
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        member.mtime = int(member.mtime)
        return None if member.name in NOT_KEPT else member

    with tarfile.open(target, "w:xz") as archive:
        for entry in sorted(folder.iterdir()):
            archive.add(entry, entry.name, filter=without_owner)


def _days_ago(days):
    return (NOW - timedelta(days=days)).isoformat()


if __name__ == "__main__":
    main()
