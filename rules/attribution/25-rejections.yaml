# Errors in which a framework, an SDK or an editor says what it would not take. They often quote the rejected text, so
# they are read before the general wording.
sees: suspect
basis: wording

rules:
  - name: tool_not_found
    description: The framework or the server knows no tool of this name.
    when: >
      errored AND (match(error_text, words)
                   OR tool != '' AND (extract(error_text, missing_key) = tool OR extract(error_text, missing_name) = tool
                                      OR extract(error_text, unknown_name) = tool))
    layer: llm
    fault_type: semantic_mismatch
    evidence: "The model called a tool that does not exist: {error_message}"
    patterns:
      # A hand-written loop looks the name up in a dict.
      missing_key: '(?:KeyError\W{1,3}|^(?:error: )?)''([^''\n]+)''\)?(?:\n|$)'
      # A function, an action or a command may be a thing that the tool looked for, unless it has the tool's name.
      missing_name: '(?:function|action|command|tool|method) \W?([\w./-]+)\W{0,2} (?:is |was |but it )?(?:(?:not|isn.t) (?:found|available|defined|supported|recogni[sz]ed|registered|known|one of|among|in )|un(?:known|defined|recogni[sz]ed)|do(?:es)? ?n.t exist)'
      unknown_name: '(?:(?:unknown|no such|no|unsupported|unrecogni[sz]ed|invalid|(?:not|n.t|to) find(?: the| a)?) (?:tool|call|function|action|command|method)(?: name| named| called)?|(?:method|function|tool) not found)\W+([\w/-]+)'
      words:
        - '(unknown|unavailable|unrecogni[sz]ed|unregistered|undefined|no such)[ _]?tool|invalid tool( name|:)|tool_?not_?found'
        - 'is not a valid (tool|action)|is not an? (available|known|registered) (tool|function)|no (tool\w*|function) (named|called|found|with (the )?name)'
        - '(^|\n|: )(the )?tool (with name |named )?([^\s:]+ )?(is |was )?(not (found|registered|available in)|does not exist)'
        - '(^|\n|error: )(?-i:[Ff]unction) [\w''"`-]+ (is |was )?(not found|does not exist)\.?(\n|$)|(^|\n|error: )(unknown function\b|unknown action\W*($|\n)|invalid action[.:!])|-32601'
        - '\b(this tool |the tool you (\w+ ){1,3})(no longer exists|is no longer available)'
        - '(未知|不存在|未注册)的?工具|工具 ?\S{0,40} ?(不存在|未找到|未注册)|(找不到|未找到|没有找到)(名为\S+的)?工具'
    examples:
      - result: "Error: get_forecast is not a valid tool, try one of [get_weather]."
      - {error: "Tool 'get_forecast' not found"}
      - {tool: get_forecast, result: "Error: KeyError('get_forecast')"}
      - {error: "未知工具：get_forecast"}
    counterexamples:
      - {error: "Error executing tool read: file not found"}

  - name: result_rejected
    description: The framework or the SDK refused the tool's result.
    when: errored AND match(error_text, words) AND NOT (runs_code AND error_sign IN ('traceback', 'exit_code'))
    layer: tool
    fault_type: schema_mismatch
    evidence: "The tool's result does not have the declared form: {error_message}"
    patterns:
      words:
        - 'rca\.invalid_output|output[ _]?(schema )?validation|ResponseValidationError|validation errors? for (\w+(?-i:Output)|TextContent|\w*ToolResult)\b|invalid (tool |tools/call )?(output|result|structured content|return (type|value))'
        - '(output|result|structured content|return value) (\w+ ){0,3}(not match|not conform|violates|failed (schema )?validation)|has an output schema but'
        - 'not JSON serializable|(unable|how) to serialize|circular structure|failed to be (simplified|converted|rendered)|(返回值|返回结果|输出)(格式|结构|校验)'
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
    when: errored AND error_status = 0 AND exit_code = 0 AND match(error_text, words)
    layer: tool
    fault_type: business_logic
    evidence: "The call was not allowed to run: {error_message}"
    patterns:
      words:
        - '^(error: )?permission to (use|run|call|execute) (\S+ with command |.*\b(denied|refused))'
        - '^[^\n]{0,60}\bhook (error|failed|blocked|denied)'
        - '(^|: )(the |this )?tool (\S+ )?is (currently )?(disabled|not enabled)|(not enabled|disabled) (in|for) this (\w+ )?(session|deployment)'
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
    when: errored AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "The model's edit does not fit the file: {error_message}"
    patterns:
      words:
        - '(edit|changes?|patch) (was |were |has |have |could |does )?not (been |be )?appl|no replacement was|introduced (new )?syntax error|hunk .{0,20}failed'
        - '(old|search)[_ ]?(str|string|text|block)\b.{0,80}(not (found|unique|appear|match)|are (exactly )?the same)|(string|text) to replace|(find|match) (the )?(expected |context )+lines|patch verification|exact match for|replace strings are|\bold_(str|string|text) and new_'
    examples:
      - {tool: edit_file, arguments: {path: a.py}, result: "Error: old_text was not found:\n  raise TimeoutError()"}

  - name: context_overflow
    description: The tool, or a model inside it, was given more text than it can hold.
    when: errored AND NOT (runs_code AND exit_code != 0) AND match(error_text, words)
    layer: tool
    fault_type: business_logic
    evidence: "The tool met its size limit: {error_message}"
    patterns:
      words: 'context[ _](length|window)|prompt is too long|exceeds? (the )?max\w* (\w+ ){0,2}tokens|(output|response|result) (is |was )?too (large|long)|maxContentLength'
    examples:
      - {arguments: {page: 4}, error: "Error code: 400 - the input is over the context length of this model"}
