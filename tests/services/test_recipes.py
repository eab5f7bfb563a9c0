"""Each set-up, as it is written, in an environment of its own. Needs a package index, and npm."""

import json
import os
import shlex
import subprocess
import sys

import pytest

from rca.server.web.recipes import RECIPES
from tests.running import running_service
from tests.services.recipe_agents import AGENTS, ARGUMENTS, QUESTION, running_model

INGEST, ADMIN = "an-ingest-token-for-tests", "an-admin-token-for-tests"
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    env = {"RCA_INGEST_TOKENS": INGEST, "RCA_ADMIN_TOKENS": ADMIN}
    with running_service(tmp_path_factory.mktemp("recipes") / "data", env=env, grpc=True, token=ADMIN) as running:
        yield running


@pytest.fixture(scope="module")
def agent_env(service):
    with running_model() as model:
        yield {
            "PATH": os.environ["PATH"],
            "OPENAI_BASE_URL": model,
            "OPENAI_API_KEY": "unused",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "OTEL_EXPORTER_OTLP_ENDPOINT": service.url,
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{INGEST}",
        }


def run(folder, *command, env=None):
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    return done


def python_with(folder, *packages):
    run(folder, *UV, "venv", "--python", sys.executable, "venv")
    run(folder, *UV, "pip", "install", "--python", "venv/bin/python", *packages)
    return folder / "venv/bin/python"


def only_call(service, name):
    service.settle()
    (call,) = service.http.get("/api/v1/calls", params={"where": f"service.name={name}"}).json()["items"]
    return service.http.get(f"/api/v1/traces/{call['trace_id']}").json()["calls"][0]


def assert_first_verdict(call):
    assert (call["tool"], call["layer"], call["fault_type"]) == ("get_weather", "external", "unavailable")
    assert (json.loads(call["arguments"]), call["query"]) == (ARGUMENTS, QUESTION)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.framework)
def test_a_recipe_gives_a_first_verdict(recipe, service, agent_env, tmp_path):
    source, model_packages = AGENTS[recipe.framework]
    installer, verb, *packages = shlex.split(recipe.install)
    (tmp_path / recipe.file).write_text(recipe.code)
    agent = (tmp_path / recipe.file).with_stem("agent")
    agent.write_text(source.replace("USAGE", recipe.usage))
    if installer == "npm":
        (tmp_path / "package.json").write_text("{}")
        run(tmp_path, installer, verb, *packages, *model_packages)
    program = "node" if installer == "npm" else python_with(tmp_path, *packages, *model_packages)
    run(tmp_path, program, agent, env=agent_env | {"OTEL_SERVICE_NAME": tmp_path.name})
    assert_first_verdict(only_call(service, tmp_path.name))


def test_opentelemetry_instrument_exports_all_three_signals_without_an_error(service, agent_env, tmp_path):
    """This instrumentation records tokens as metrics, and messages only in log records."""
    packages = ["opentelemetry-instrumentation-openai-v2==2.4b0", "opentelemetry-util-genai==0.4b0", "httpx", "openai"]
    python = python_with(tmp_path, "opentelemetry-distro", "opentelemetry-exporter-otlp", *packages)
    usage = "from opentelemetry import trace\nwith trace.get_tracer('a').start_as_current_span('answer'): run_agent()"
    (tmp_path / "agent.py").write_text(AGENTS["OpenAI client"][0].replace("USAGE", usage))

    def call_of(name, settings):
        env = agent_env | settings | {"OTEL_SERVICE_NAME": name}
        assert run(tmp_path, python.with_name("opentelemetry-instrument"), python, "agent.py", env=env).stderr == ""
        return only_call(service, name)

    grpc = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{service.grpc_port}"}
    content = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
    without_content = call_of("defaults", grpc)
    assert (without_content["tool"], without_content["outcome"]) == ("get_weather", "unknown")
    assert_first_verdict(call_of("grpc", grpc | content))
    assert_first_verdict(call_of("http", content | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}))
