-- A stored call has the basis of the rule that decided it, by the names that the shipped rules had at the time.
ALTER TABLE call_rows$local ADD COLUMN IF NOT EXISTS basis LowCardinality(String) DEFAULT multiIf(
    rule = '', 'structure',
    corrected, 'person',
    rule IN (
        'awaiting_approval', 'denied', 'called_off', 'wrong_tool_chosen', 'expected_tool_blocked',
        'expected_tool_not_recalled', 'wrong_tool_unattributed', 'blocked_tool_offered', 'unknown_tool',
        'outside_candidates', 'interrupted', 'malformed_arguments', 'upstream_timeout', 'upstream_unavailable',
        'upstream_unreachable', 'invalid_arguments', 'result_breaks_schema', 'failed_check',
        'upstream_rejected_arguments', 'past_deadline', 'unattributed_no_details', 'unattributed_no_arguments',
        'unattributed_no_schema', 'unattributed_no_upstream', 'unattributed', 'refused_by_tool'
    ), 'structure',
    rule IN (
        'answer_incomplete', 'dependency_blamed', 'other_value_advised', 'expectation_not_met', 'internals_exposed',
        'state_forbids', 'value_blamed'
    ), 'guess',
    'wording'
);
