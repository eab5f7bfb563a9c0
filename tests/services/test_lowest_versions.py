"""The main job, with each direct dependency at the lowest version that we declare. Needs a package index."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.running import running_service
from tests.services.delivery_servers import SERVICES

ROOT = Path(__file__).parents[2]
SDK = ROOT / "collectors/sdk"
CAPTURE = ROOT / "tests/data/captures/vercel_ai_v6"
IMPORT_EVERYTHING = """
import importlib, pkgutil, rca, fastembed.common.model_description, psycopg
for module in pkgutil.walk_packages(rca.__path__, "rca."):
    if not module.name.endswith((".env", ".finetuning")):
        importlib.import_module(module.name)
"""


def run(*command, **variables):
    env = os.environ | {"PYTHONPATH": f"{ROOT}:{SDK}"} | variables
    done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def lowest_python(project, *extras):
    """The environment is kept between runs, so only a changed minimum is installed again."""
    declared = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    wanted = [*declared["dependencies"], *(one for extra in extras for one in declared["optional-dependencies"][extra])]
    folder, uv = SERVICES / f"lowest-{declared['name']}", [sys.executable, "-m", "uv", "--quiet"]
    run(*uv, "venv", "--allow-existing", "--python", sys.executable, folder)
    (folder / "wanted.txt").write_text("\n".join(wanted))
    pins = run(*uv[:3], "pip", "compile", "--resolution", "lowest-direct", "--no-annotate", folder / "wanted.txt")
    (folder / "pins.txt").write_text(pins)
    run(*uv, "pip", "sync", "--python", folder, folder / "pins.txt")

    def plain(version):
        return re.sub(r"(\.0)+$", "", version)

    pinned = {name: plain(version) for name, version in re.findall(r"^([\w-]+)==(\S+)", pins, re.MULTILINE)}
    lowest = {name: plain(version) for name, version in re.findall(r"([\w-]+)(?:\[\w+])?>=([\d.]+)", " ".join(wanted))}
    assert {name: pinned[name] for name in lowest} == lowest, "A declared minimum cannot be installed"
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def python():
    return lowest_python(ROOT, "embeddings", "postgres")


@pytest.fixture(scope="module")
def service(python, tmp_path_factory):
    with running_service(tmp_path_factory.mktemp("lowest") / "data", grpc=True, python=python) as running:
        yield running


def test_every_module_can_be_imported(python):
    run(python, "-c", IMPORT_EVERYTHING)


def test_a_real_capture_gets_its_verdicts_and_pages(python, service):
    run(python, "-m", "rca", "import", CAPTURE / "traces.json.gz", RCA_URL=service.url)
    service.settle()
    for trace in json.loads((CAPTURE / "expected.json").read_text())["traces"]:
        calls = service.http.get(f"/api/v1/traces/{trace['trace_id']}").json()["calls"]
        assert [call["layer"] for call in calls] == [call["layer"] for call in trace["calls"]]
    assert service.http.post("/api/v1/detectors/run", json={}).json()["problems"] == []
    for path in ("/", f"/traces/{trace['trace_id']}", "/static/plotly.min.js", "/openapi.json", "/metrics"):
        assert service.http.get(path).status_code == 200, path


def test_the_example_agents_calls_reach_the_heatmap(python, service, tmp_path):
    agent = lowest_python(SDK, "router"), SDK / "examples/agent.py"
    printed = run(*agent, RCA_URL=service.url, RCA_SDK_CACHE=str(tmp_path))
    assert 'Answer: {"city":"Bern","celsius":10.5,"rain":true}' in printed
    service.settle()
    heatmap = json.loads(run(python, "-m", "rca", "heatmap", "--json", RCA_URL=service.url))
    assert heatmap["cells"]
    assert service.http.get("/api/v1/tools/get_weather").json()["versions"]
