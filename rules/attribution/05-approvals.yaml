# A call that never ran is nobody's fault, whatever else is wrong with it.
sees: suspect
basis: structure

rules:
  - name: awaiting_approval
    description: The run stopped with the call waiting for a person or a client, and no answer has arrived.
    when: approval = 'pending'
    outcome: interrupted
    evidence: The call is waiting for an approval or a result, and no later trace of its session has one.
    examples:
      - facts: {approval: pending}

  - name: denied
    description: A person refused the call.
    when: approval = 'denied'
    outcome: interrupted
    evidence: "A person refused the call, which is no failure: {result}"
    examples:
      - {result: {error: This tool call is rejected.}}
      - {result: Tool execution was not approved.}
      - {result: {denied: true, reason: Wrong recipient}}
      - {result: "The user doesn't want to proceed with this tool use. The tool use was rejected."}
      - {error: "Error: User declined to run this command"}
      - {result: Rejected by the shift supervisor.}
      - {error: "Blocked: the operator declined this action"}
      - {result: exec command rejected by user}
      - {result: {status: denied by the operator}}
    counterexamples:
      - {error: Permission denied}
      - {error: Not approved by the card issuer}
      - {error: The payment was declined by the bank}
      - {error: "Access denied for user 'report'@'localhost'"}
      - {error: "Tool call rejected: the arguments are not valid"}
      - {result: The user declined the meeting invitation}
      - {result: {order: 7, status: cancelled by user}}
      - {error: Request denied by user policy, upstream: [403]}

  - name: called_off
    description: The call was cancelled because another call of its turn failed, or because the user went on.
    when: called_off
    outcome: interrupted
    evidence: "The call was called off before it ended, which is no failure: {result}"
    examples:
      - {error: "<tool_use_error>Sibling tool call errored</tool_use_error>"}
      - {result: "Cancelled: parallel tool call Bash(make) errored"}
      - {result: Tool call search with id call_1 was cancelled - another message came in before it could be completed.}
      - {result: "Skipped because a previous tool call failed"}
      - {result: "[Request interrupted by user for tool use]"}
    counterexamples:
      - {result: Cancelled the previous booking}
