"""The facts about a call that rules may name. A test keeps them in step with docs/reference/rules.md."""

from rca.model.rows import CallRow


class Facts(CallRow, gc=False):
    """A call's row before its verdict, with the facts that are not stored."""

    suspect: bool = False
    ended: bool = False
    errored: bool = False
    error_sign: str = ""
    error_types: str = ""
    error_text: str = ""
    error_status: int = 0
    exit_code: int = 0
    error_quotes_argument: bool = False
    error_names_parameter: bool = False
    runs_code: bool = False
    has_arguments: bool = False
    has_result: bool = False
    arguments_state: str = "unchecked"
    arguments_empty: bool = False
    arguments_problem: str = ""
    result_problem: str = ""
    failed_check: str = ""
    past_deadline: bool = False
    upstream_state: str = "none"
    upstream_failed: bool = False
    upstream_error: str = ""
    offered: str = "unknown"
    routed: str = "unrouted"
    expected_state: str = ""
    blocking_rule: str = ""
    called_off: bool = False
    missing_value: str = ""
    given_by: str = ""
    giving_call: str = ""
    guessed_layer: str = ""
    guessed_fault_type: str = ""
    guess_confidence: float = 0.0
    guess_words: str = ""


_STORED_FACTS = (
    "tool", "user_id", "session_id", "dimensions", "query", "arguments", "result", "result_cut", "duration_ms",
    "candidates", "experiment", "variant", "upstream_host", "upstream_status", "error_type", "error_message",
    "error_template", "offending_field", "schema_score", "expected_tool", "task_success", "approval",
)  # fmt: skip
FACT_NAMES = _STORED_FACTS + Facts.__struct_fields__[len(CallRow.__struct_fields__) :]
