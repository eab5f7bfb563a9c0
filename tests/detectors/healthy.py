"""Healthy traffic with everything that tempts a detector.

It has daily cycles, retries, optional fields, favourites, rare errors, made-up tools, general tools and nightly
batches, in three services whose tools share names, and in a staging with load tests.
"""

import json
import math
from datetime import timedelta
from random import Random

from rca.contracts.shapes import shape_of
from rca.model.deployment import Deployment
from tests.detectors.timeline import DAY, HOUR, MINUTE, NOW, error

TOOLS, DAYS = 40, 14
START = NOW - DAYS * DAY
RULES = {"often": 0.2, "sometimes": 0.01}
SERVICES = [Deployment(name, "production") for name in ("shop", "billing", "support")]
STAGING = Deployment("shop", "staging")
ERRORS = {
    60: error("TimeoutError: no answer in <n> s", fault_type="timeout"),
    30: error("ValidationError: <v> is not a date", layer="llm", fault_type="parameter_error"),
    8: error("HTTPError: 429 Too Many Requests", layer="external", fault_type="unavailable"),
    2: error("ValueError: order <v> is closed"),
}
"""Each error by its weight. All tools have the same ones."""
TABLES = [[f"column_{table}_{column}" for column in range(2 + table % 4)] for table in range(40)]


def store_healthy_days(timeline, seed, busiest):
    """The tools get from 15 to `busiest` calls a day. Returns the number of calls."""
    random = Random(seed)
    total = sum(_tool(timeline, random, number, busiest) for number in range(TOOLS))
    total += _staging(timeline, random, busiest)
    for number, deployment in enumerate(SERVICES):
        total += _general_tools(timeline, random, deployment, busiest) + _made_up_tools(timeline, random, deployment)
        total += _batched_tool(timeline, random, deployment, busiest, job_user=("cron", "", None)[number])
    for _ in range(DAYS * 500):
        time, at = START + random.random() * DAYS * DAY, random.choice(SERVICES)
        fired = [rule for rule, chance in RULES.items() if random.random() < chance]
        timeline.decisions(1, time, time, RULES, fired, at.service, at.environment)
    return total


def _in(deployment):
    return {"dimensions": json.dumps(deployment.where, sort_keys=True)}


def _times(random, a_day):
    """Times that follow a daily cycle, each with the load at that hour, from -1 to 1."""
    for _ in range(round(2 * DAYS * a_day)):
        time = START + random.random() * DAYS * DAY
        load = math.cos(2 * math.pi * (time.hour + time.minute / 60 - 14) / 24)
        if random.random() <= (1 + 0.8 * load) / 2:
            yield time, load


def _user(random):
    return f"u{random.randrange(2000)}"


def _failure(random):
    return {"outcome": "failed"} | ERRORS[random.choices(list(ERRORS), list(ERRORS))[0]]


def _result(value):
    return {"result": json.dumps(value), "result_shape": shape_of(value)}


def _tool(timeline, random, number, busiest):
    tool, deployment = f"tool_{number // len(SERVICES)}", SERVICES[number % len(SERVICES)]
    failure_rate, median_ms = random.choice((0, 0.002, 0.01, 0.02, 0.05, 0.1)), math.exp(random.uniform(2, 8))
    spread, optional_share = random.uniform(0.2, 1.0), random.choice((0.001, 0.02, 0.1, 0.5, 0.95))
    # Some tools are rightly the favourite over a rival that is never taken.
    candidates = [tool, "spare"] if number % 4 == 0 and failure_rate < 0.1 else [tool]
    calls = 0
    for time, load in _times(random, 15 * (busiest / 15) ** (number / (TOOLS - 1))):
        fields = {"tool": tool, "user_id": _user(random), "candidates": candidates} | _in(deployment)
        if random.random() < failure_rate * (1 + 0.3 * load):
            tries, failure = random.choices((1, 2, 3, 8), (85, 10, 4, 1))[0], _failure(random)
            for attempt in range(tries):
                timeline.call(time + timedelta(seconds=5 * attempt), **failure, **fields)
            calls += tries
            continue
        result = {f"{deployment.service}_id": 1, "by_day": {f"{time:%Y-%m-%d}": random.choice((1, 1.5))}}
        result |= {"owner": None, "rows": []}
        if random.random() < optional_share:
            result |= {"note": "x", "owner": {"name": "y"}}
        if random.random() < 0.7:
            result["rows"] = [{"n": 1} | ({"tag": "z"} if random.random() < 0.1 else {})]
        duration = median_ms * (1 + 0.2 * load) * random.lognormvariate(0, spread)
        timeline.call(time, duration_ms=duration, **_result(result), **fields)
        calls += 1
    return calls


def _staging(timeline, random, busiest):
    """A few developers call slower and flakier copies of production's tools, and some days bring a load test."""
    calls = [(time, f"dev{random.randrange(4)}") for time, _ in _times(random, 60)]
    for day in random.sample(range(DAYS), 3):
        start = START + day * DAY + random.random() * 5 * HOUR
        calls += [(start + random.random() * 20 * MINUTE, "load-test") for _ in range(busiest)]
    for time, user in calls:
        ending = _failure(random) if random.random() < 0.12 else _result({"stub": True})
        duration = 900 * random.lognormvariate(0, 0.6)
        timeline.call(time, f"tool_{random.randrange(3)}", user_id=user, duration_ms=duration, **ending, **_in(STAGING))
    return len(calls)


def _general_tools(timeline, random, deployment, busiest):
    """The shape of a result follows the arguments, and one trace may page through the same table or site."""
    calls = 0
    for time, _ in _times(random, busiest / 20):
        source = random.choices(range(len(TABLES)), [1 / (rank + 1) for rank in range(len(TABLES))])[0]
        tool, row = random.choice(("run_sql", "http_get")), dict.fromkeys(TABLES[source], 1)
        fields = {"trace_id": timeline.trace_id(), "user_id": _user(random)} | _in(deployment)
        for page in range(random.choices((1, 2, 12), (80, 15, 5))[0]):
            name = f"source_{chr(97 + source % 26)}{chr(97 + source // 26)}"
            arguments, result = (
                ({"sql": f"SELECT * FROM {name} OFFSET {page}"}, {"rows": [row]})
                if tool == "run_sql"
                else ({"url": f"https://{name}.example/?page={page}"}, {"status": 200, "body": row})
            )
            fields |= {"call_key": f"c{page}", "arguments": json.dumps(arguments)}
            duration = 300 * random.lognormvariate(0, 0.8)
            timeline.call(time + timedelta(seconds=3 * page), tool, duration_ms=duration, **_result(result), **fields)
            calls += 1
    return calls


def _made_up_tools(timeline, random, deployment):
    unknown = error("<v> is not a valid tool", layer="llm", fault_type="semantic_mismatch", outcome="failed")
    times = [time for time, _ in _times(random, 4)]
    for time in times:
        timeline.call(time, f"imagined_{random.randrange(4)}", user_id=_user(random), **unknown, **_in(deployment))
    return len(times)


def _batched_tool(timeline, random, deployment, busiest, job_user):
    """People get quick answers by day, and a batch gets slow ones each night, under `job_user` or else as the users.

    Nothing tells the very first night of a batch that runs as the users from an incident, so it has had one before.
    """
    calls = [(time, _user(random), 200) for time, _ in _times(random, busiest / 5)]
    hour = random.uniform(13, 16) * HOUR
    for night in range(-(job_user is None), DAYS):
        start, length = START + night * DAY + hour + random.uniform(-20, 20) * MINUTE, random.uniform(20, 60) * MINUTE
        ms = 4000 * random.uniform(0.85, 1.15)
        for _ in range(round(max(busiest / 10, 60) * random.uniform(0.7, 1.3))):
            calls.append((start + random.random() * length, _user(random) if job_user is None else job_user, ms))
    for time, user, ms in calls:
        timeline.call(time, "report", user_id=user, duration_ms=ms * random.lognormvariate(0, 0.4), **_in(deployment))
    return len(calls)
