"""What to install and paste to get a first verdict from each common framework.

The empty overview shows these. Tests run them as they are written, and tie docs/guides/connect-an-agent.md to them.
"""

from msgspec import Struct


class Recipe(Struct, frozen=True):
    framework: str
    install: str
    file: str
    code: str
    usage: str
    """The lines that go in the agent itself."""


_EXPORTER = """\
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
"""

_NODE = """\
import { OpenTelemetry } from "@ai-sdk/otel";
import { NodeSDK } from "@opentelemetry/sdk-node";
import { registerTelemetry } from "ai";

const sdk = new NodeSDK();
sdk.start();
registerTelemetry(new OpenTelemetry());
process.once("beforeExit", () => sdk.shutdown());"""


def _python(framework: str, packages: str, first_import: str, lines: str, usage: str = "import tracing") -> Recipe:
    install = f"pip install {packages} opentelemetry-sdk opentelemetry-exporter-otlp-proto-http"
    return Recipe(framework, install, "tracing.py", f"{first_import}\n{_EXPORTER}{lines}", usage)


RECIPES = (
    _python(
        "OpenAI client",
        "openai openinference-instrumentation-openai",
        "from openinference.instrumentation.openai import OpenAIInstrumentor",
        'OpenAIInstrumentor().instrument()\n\ntracer = trace.get_tracer("my-agent")',
        'from tracing import tracer\n\nwith tracer.start_as_current_span("answer"):\n    run_agent()',
    ),
    _python(
        "LangGraph and LangChain",
        "langchain openinference-instrumentation-langchain",
        "from openinference.instrumentation.langchain import LangChainInstrumentor",
        "LangChainInstrumentor().instrument()",
    ),
    _python(
        "OpenAI Agents SDK",
        "openai-agents openinference-instrumentation-openai-agents",
        "from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor",
        "OpenAIAgentsInstrumentor().instrument()",
    ),
    _python("pydantic-ai", "pydantic-ai-slim", "from pydantic_ai import Agent", "Agent.instrument_all()"),
    # Without the lower bound, an installer may choose a far older ADK to suit the newest OpenTelemetry.
    _python(
        "Google ADK",
        "'google-adk>=2'",
        "import os\n",
        'os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"',
    ),
    Recipe(
        "Vercel AI SDK",
        "npm install ai@7 @ai-sdk/otel @opentelemetry/sdk-node",
        "tracing.mjs",
        _NODE,
        'import "./tracing.mjs";',
    ),
)
