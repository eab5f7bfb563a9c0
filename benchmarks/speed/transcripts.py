"""`rca analyze` on generated Claude Code transcripts: time, processor time and the peak memory of all its processes.

Usage: python -m benchmarks.speed.transcripts [MEGABYTES] [MEGABYTES_A_FILE]
"""

import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

from benchmarks.speed.load import Meter
from benchmarks.workload import prose


class Transcripts:
    """A call takes about 9 kB. As in real transcripts, its result is written twice and every line has an envelope."""

    def __init__(self):
        self.random, self.calls = random.Random(0), 0
        self.clock = datetime.now(UTC) - timedelta(days=20)
        self.lines = [f"    {prose(self.random, 1)} = {prose(self.random, 5)}()".strip() for _ in range(50_000)]
        # Code often names a credential without holding one, and masking must look at each such place.
        self.lines += ['token = os.environ["API_TOKEN"]', "def login(user, password):"] * 50

    def identifier(self):
        return uuid.UUID(int=self.random.getrandbits(128))

    def line(self, session, role, message, **more):
        self.clock += timedelta(seconds=1)
        envelope = {"isSidechain": False, "cwd": "/home/dev/shop", "sessionId": session, "version": "2.0.14"}
        stamp = {"uuid": str(self.identifier()), "timestamp": self.clock.isoformat()}
        return json.dumps({**envelope, "type": role, "message": {"role": role, **message}, **stamp, **more}) + "\n"

    def reply(self, session, *blocks):
        usage = {"input_tokens": 4, "cache_read_input_tokens": self.random.randrange(90_000), "output_tokens": 80}
        about = {"id": f"msg_{self.identifier().hex}", "model": "claude-sonnet-4-5", "usage": usage}
        return "".join(self.line(session, "assistant", {**about, "content": [block]}) for block in blocks)

    def call(self, session):
        choose, call_id = self.random, f"toolu_{self.identifier().hex}"
        path = f"/home/dev/shop/src/module_{choose.randrange(500)}.py"
        code = "\n".join(choose.choices(self.lines, k=int(choose.expovariate(1 / 80)) + 1))
        tool, arguments, result = choose.choice(
            [
                ("Read", {"file_path": path}, code),
                ("Bash", {"command": f"git diff {path}"}, code),
                ("Grep", {"pattern": "def ", "path": path}, code),
                ("Edit", {"file_path": path, "old_string": code[:80], "new_string": code}, f"{path} has been updated."),
            ]
        )
        if failed := choose.random() < 0.05:
            result = f"Exit code 1\nFileNotFoundError: [Errno 2] No such file or directory: '{path}'"
        self.calls += 1
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result, "is_error": failed}
        asking = self.reply(session, {"type": "text", "text": prose(choose, 20)}, use)
        return asking + self.line(session, "user", {"content": [answer]}, toolUseResult={"stdout": result})

    def write(self, path, size):
        session = str(self.identifier())
        with path.open("w") as file:
            while file.tell() < size:
                file.write(self.line(session, "user", {"content": prose(self.random, 30)}))
                file.writelines(self.call(session) for _ in range(self.random.randint(1, 30)))
                file.write(self.reply(session, {"type": "text", "text": prose(self.random, 60)}))


def main(megabytes=1000, megabytes_a_file=5):
    transcripts, files = Transcripts(), max(int(megabytes) // int(megabytes_a_file), 1)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(files):
            transcripts.write(Path(folder) / f"{number}.jsonl", int(megabytes_a_file) * 10**6)
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "rca", "analyze", "--json", folder], stdout=subprocess.PIPE)
        with Meter(SimpleNamespace(process=process), 0.25) as meter:
            reply = json.loads(process.stdout.read())
        process.wait()
        seconds, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert reply["calls"] == transcripts.calls, reply["calls"]
    print(
        f"{files} files of {megabytes_a_file} MB, {reply['calls']:,} calls: {seconds:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of processor time ({meter.main_seconds:.1f} in the main process), "
        f"peak {max(meter.megabytes):,} MB"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
