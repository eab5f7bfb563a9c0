import pytest

from rca.assembly.assembler import assemble
from rca.ingest.otlp.encoding import encode
from rca.storage.span_rows import by_trace
from tests.ingest.files.samples import CLAUDE_CODE, CODEX, at, claude_line, codex_line, lines, result, use

both = pytest.mark.parametrize("transcript", [CLAUDE_CODE, CODEX], ids=["claude code", "codex"])


def test_claude_code_gives_a_trace_for_each_turn(read):
    first, second = map(assemble, by_trace(read(lines(CLAUDE_CODE))).values())
    assert [(c.tool, c.query, c.turn, c.duration_ms, bool(c.errors)) for c in first.calls + second.calls] == [
        ("Read", "Fix the build", 0, 1000, False),
        ("Read", "Fix the build", 0, 3000, True),
        ("Bash", "Run it", 0, 1000, False),
    ]
    assert (first.session_id, first.input_tokens, first.deployment.service) == ("s1", 20, "claude-code")


def test_codex_gives_a_trace_for_each_turn(read):
    first, second = map(assemble, by_trace(read(lines(CODEX))).values())
    assert [(c.tool, c.query, c.result, c.arguments_exact) for c in first.calls + second.calls] == [
        ("shell", "List the files", "a.py", True),
        ("apply_patch", "Patch it", "Done", False),
        ("local_shell", "Patch it", CODEX[-1]["payload"]["output"], True),
    ]
    assert (first.session_id, first.input_tokens) == ("s2", 30)
    assert [call.duration_ms for call in second.calls] == [1000, 500]
    assert first.calls[0].dimensions["gen_ai.request.model"] == "gpt-test"


def test_an_early_codex_transcript_has_bare_items(calls):
    items = [line["payload"] for line in CODEX if line["type"] == "response_item"]
    early = [{"id": "s2", "timestamp": at(0), "instructions": None}, {"record_type": "state"}, *items]
    assert [call.result for call in calls(lines(early))] == ["a.py", "Done", CODEX[-1]["payload"]["output"]]


@both
def test_importing_after_every_line_gives_the_calls_of_the_whole(calls, transcript):
    grown = [lines(transcript[:length]) for length in range(1, len(transcript) + 1)]
    assert calls(*grown) == calls(*reversed(grown)) == calls(lines(transcript)) != []


@both
def test_a_half_written_line_is_left_out_with_a_warning(calls, transcript, caplog):
    damaged = lines(transcript[:2]) + b'{"type": "us\n' + lines(transcript[2:]) + b'{"type": "assist'
    assert calls(damaged) == calls(lines(transcript))
    assert "line 3: The record is half-written" in caplog.text
    assert f"line {len(transcript) + 2}: " in caplog.text


def test_turns_copied_into_a_resumed_or_forked_session_count_once(calls):
    resumed = [line | {"sessionId": "later"} for line in CLAUDE_CODE]
    forked = [codex_line(50, "session_meta", id="later"), *(line | {"timestamp": at(50)} for line in CODEX)]
    assert len(calls(lines(CLAUDE_CODE), lines(resumed + resumed))) == 3
    assert len(calls(lines(CODEX), lines(forked))) == 3


def test_subagents_that_run_at_once_keep_their_own_queries(calls):
    def side(second, content, parent, reply=None):
        return claude_line(second, content, reply, isSidechain=True, parentUuid=parent)

    transcript = [
        *(side(1, "Find a", None), side(2, "Find b", None)),
        *(side(3, [use("a", "Grep")], "u1", "m1"), side(4, [use("b", "Grep")], "u2", "m2")),
        *(side(5, [result("b", "in b")], "u4"), side(6, [result("a", "in a")], "u3")),
    ]
    assert [(call.query, call.result) for call in calls(lines(transcript))] == [("Find a", "in a"), ("Find b", "in b")]


def test_the_spans_of_a_long_turn_grow_no_faster_than_the_transcript(read):
    def size(count):
        transcript = [claude_line(0, "Go")]
        for n in range(1, count):
            transcript += (
                claude_line(2 * n, [use(f"t{n}", "Read")], f"m{n}"),
                claude_line(2 * n + 1, [result(f"t{n}", "x")]),
            )
        return len(encode(read(lines(transcript))))

    assert size(400) < 4.2 * size(100)


def test_transcripts_joined_in_one_file_keep_their_sessions(calls):
    other = [claude_line(40, "Next", sessionId="s3"), claude_line(41, [use("t9", "Read")], "m9", sessionId="s3")]
    found = calls(lines(CODEX + CLAUDE_CODE[:-1] + other))
    assert sorted(call.session_id for call in found) == ["s1"] * 3 + ["s2"] * 3 + ["s3"]
