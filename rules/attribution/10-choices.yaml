# Which tool was called. Feedback and the routing decision outrank whatever happened when the tool ran.
sees: suspect
basis: structure

rules:
  - name: wrong_tool_chosen
    description: Feedback names another tool, and the model could have chosen it.
    when: expected_state = 'candidate'
    layer: llm
    fault_type: semantic_mismatch
    evidence: The model chose {tool}, although the expected tool, {expected_tool}, was a candidate.
    examples:
      - facts: {expected_tool: get_forecast, expected_state: candidate}
      - {error: Read timed out, facts: {expected_tool: get_forecast, expected_state: candidate}}

  - name: expected_tool_blocked
    description: Feedback names a tool that a routing rule removed.
    when: expected_state = 'blocked'
    layer: routing
    fault_type: semantic_mismatch
    evidence: The expected tool, {expected_tool}, was blocked by the routing rule {blocking_rule}, so the model took {tool}.
    examples:
      - facts: {expected_tool: ski_report, expected_state: blocked, blocking_rule: winter-only}

  - name: expected_tool_not_recalled
    description: Feedback names a tool that was not among the candidates.
    when: expected_state = 'absent'
    layer: routing
    fault_type: semantic_mismatch
    evidence: The expected tool, {expected_tool}, was not recalled. The candidates were {candidates}.
    examples:
      - facts: {expected_tool: ski_report, expected_state: absent}

  - name: wrong_tool_unattributed
    description: Feedback names another tool, and the candidates are unknown.
    when: expected_state = 'unknown'
    gap: candidates
    evidence: The expected tool was {expected_tool}, not {tool}, but the trace does not show whether it was a candidate.
    examples:
      - facts: {expected_tool: ski_report, expected_state: unknown}

  - name: blocked_tool_offered
    description: A tool that must not run was offered to the model.
    when: routed = 'blocked' AND (offered = 'yes' OR (offered = 'unknown' AND has(candidates, tool)))
    layer: routing
    fault_type: semantic_mismatch
    evidence: "{tool} was blocked by the routing rule {blocking_rule} and was still offered to the model."
    examples:
      - facts: {routed: blocked, offered: "yes"}
    counterexamples:
      - facts: {routed: blocked, offered: "no"}

  - name: unknown_tool
    description: The model called a tool that it was not offered.
    when: offered = 'no'
    layer: llm
    fault_type: semantic_mismatch
    evidence: The model called {tool}, which it was not offered. The candidates were {candidates}.
    examples:
      - facts: {offered: "no"}

  # Frameworks add final_answer by themselves, past any router.
  - name: outside_candidates
    description: The model called a tool that the router had not chosen.
    when: routed IN ('outside', 'blocked') AND tool != 'final_answer'
    layer: llm
    fault_type: semantic_mismatch
    evidence: "The model called {tool}, which was not among the router's candidates: {candidates}."
    examples:
      - facts: {routed: outside}
    counterexamples:
      - {tool: final_answer, facts: {routed: outside}}
