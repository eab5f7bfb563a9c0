"""Files as other tools write them, each sent twice, against the number of calls that they hold."""

from pathlib import Path

from benchmarks.accuracy.conversations import judged
from rca.ingest.files.reading import read_spans

CALLS = {
    "anthropic_messages.json": 1,
    "claude_code_1.jsonl.gz": 3,
    "claude_code_2.jsonl.gz": 10,
    "codex_1.jsonl.gz": 57,
    "codex_2.jsonl.gz": 16,
    "langfuse_langgraph_python.json.gz": 1,
    "langfuse_openai_agents.json.gz": 1,
    "langfuse_pydantic_ai_tools.json.gz": 4,  # Three tools, and the output tool `final_result`.
    "langfuse_vercel_aisdk.json.gz": 1,
    "openai_responses.json": 1,
    "otel_console.json.gz": 2,
}


def main(data: Path) -> None:
    files = {name: [batch for _ in range(2) for batch in read_spans(data / "formats" / name)] for name in CALLS}
    calls = judged([batch for batches in files.values() for batch in batches])
    right = 0
    for name, batches in files.items():
        trace_ids = {span.trace_id for batch in batches for span in batch}
        found = sum(call.trace_id in trace_ids for call in calls)
        right += found == CALLS[name]
        print(f"  {name}: {found} calls, {CALLS[name]} expected")
    print(f"{right} of {len(files)} files give their count of calls")
