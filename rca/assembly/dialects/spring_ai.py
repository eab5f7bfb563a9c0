"""Spring AI's observations. Its model spans follow the GenAI conventions, and its tool spans have their own names."""

from rca.assembly.content.offers import read_definition, read_offer
from rca.assembly.content.payloads import set_arguments, set_result
from rca.assembly.content.values import as_name
from rca.assembly.records import Exchange, Execution, Role
from rca.model.spans import Span

MARKERS: tuple[str, ...] = ("spring.ai.",)

_ROLES: dict[str, Role] = {"tool_call": "tool", "chat_client": "agent", "advisor": "other"}
_DEFINITION = "spring.ai.tool.definition."


def role(span: Span) -> Role | None:
    if _DEFINITION + "name" in span.attributes:
        return "tool"
    return _ROLES.get(as_name(span.attributes.get("spring.ai.kind")))


def read_model(span: Span, parent: Span | None, exchange: Exchange) -> None:
    # Tools that are given as callbacks are missing from this list.
    names = span.attributes.get("spring.ai.model.request.tool.names")
    if "gen_ai.tool.definitions" not in span.attributes:
        exchange.offer = exchange.offer or read_offer(names, span, complete=False)


def read_tool(span: Span, execution: Execution) -> None:
    attributes = span.attributes
    execution.tool = execution.tool or as_name(attributes.get(_DEFINITION + "name"))
    execution.call_id = execution.call_id or as_name(attributes.get("spring.ai.tool.call.id"))
    set_arguments(execution, span, attributes.get("spring.ai.tool.call.arguments"))
    set_result(execution, span, attributes.get("spring.ai.tool.call.result"))
    if execution.definition is None:
        description, schema = attributes.get(_DEFINITION + "description"), attributes.get(_DEFINITION + "schema")
        execution.definition = read_definition(execution.tool, description, schema)
