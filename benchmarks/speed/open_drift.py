"""What one pass of the drift detector costs while a tool with 400 kB results has an open ticket. Linux only."""

import json
import tempfile
import time
from pathlib import Path

from tests.remediation.traffic import SCHEMA, calls
from tests.running import running_service

PASSES = 3
RESULT = {"temp": 3, "rows": [{"id": number, "text": f"row {number} " + "of words " * 9} for number in range(3600)]}


def written(pid: int) -> int:
    return int(dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())["wchar"])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_service(Path(folder) / "data") as service:
        service.http.put("/api/v1/tools/weather", json={"output_schema": SCHEMA}).raise_for_status()
        for _ in range(10):
            service.send(calls("weather", 10, RESULT))
        print(f"Each result has {len(json.dumps(RESULT)) / 1000:.0f} kB")
        for number in range(PASSES):
            service.send(calls("weather", 1, RESULT | {"temp": number}, start=time.time()))
            service.settle()
            before, began = written(service.process.pid), time.perf_counter()
            service.http.post("/api/v1/detectors/run", json={}, timeout=300).raise_for_status()
            seconds, megabytes = time.perf_counter() - began, (written(service.process.pid) - before) / 1e6
            print(f"Pass {number + 1}: {seconds:.2f} s, {megabytes:.1f} MB written")
        (ticket,) = service.http.get("/api/v1/tickets").json()["items"]
        page = service.http.get(f"/tickets/{ticket['id']}", timeout=300)
        print(f"The ticket's page has {len(page.content) / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
