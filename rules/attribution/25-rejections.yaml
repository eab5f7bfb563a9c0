# Errors in which a framework, an SDK or an editor says what it would not take. They often quote the rejected text, so
# they are read before the general wording.
sees: suspect
basis: wording

rules:
  - name: tool_not_found
    description: The framework or the server knows no tool of this name.
    when: >
      errored AND (match(error_text, unknown_tool)
                   OR tool != '' AND (extract(error_text, missing_key) = tool OR extract(error_text, missing_name) = tool
                                      OR extract(error_text, unknown_name) = tool))
    layer: llm
    fault_type: semantic_mismatch
    evidence: "The model called a tool that does not exist: {error_message}"
    patterns:
      # A hand-written loop looks the name up in a dict.
      missing_key: '(?:KeyError\W{1,3}|^(?:error: )?)''([^''\n]+)''\)?(?:\n|$)'
      # A function, an action or a command may be a thing that the tool looked for, unless it has the tool's name.
      missing_name: '(?:function|action|command|tool|method) \W?([\w./-]+)\W{0,2} (?:is |was )?(?:not |unknown|does ?n.t exist)'
      unknown_name: '(?:unknown|unrecogni[sz]ed|unsupported|no such) (?:function|action|command|method):? \W?([\w./-]*\w)'
    examples:
      - {tool: get_forecast, error: "Unrecognized action: get_forecast."}
      - result: "Error: get_forecast is not a valid tool, try one of [get_weather]."
      - {error: "Tool 'get_forecast' not found"}
      - {tool: get_forecast, result: "Error: KeyError('get_forecast')"}
      - {error: "未知工具：get_forecast"}
      - {tool: get_forecast, error: Function get_forecast does not exist}
    counterexamples:
      - {tool: git, error: "Unknown command 'comit'"}
      - {error: "Error executing tool read: file not found"}

  - name: result_rejected
    description: The framework or the SDK refused the tool's result.
    when: errored AND match(error_text, bad_result) AND NOT (runs_code AND error_sign IN ('traceback', 'exit_code'))
    layer: tool
    fault_type: schema_mismatch
    evidence: "The tool's result does not have the declared form: {error_message}"
    examples:
      - {error: "Output validation error: 'score' is a required property"}
      - {error_type: TypeError, error: Object of type Decimal is not JSON serializable}

  - name: refused_by_tool
    description: The tool reported a refusal or a failed check through the SDK.
    when: errored AND match(error_types, words)
    basis: structure
    layer: tool
    fault_type: business_logic
    evidence: "The tool refused: {error_message}"
    patterns:
      words: 'rca\.(refused|check_failed)'
    examples:
      - {error_type: rca.refused, error: Transfers over 10000 need a second signature}

  - name: call_not_permitted
    description: A permission check or a setting kept the tool from running.
    when: errored AND error_status = 0 AND exit_code = 0 AND match(error_text, not_permitted)
    layer: tool
    fault_type: business_logic
    evidence: "The call was not allowed to run: {error_message}"
    examples:
      - {tool: bash, arguments: {command: make}, result: "Permission to use bash with command timeout 5 make has been denied."}
      - {result: "Tool send_fax is currently disabled."}

  - name: upstream_body_invalid
    description: The arguments were valid and a dependency answered, but its answer failed the tool's validation.
    when: >
      errored AND arguments_state = 'valid' AND upstream_state = 'answered'
      AND match(error_text, validation) AND NOT error_quotes_argument AND NOT match(error_text, about_arguments)
    layer: external
    fault_type: schema_mismatch
    evidence: "The upstream {upstream_host} answered HTTP {upstream_status} with a body of another form: {error_message}"
    patterns:
      validation: 'validation errors? for|ZodError'
      about_arguments: 'argument|call\[|input validation'
    examples:
      - {arguments: {city: Oslo}, input_schema: {type: object}, upstream: [200], error: "1 validation error for Forecast\ntemp\n  Field required"}

  - name: edit_does_not_apply
    description: The text that the model wants replaced is not in the file, or is there more than once.
    when: errored AND match(error_text, edit_mismatch)
    layer: llm
    fault_type: parameter_error
    evidence: "The model's edit does not fit the file: {error_message}"
    examples:
      - {tool: edit_file, arguments: {path: a.py}, result: "Error: old_text was not found:\n  raise TimeoutError()"}

  - name: context_overflow
    description: The tool, or a model inside it, was given more text than it can hold.
    when: errored AND NOT (runs_code AND exit_code != 0) AND match(error_text, too_large)
    layer: tool
    fault_type: business_logic
    evidence: "The tool met its size limit: {error_message}"
    examples:
      - {arguments: {page: 4}, error: "Error code: 400 - the input is over the context length of this model"}
