"""Maps the frameworks' names for the user, the session, the dimensions and token counts to ours."""

import re
from functools import lru_cache
from typing import Any

from rca.assembly.content.values import as_object, as_text, unquoted
from rca.model.taxonomy import CUSTOM_DIMENSION_PREFIX, DIMENSIONS, USER

SESSION = "session.id"
CONVERSATION = "gen_ai.conversation.id"
"""Stands in for the session. Frameworks make one up for each run, so a session id anywhere outranks it."""
MODEL = "gen_ai.request.model"
METADATA = ("metadata", "langfuse.trace.metadata")
"""Attributes that hold the application's own keys as a JSON object."""

INPUT_TOKENS = (
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.prompt_tokens",
    "llm.token_count.prompt",
    "ai.usage.inputTokens",
    "ai.usage.promptTokens",
    "gen_ai.aggregated_usage.input_tokens",
    "input_tokens",
)
OUTPUT_TOKENS = (
    "gen_ai.usage.output_tokens",
    "gen_ai.usage.completion_tokens",
    "llm.token_count.completion",
    "ai.usage.outputTokens",
    "ai.usage.completionTokens",
    "gen_ai.aggregated_usage.output_tokens",
    "output_tokens",
)
USAGE = "langfuse.observation.usage_details"
COST = (
    "gen_ai.usage.cost",
    "gen_ai.cost.total_cost",
    "llm.cost.total",
    "operation.cost",
    "cost_usd",
    "langfuse.observation.cost_details",
)

_ALIASES = {
    **dict.fromkeys(("enduser.id", "enduser.pseudo.id", "langfuse.user.id", "gen_ai.user.id"), USER),
    **dict.fromkeys(("gen_ai.request.user", "llm.user", "user_id"), USER),
    **dict.fromkeys(("langfuse.session.id", "gen_ai.session.id", "session_id"), SESSION),
    **dict.fromkeys(("gcp.vertex.agent.session_id", "spring.ai.chat.client.conversation.id"), CONVERSATION),
    **dict.fromkeys(("llm.model_name", "ai.model.id", "langfuse.observation.model.name"), MODEL),
    **dict.fromkeys(("agent.name", "agent_name", "ai.telemetry.functionId"), "gen_ai.agent.name"),
    **dict.fromkeys(("deployment.environment", "langfuse.environment"), "deployment.environment.name"),
    "langfuse.release": "service.version",
    **dict.fromkeys(("llm.prompt_template.version", "langfuse.observation.prompt.version"), "rca.prompt.version"),
}
_APPLICATION_KEY = re.compile(
    r"(?:traceloop\.association\.properties|ai\.telemetry\.metadata|ai\.settings\.context|langsmith\.metadata"
    r"|langfuse\.(?:trace|observation)\.metadata|metadata)\.(.+)"
)
_APPLICATION_NAMES = {
    **dict.fromkeys(("userid", "user", "enduserid", "langfuseuserid"), USER),
    **dict.fromkeys(("sessionid", "langfusesessionid"), SESSION),
    **dict.fromkeys(("conversationid", "threadid"), CONVERSATION),
    "usersegment": "user.segment",
    "lcagentname": "gen_ai.agent.name",
}
_OURS = frozenset({USER, SESSION, CONVERSATION, *DIMENSIONS})


@lru_cache(maxsize=16384)
def our_name(attribute: str, extra: tuple[str, ...]) -> str | None:
    if attribute in _OURS or attribute in extra or attribute.startswith(CUSTOM_DIMENSION_PREFIX):
        return attribute
    if match := _APPLICATION_KEY.match(attribute):
        key = match[1]
        if key in _OURS or key in extra or key.startswith(CUSTOM_DIMENSION_PREFIX):
            return key
        return _APPLICATION_NAMES.get(re.sub(r"[\W_]", "", key).lower())
    return _ALIASES.get(attribute)


def as_dimension(value: Any) -> str:
    return unquoted(value) if type(value) is str else as_text(value) or ""


def read_metadata(value: Any, extra: tuple[str, ...]) -> dict[str, str]:
    return {
        name: text
        for key, item in as_object(value).items()
        if (name := our_name(f"metadata.{key}", extra)) and type(item) is not dict and (text := as_dimension(item))
    }
