import asyncio
import inspect
import json
import threading
from datetime import date
from enum import Enum
from typing import Annotated

import httpx
import mcp.types
import pytest
import rca_sdk
from opentelemetry.trace import StatusCode
from pydantic import BaseModel, Field
from rca_sdk import Check, Refusal, SetupError, Tool, Toolbox, tool, tracing

from rca.model.spans import CUT

BAD_GATEWAY = "<!DOCTYPE html><html><head><title>502 Bad Gateway</title></head><body><h1>nginx</h1></body></html>"


class Unit(Enum):
    CELSIUS = "c"
    KELVIN = "k"


class Weather(BaseModel):
    day: date
    degrees: float


def weather(city: str, day: date, unit: Unit = Unit.CELSIUS, hours: Annotated[int, Field(le=24)] = 1) -> Weather:
    """The forecast.

    Args:
        city: Its English
            name.
    """
    assert isinstance(day, date)
    return Weather(day=day, degrees=280 if unit is Unit.KELVIN else 7)


def returning(value, **options):
    return tool(lambda: value, name="t", **options)


def raising(exception, **options):
    def fail():
        raise exception

    return tool(fail, **options)


def test_a_good_call_converts_arguments_and_records_a_standard_span(spans):
    arguments = '{"city": "Bern", "day": "2027-01-02", "unit": "k"}'
    with rca_sdk.context(user=7, segment="vip"), rca_sdk.context(intent="travel", dimensions={"plan": "pro"}) as task:
        result = tool(weather, version="2").call(arguments, "c1")
    assert result.ok
    assert result.value == Weather(day=date(2027, 1, 2), degrees=280)
    span = spans()[0]
    assert (span.name, f"{span.context.trace_id:032x}") == ("execute_tool weather", task.trace_id)
    assert dict(span.attributes) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "weather",
        "gen_ai.tool.type": "function",
        "gen_ai.tool.description": "The forecast.",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": '{"day":"2027-01-02","degrees":280.0}',
        "rca.tool.version": "2",
        "user.id": "7",
        "user.segment": "vip",
        "rca.intent": "travel",
        "rca.dim.plan": "pro",
    }
    assert not tracing.task_attributes.get()


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ('{"city": "Bern"', ""),
        ("[1]", ""),
        ('{"city": NaN}', ""),
        ('{"city": "\ud800"}', ""),
        ("[" * 100_000, ""),
        (["Bern"], ""),
        ({"city": object()}, ""),
        ("", "/city"),
        ({"city": 5, "day": "2027-01-02"}, "/city"),
        ({"city": "Bern", "day": "soon"}, "/day"),
        ({"city": "Bern", "day": "2027-01-02", "hours": 25}, "/hours"),
        ({"city": "Bern", "day": "2027-01-02", "hours": "3"}, "/hours"),
        ({"city": "Bern", "day": "2027-01-02", "a/b": 1}, "/a~1b"),
    ],
    ids=range(13),
)
def test_bad_arguments_are_refused_before_the_tool_runs(spans, arguments, field):
    result = tool(weather).call(arguments)
    assert (result.error.type, result.error.field) == ("rca.invalid_arguments", field)
    assert json.loads(result.content)["error"]["type"] == "invalid_arguments"
    assert spans()[0].status.status_code is StatusCode.ERROR
    assert spans()[0].attributes.get("rca.error.field", "") == field


def test_direct_calls_and_plain_functions():
    forecast = tool(weather)
    assert forecast("Bern", day=date(2027, 1, 2)).degrees == 7
    assert forecast(5, date(2027, 1, 2))["error"]["field"] == "/city"
    assert inspect.signature(forecast.as_function()) == inspect.signature(weather)

    @tool
    async def double(number: int) -> int:
        return number * 2

    assert inspect.iscoroutinefunction(double.as_function())
    assert asyncio.run(double.as_function()(4)) == 8
    assert asyncio.run(forecast.acall({"city": "Bern", "day": "2027-01-02"})).ok


def test_awkward_parameters():
    def find(schema: str, _id: int, limit: int = Field(3, ge=1), **rest):
        return [schema, _id, limit, rest]

    assert tool(find)(schema="s", _id=1, more=2) == ["s", 1, 3, {"more": 2}]
    assert tool(find)(schema="s", _id=1, limit=0)["error"]["field"] == "/limit"


def test_a_given_schema_outranks_the_hints():
    echo = tool(lambda text: text, name="echo", input_schema={"properties": {"text": {"maxLength": 2}}})
    assert echo("hi") == "hi"
    assert "longer than 2" in echo("x" * 10_000)["error"]["message"]


OBJECT = {"output_schema": {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}}


@pytest.mark.parametrize(
    ("value", "options", "error"),
    [
        ({"n": 1}, OBJECT, None),
        ('{"n": 1}', OBJECT, None),
        ({"n": "1"}, OBJECT, "rca.invalid_output"),
        (None, OBJECT, "rca.invalid_output"),
        (object(), {}, "rca.invalid_output"),
        ("<html><title>Sign in</title>", OBJECT, "rca.upstream_body"),
        ("<html><title>500 great recipes</title>", {}, None),
        (BAD_GATEWAY, {}, "rca.upstream_status"),
        (httpx.Response(503, text=BAD_GATEWAY), {}, "rca.upstream_status"),
        (httpx.Response(200, json={"n": 1}), OBJECT, None),
        ({"error": "no such city"}, OBJECT, "rca.error_result"),
        ('{"error": "no such city"}', {}, "rca.error_result"),
        ('{"error": "no such city"}', {"output_schema": {"type": "string"}}, "rca.error_result"),
        ('{"n": 1}', {"output_schema": {"type": "string"}}, None),
        ({"success": False}, {}, "rca.error_result"),
        ({"status": "error"}, {"detect_errors": False}, None),
        ({"error": None, "errors": []}, {}, None),
        ({"error": 0.02}, {}, None),
        ([], {}, None),
        ("\ud800", {}, None),
        ({"n": -1}, {"checks": [Check("positive", {"properties": {"n": {"minimum": 0}}}, "fail")]}, "rca.check_failed"),
        (
            {"n": -1},
            {"checks": [Check("broken", severity="fail", test=lambda result: result["m"])]},
            "rca.check_failed",
        ),
        ({"n": 1}, {"checks": [Check("positive", severity="fail", test=lambda result: result["n"] > 0)]}, None),
    ],
    ids=range(23),
)
def test_results_are_checked(spans, value, options, error):
    checked = returning(value, **options)
    result = checked.call()
    assert spans()[0].attributes.get("error.type") == error
    assert result.ok == (error is None) == (checked.last_success is not None)
    assert result.ok or "<" not in result.content.replace("<class", "")


def test_the_span_keeps_what_broke_the_schema_and_warnings_do_not_fail(spans):
    returning({"n": "1"}, **OBJECT).call()
    assert spans()[0].attributes["gen_ai.tool.call.result"] == '{"n":"1"}'
    assert spans()[0].attributes["rca.error.field"] == "/n"
    result = returning([], checks=[Check("some", {"minItems": 1})]).call()
    assert result.ok
    assert result.warnings == tuple(spans()[1].attributes["rca.check.warnings"]) == ("some",)


def test_exceptions_become_short_structured_errors(spans):
    request = httpx.Request("GET", "https://me:pw@api.example/v1?key=secret")
    with pytest.raises(httpx.HTTPStatusError) as raised:
        httpx.Response(503, request=request).raise_for_status()
    error = raising(raised.value)()["error"]
    assert (error["type"], error["retryable"]) == ("HTTPStatusError", True)
    assert "https://api.example/v1'" in error["message"]
    assert spans()[0].attributes["http.response.status_code"] == 503
    assert spans()[0].events[0].name == "exception"

    assert raising(ValueError(f"got {BAD_GATEWAY}"))()["error"]["message"] == "got an HTML page: 502 Bad Gateway"
    nested = 'Traceback (most recent call last):\n  File "x.py"\nKeyError: 1\n'
    assert raising(RuntimeError(nested))()["error"]["message"] == "KeyError: 1"
    assert raising(Refusal("Sold out."))() == {"error": {"type": "refused", "message": "Sold out.", "retryable": False}}


def test_private_content_stays_off_the_span(spans):
    def pay(card: str):
        raise ValueError(f"bad card {card}")

    tool(pay, record_content=False)("4111")
    assert "4111" not in json.dumps([dict(spans()[0].attributes), spans()[0].status.description])
    assert not spans()[0].events


def test_a_long_result_is_cut_on_the_span_only(spans):
    assert len(returning("x" * 100_000).call().content) == 100_000
    assert spans()[0].attributes["gen_ai.tool.call.result"] == "x" * tracing.RECORDED_CHARACTERS + CUT


def test_hung_sync_tools_miss_their_deadline_and_hold_up_no_others(spans):
    release = threading.Event()
    hung = tool(lambda: release.wait(), name="hung", timeout_ms=1)
    assert {hung.call().error.type for _ in range(40)} == {"rca.deadline_exceeded"}

    @tool(timeout_ms=60_000)
    def quick():
        with tracing.tracer().start_as_current_span("GET"):
            return 1

    assert quick() == 1
    release.set()
    assert spans()[-2].parent.span_id == spans()[-1].context.span_id


def test_a_tools_own_timeout_is_not_the_deadline():
    async def impatient():
        raise TimeoutError("upstream")

    assert raising(TimeoutError("upstream"), timeout_ms=60_000).call().error.type == "TimeoutError"
    assert asyncio.run(tool(impatient, timeout_ms=60_000).acall()).error.type == "TimeoutError"


def test_async_deadline_and_cancellation(spans):
    async def wait():
        await asyncio.Event().wait()

    async def cancel():
        running = asyncio.create_task(tool(wait).acall())
        await asyncio.sleep(0)
        running.cancel()
        await running

    assert asyncio.run(tool(wait, timeout_ms=1).acall()).error.type == "rca.deadline_exceeded"
    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    assert spans()[1].attributes["error.type"] == "asyncio.exceptions.CancelledError"


def test_an_unknown_tool_is_a_failed_call(spans):
    result = Toolbox([tool(weather)]).call("wether", "{}", "c1")
    assert "Did you mean weather?" in result.content
    assert spans()[0].attributes["error.type"] == "rca.unknown_tool"


def test_definitions():
    forecast = tool(weather)
    schema = forecast.definition("anthropic")["input_schema"]
    assert schema["properties"]["city"] == {"type": "string", "description": "Its English name."}
    assert schema["required"] == ["city", "day"]
    assert forecast.definition() == {
        "type": "function",
        "function": {"name": "weather", "description": "The forecast.", "parameters": schema},
    }
    listed = mcp.types.Tool.model_validate(forecast.definition("mcp"))
    assert listed.input_schema == schema
    assert listed.output_schema["required"] == ["day", "degrees"]


def unhintable(lock: threading.Event):
    pass


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: tool(unhintable), "pass input_schema"),
        (lambda: tool(lambda *parts: 1), "names every argument"),
        (lambda: tool(lambda self: 1), "from an instance"),
        (lambda: tool(lambda: (yield)), "generator"),
        (lambda: tool("name"), "by keyword"),
        (lambda: tool(weather, timeout_ms=0), "above 0"),
        (lambda: tool(weather, output_schema={"type": "thing"}), "output schema of weather"),
        (lambda: tool(weather, output_schema={"$ref": "#/$defs/absent"}), "output schema of weather"),
        (lambda: Tool("t", examples="one"), "list of queries"),
        (lambda: Check("c"), "schema or a test"),
        (lambda: Toolbox([Tool("t"), Tool("t")]), "Two tools"),
    ],
)
def test_mistakes_in_a_definition_are_named(make, message):
    with pytest.raises(SetupError, match=message):
        make()
