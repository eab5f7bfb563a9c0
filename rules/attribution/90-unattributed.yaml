# Failures that the evidence does not explain. Each rule names the instrumentation that would.
sees: suspect
basis: structure

rules:
  - name: unattributed_no_details
    description: The error has no message, or a message that says nothing.
    when: errored AND (match(error_text, no_details) OR match(error_text, one_word) OR match(error_text, few_characters))
    gap: error_details
    evidence: "The call failed, and its error does not say why: {error_message}"
    patterns:
      few_characters: '^\S{0,6}$'
    examples:
      - {error: ""}
      - {error_type: TOOL_ERROR}
      - {error: 操作失败}
      - {error: Tool execution failed. Error details are redacted.}

  - name: unattributed_no_arguments
    description: No rule knows the error, and the arguments were not recorded.
    when: errored AND NOT has_arguments
    gap: arguments
    evidence: "No rule explains this error, and the arguments were not recorded: {error_message}"
    examples:
      - {error: It did not work}

  - name: unattributed_no_schema
    description: No rule knows the error, and the arguments could not be checked.
    when: errored AND arguments_state = 'unchecked'
    gap: input_schema
    evidence: "No rule explains this error, and the arguments could not be checked: {error_message}"
    examples:
      - {arguments: {id: 7}, error: It did not work}

  - name: unattributed_no_upstream
    description: No rule knows the error, and no upstream request was recorded.
    when: errored AND upstream_state = 'none'
    gap: upstream_spans
    evidence: "No rule explains this error, and no upstream request was recorded: {error_message}"
    examples:
      - {arguments: {id: 7}, input_schema: {type: object}, error: It did not work}

  - name: unattributed
    description: No rule knows the error.
    when: errored
    gap: rule
    evidence: "No rule explains this error: {error_message}"
    examples:
      - {arguments: {id: 7}, input_schema: {type: object}, upstream: [200], error: It did not work}
