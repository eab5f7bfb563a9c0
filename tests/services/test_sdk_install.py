"""The SDK on its own, as an agent's environment has it. Needs a package index."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.running import free_port

SDK = Path(__file__).parents[2] / "collectors/sdk"
SERVICE_ONLY = {"toolrca", "chdb", "clickhouse-connect", "fastapi", "pandas", "pyarrow", "scipy", "sqlalchemy"}
WITHOUT_ROUTER = """
import rca_sdk

@rca_sdk.tool
def double(number: int) -> int:
    return number * 2

print(double(2), double("two")["error"]["type"])
try:
    rca_sdk.Router
except rca_sdk.SetupError as error:
    print(error)
"""


def test_the_sdk_installs_and_runs_without_the_service(tmp_path):
    nobody_listens = f"http://127.0.0.1:{free_port()}"
    env = {**os.environ, "RCA_URL": nobody_listens, "RCA_SDK_CACHE": str(tmp_path / "cache"), "PYTHONPATH": ""}

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900)
        assert done.returncode == 0, done.stderr
        return done.stdout

    source = shutil.copytree(SDK, tmp_path / "source")
    run(sys.executable, "-m", "venv", "venv")
    python = tmp_path / "venv/bin/python"
    run(python, "-m", "pip", "install", "--no-compile", source)
    printed = run(python, "-c", WITHOUT_ROUTER)
    assert "4 invalid_arguments" in printed
    assert "toolrca-sdk[router]" in printed

    run(python, "-m", "pip", "install", "--no-compile", f"{source}[router]")
    installed = {package["name"].lower() for package in json.loads(run(python, "-m", "pip", "list", "--format=json"))}
    assert "toolrca-sdk" in installed
    assert not installed & SERVICE_ONLY
    assert 'Answer: {"city":"Bern","celsius":10.5,"rain":true}' in run(python, SDK / "examples/agent.py")
