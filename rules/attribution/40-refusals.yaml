# Errors that a tool words on purpose: about its set-up, its business rules, or a value that it was given. Their words
# are ordinary ones, so they are read after those of dependencies and exceptions, and count only if the text model
# has no strong case for another cause.
sees: suspect
basis: wording

rules:
  - name: tool_environment
    description: Something that the tool needs on its own side is missing or broken.
    when: >
      errored AND (match(error_text, missing_setup) OR match(error_text, broken_runtime) OR exit_code IN (126, 127, 137)
                   OR match(error_text, own_table) AND has_arguments
                   OR match(error_message, file_name) AND has_arguments AND NOT error_quotes_argument
                      AND position(arguments, extract(error_message, file_name)) = 0 AND NOT match(arguments, paths))
    layer: tool
    fault_type: business_logic
    evidence: "The tool is not set up to run: {error_message}"
    patterns:
      own_table: 'no such table: \w|relation .\w+. does not exist'
      # A missing file is the tool's own only if nothing in the arguments could have named it.
      file_name: '(?:no such file or directory|ENOENT)\b[^\n]*[/\\]([\w-]+)'
      paths: '[/\\]|\w\.\w|path|file|dir|folder|name'
    examples:
      - {error: Failed to launch the browser process}
      - {arguments: {query: notes}, error: "(sqlite3.OperationalError) no such table: project"}
      - {arguments: {city: Oslo}, input_schema: {type: object}, error: "[Errno 2] No such file or directory: '/etc/tool/rates.csv'"}

  - name: tool_retired
    description: The tool says that it is no longer to be used.
    when: errored AND match(error_text, retired)
    layer: tool
    fault_type: business_logic
    evidence: "The tool is no longer to be used: {error_message}"
    examples:
      - {arguments: {id: 7}, error: This operation is no longer supported. Use find_order.}

  - name: business_refusal
    description: The tool refused on a business rule.
    when: >
      errored AND (match(error_text, business_rule) OR error_status IN (409, 412, 423, 451)
                   OR upstream_state = 'failed' AND upstream_status IN (409, 412, 423, 451))
    layer: tool
    fault_type: business_logic
    evidence: "The tool refused: {error_message}"
    examples:
      - result: "Error: not enough seats on flight HAT290"
      - {error_type: ValueError, error: Order has already shipped}
      - result: {success: false, message: 余额不足}
      - {error_type: ValidationError, error: Insufficient funds}
      - {error: "Validation failed: illegal state transition"}
      - {arguments: {id: 7}, error: "422: The trial period has run out", upstream: [422]}

  - name: unknown_reference
    description: An id, a name or a path that the model supplied does not exist.
    when: >
      errored AND NOT arguments_empty
      AND (error_status IN (404, 410) OR match(error_text, not_found) AND (guessed_fault_type IN ('parameter_error', '') OR guess_confidence < 0.8))
    layer: llm
    fault_type: parameter_error
    evidence: "The model asked for something that does not exist: {error_message}"
    examples:
      - {arguments: {path: /data/a.csv}, result: "Error: ENOENT: no such file or directory, open '/data/a.csv'"}
      - {arguments: {order: A17}, result: {error: Order A17 not found}}
      - result: 订单不存在
    counterexamples:
      - {arguments: {}, error: Not found}

  - name: bad_value
    description: The error says that a value is wrong in form or range.
    when: >
      errored AND NOT arguments_empty
      AND (error_status IN (400, 413, 414, 416, 422) OR match(error_text, wrong_value) OR match(error_text, wrong_sum))
      AND (guessed_fault_type IN ('parameter_error', '') OR guess_confidence < 0.7)
    layer: llm
    fault_type: parameter_error
    evidence: "A value from the model was rejected: {error_message}"
    examples:
      - {arguments: {date: 31/02}, error_type: ValueError, error: "time data '31/02' does not match format '%Y-%m-%d'"}
      - result: "Error: end_date must be after start_date"
      - result: "错误：日期格式不正确"
      - result: "Error: the line totals do not match the invoice"
      - result: "Error: weights must sum to 1"

  - name: tool_request_wrong
    description: A dependency rejected a request in which the model had no say.
    when: errored AND upstream_state = 'failed' AND upstream_status IN (405, 406, 411, 415)
    layer: tool
    fault_type: business_logic
    evidence: "The upstream {upstream_host} answered HTTP {upstream_status}, so the tool built its request wrongly."
    examples:
      - {error: Tool execution failed., upstream: [405]}

  - name: tool_crashed
    description: The tool ended in an exception or an exit code of its own, no dependency failed, and the text model agrees.
    when: >
      errored AND upstream_state != 'failed' AND NOT match(error_text, no_details) AND NOT match(error_text, timeout)
      AND (guessed_layer = '' OR guessed_fault_type = 'business_logic' AND guess_confidence >= 0.5)
      AND (error_message != '' OR upstream_state = 'answered')
      AND (error_sign IN ('traceback', 'exit_code')
           OR (has_arguments OR upstream_state = 'answered') AND match(error_type, exceptions) AND NOT match(error_types, others))
    layer: tool
    fault_type: business_logic
    evidence: "The tool failed in its own code: {error_message}"
    patterns:
      exceptions: '(?-i:[a-z]Error|Exception)$'
      # These types are a wrapper's or a client's.
      others: 'tool|http|api|rpc|mcp|request|response|client|server|service|remote|upstream|sql|operational|retry|model|agent'
    examples:
      - {arguments: {id: 7}, error_type: RuntimeError, error: the internal cache is corrupt}
    counterexamples:
      - {arguments: {id: 7}, error_type: ShopApiError, error: boom}
      - {error_type: ValueError}
