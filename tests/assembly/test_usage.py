import json

from rca.assembly.assembler import assemble
from rca.model.spans import Span


def test_a_turn_is_shared_among_its_calls_though_only_its_inner_span_has_the_usage():
    parts = [{"type": "tool_call", "id": name, "name": name, "arguments": {}} for name in ("a", "b")]
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
    }
    usage = {"gen_ai.usage.input_tokens": 101, "gen_ai.usage.output_tokens": 20, "gen_ai.usage.cost": 0.5}
    outer = Span("ab" * 16, "1" * 16, "", "chat", start_ns=1, end_ns=9, attributes=chat)
    inner = Span("ab" * 16, "2" * 16, "1" * 16, "chat", start_ns=2, end_ns=8, attributes=chat | usage)
    shares = [
        (call.input_token_share, call.output_token_share, call.cost_share) for call in assemble([outer, inner]).calls
    ]
    assert shares == [(50.5, 10, 0.25)] * 2
