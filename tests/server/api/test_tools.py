import json
import time

from typer.testing import CliRunner

from rca.cli import tools
from rca.model.spans import Span
from tests.running import running_service, wait_for

TOOL = "crm/score"
OUTPUT = {"type": "object", "required": ["score"]}


def execution(number, result, start_ns):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": TOOL,
        "gen_ai.tool.call.result": json.dumps(result),
    }
    return Span(
        f"{number:032x}", f"{number:016x}", "", "execute_tool", 1, start_ns, start_ns + 10**6, attributes=attributes
    )


def verdict(service, number):
    service.settle()
    (call,) = service.http.get(f"/api/v1/traces/{number:032x}").json()["calls"]
    return call["fault_type"], call["schema_score"]


def test_contracts_and_rules_judge_stored_calls_again(tmp_path):
    folder = tmp_path / "rules"
    folder.mkdir()
    with running_service(tmp_path / "data", env={"RCA_RULES": str(folder)}) as service:
        path = f"/api/v1/tools/{TOOL}"
        service.send([execution(1, {"points": 3}, time.time_ns() - 60 * 10**9)])
        assert verdict(service, 1) == (None, None)
        assert service.http.get(path).status_code == 404

        assert service.http.put(path, json={"output_schema": OUTPUT}).json()["version"] == 1
        assert verdict(service, 1) == ("schema_mismatch", 0.7)

        file = tmp_path / "tools.json"
        file.write_text(json.dumps({"tools": [{"name": TOOL, "inputSchema": {}, "outputSchema": {"type": "object"}}]}))
        registered = CliRunner().invoke(tools.app, ["register", str(file), "--url", service.url])
        assert registered.output == f"{TOOL}: version 2, registered\n"
        service.send([execution(2, {"points": 3}, time.time_ns())])
        assert [verdict(service, 1), verdict(service, 2)] == [("schema_mismatch", 0.7), (None, 1.0)]

        shown = service.http.get(path).json()
        assert (shown["output_schema"], len(shown["versions"])) == ({"type": "object"}, 2)
        assert "version 2" in CliRunner().invoke(tools.app, ["list", "--url", service.url]).output

        refused = service.http.put(path, json={"output_schema": {"type": "thing"}})
        assert (refused.status_code, "output_schema" in refused.text) == (400, True)

        (folder / "mine.yaml").write_text("rules:\n- {name: mine, when: ended, layer: tool, fault_type: timeout}")
        wait_for(lambda: verdict(service, 2)[0] == "timeout", "the new rule to be applied")
        assert service.http.get("/api/v1/rules").json()["items"][0]["name"] == "mine"
