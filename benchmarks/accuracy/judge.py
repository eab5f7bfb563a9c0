"""The judge on BFCL's known right and wrong choices: python -m benchmarks.accuracy.judge DATA URL MODEL [TASKS]

It needs a model behind an OpenAI-compatible endpoint, so `make eval` leaves it out. RCA_JUDGE_API_KEY holds any key.
"""

import json
import os
import random
import sys
from collections import Counter
from pathlib import Path

from rca.chat import Budget, ChatModel, Endpoint
from rca.model.calls import Message
from rca.suspicions.questions import tools_named, which_tool


def measure(data: Path, endpoint: Endpoint, count: int) -> None:
    """The judge is not told which tool was called, so one reply judges both the right choice and a wrong one."""
    tasks, answers = (
        [json.loads(line) for line in (data / f"bfcl_live_multiple{name}.jsonl").read_text().splitlines()]
        for name in ("", "_answers")
    )
    chance, tally = random.Random(0), Counter[str]()
    model = ChatModel(endpoint, None, Budget(4 * count))
    for task, answer in chance.sample(list(zip(tasks, answers, strict=True)), count):
        tools = {tool["name"]: tool["description"] for tool in task["function"]}
        right = next(iter(answer["ground_truth"][0]))
        wrong = chance.choice(sorted(tools.keys() - {right}))
        reply = model.ask(which_tool([Message(one["role"], one["content"], "") for one in task["question"][0]], tools))
        try:
            named = tools_named(reply, tools)
        except ValueError:
            tally["unreadable replies"] += 1
            continue
        tally["wrong choices suspected"] += wrong not in named
        tally["wrong choices suspected, with the right tool named"] += named[:1] == [right] and wrong not in named
        tally["right choices suspected"] += right not in named
    print(f"{endpoint.model} on {count} tasks")
    for name, total in tally.items():
        print(f"  {name}: {total} ({total / count:.0%})")


if __name__ == "__main__":
    folder, url, name, *how_many = sys.argv[1:]
    measure(Path(folder), Endpoint(url, name, os.environ.get("RCA_JUDGE_API_KEY")), int(*how_many or [200]))
