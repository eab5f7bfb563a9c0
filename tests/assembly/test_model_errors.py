import pytest

from rca.assembly.assembler import assemble
from rca.ingest.files.claude_code import ClaudeCodeTranscript
from rca.ingest.files.codex import CodexTranscript
from tests.assembly.spans import asks, chat, http, raised, says, span, tool, user

LIMITED = "Error code: 429 - {'error': {'message': 'Rate limit reached for gpt-4o on tokens per min'}}"
AGENT = {"gen_ai.operation.name": "invoke_agent"}


def kind_of(*spans):
    error = assemble(spans).model_error
    return error and error.kind


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        (LIMITED, "rate_limit"),
        ("Error code: 429 - Request too large for gpt-4o on tokens per min (TPM)", "rate_limit"),
        ("ThrottlingException: Too many tokens, please wait before trying again.", "rate_limit"),
        ("429 RESOURCE_EXHAUSTED", "rate_limit"),
        ("Error code: 529 - {'type': 'overloaded_error'}", "overloaded"),
        ("status_code: 503, model_name: gemini", "overloaded"),
        ("This model's maximum context length is 128000 tokens. You sent 130,429 tokens.", "context_limit"),
        ("prompt is too long: 200500 tokens > 200000 maximum", "context_limit"),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed", "context_limit"),
        ("Error code: 401 - Incorrect API key provided", "other"),
        ("CancelledError", None),
    ],
)
def test_the_kind_is_read_from_the_providers_words(message, kind):
    assert kind_of(chat(0, [user("hi")], error=message)) == kind


CONVENTIONS = {
    "genai": ("chat", {"gen_ai.operation.name": "chat", "error.type": "RateLimitError"}, None),
    "openinference": ("ChatCompletion", {"openinference.span.kind": "LLM"}, LIMITED),
    "openllmetry": ("openai.chat", {"llm.request.type": "chat", "gen_ai.prompt.0.role": "user"}, LIMITED),
    "vercel": ("ai.generateText.doGenerate", {"ai.operationId": "ai.generateText.doGenerate"}, LIMITED),
    "adk": ("call_llm", {"gcp.vertex.agent.llm_request": '{"contents": []}'}, LIMITED),
    "langfuse": (
        "ChatOpenAI",
        {
            "langfuse.observation.type": "generation",
            "langfuse.observation.level": "ERROR",
            "langfuse.observation.status_message": LIMITED,
        },
        None,
    ),
    "claude_code": (
        "claude_code.llm_request",
        {"span.type": "llm_request", "success": False, "status_code": 429},
        None,
    ),
}


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_each_convention_flags_a_failed_request(convention):
    name, attributes, error = CONVENTIONS[convention]
    failed = span(name, 0, 5, attributes, error=error)
    assert kind_of(failed) == "rate_limit"
    assert kind_of(failed, chat(10, [user("hi")], says("Hello"))) is None


def test_a_request_that_the_client_repeated_is_judged_by_its_last_answer():
    answered = chat(0, [user("hi")], says("Hello"), events=raised("RateLimitError", LIMITED))
    assert kind_of(answered, http("https://m.example/v1", 1, 2, 429, parent=answered)) is None
    silent = chat(0, [user("hi")])
    first = http("https://m.example/v1", 1, 2, 529, parent=silent)
    assert kind_of(silent, first) == "overloaded"
    assert kind_of(silent, first, http("https://m.example/v1", 3, 4, parent=silent)) is None


def test_an_exception_that_only_the_agents_span_has_counts():
    agent = span("agent", 0, 50, AGENT, error="", events=raised("openai.RateLimitError", LIMITED))
    assert kind_of(agent) == "rate_limit"
    assert kind_of(agent, chat(1, [user("hi")], asks(("c", "f", {})), parent=agent)) == "rate_limit"


def test_a_tools_rate_limit_is_not_the_models():
    agent = span("agent", 0, 50, AGENT, error=LIMITED)
    summarise = tool("summarise", 10, 30, parent=agent, error=LIMITED)
    assert kind_of(agent, summarise, chat(12, parent=summarise, error=LIMITED)) is None
    around = chat(0, end=40, error="429 Too Many Requests")
    assert kind_of(around, tool("fetch", 10, 30, parent=around, error="429 Too Many Requests")) is None
    assert kind_of(span("GET /", 0, 5, error="429 Too Many Requests")) is None


def test_transcripts_log_the_error_in_the_replys_place():
    def read(reader, *records):
        return kind_of(*(one for record in records for one in reader.read(record)), *reader.finish())

    asked = {"type": "user", "uuid": "1", "message": {"content": "fix it"}}
    refused = {"type": "assistant", "uuid": "2", "message": {"id": "m", "content": "Prompt is too long"}}
    assert read(ClaudeCodeTranscript(), asked, refused | {"isApiErrorMessage": True}) == "context_limit"
    assert read(ClaudeCodeTranscript(), asked, refused) is None
    item = {"type": "response_item", "payload": {"type": "message", "role": "user", "content": "fix it"}}
    error = {"type": "event_msg", "payload": {"type": "error", "message": "You've hit your usage limit."}}
    assert read(CodexTranscript(), item, error) == "rate_limit"
