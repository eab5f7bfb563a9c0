# Structural evidence: schemas, upstream spans and the types that the SDK reports. It outranks wording.
sees: suspect
basis: structure

patterns:
  cancellations: ['cancell?ed', 'AbortError']
  database_refusals: ['syntax', 'constraint', 'duplicate', 'integrity', 'does not exist', 'no such (table|column)',
                      'unknown (table|column)', 'undefined ?(table|column)', 'programming', 'not[ _]?found', 'invalid[ _]?argument']

rules:
  - name: interrupted
    description: A pause for approval, a hand-off or a cancellation, raised as an exception.
    when: >
      (match(error_types, pauses) OR match(error_text, pause_messages))
      AND NOT match(error_types, timeout) AND NOT match(error_text, timed_out) AND NOT past_deadline
    outcome: interrupted
    evidence: "The call was interrupted, which is no failure: {error_message}"
    patterns:
      pauses:
        - '(^|[ .])(Graph|Node|Keyboard|Tool|Agent|Human|User)?Interrupt(ed)?(Exception|Error)?( |$)'
        - '\b(ParentCommand|GraphBubbleUp|CallDeferred|GeneratorExit|AbortError)\b'
        - '\b(Task|Operation)?Cancel(l?ed|lation)(Error|Exception)?\b'
        - '(Approval|Confirmation|HumanInput|UserInput)(Required|Needed|Pending)|Hand_?off(Exception|Signal|Request(ed)?)?( |$)'
      pause_messages:
        - '^(\w+\.)*(GraphInterrupt|NodeInterrupt|ParentCommand|CancelledError)\b'
        - '^\(?Interrupt\(value='
        - '^(error: )?(context canceled|(the )?(operation|request|task|tool call) was cancell?ed\.?$)'
        - '^(error: )?(tool (call |execution )?)?(was )?(cancell?ed|interrupted) by (the )?user'
      timed_out: 'timed out|(to|by|after|on) (a )?time-?out'
    examples:
      - {error_type: langgraph.errors.GraphInterrupt, error: "(Interrupt(value='Approve the refund?'),)"}
      - {error_type: asyncio.exceptions.CancelledError}
      - {error: context canceled}
    counterexamples:
      - {error_type: TimeoutError, error: "asyncio.exceptions.CancelledError"}
      - {error_type: AbortError, error: The operation was aborted due to timeout}
      - {result: "Error: the reservation is already cancelled"}
      - {error_type: OrderAlreadyCancelledError, error: No refund is possible}

  - name: malformed_arguments
    description: The arguments are not JSON, or not the object that the input schema asks for.
    when: arguments_state = 'malformed'
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments cannot be used: {arguments_problem}."
    examples:
      - {arguments: '{"city": Oslo}', input_schema: {type: object}, upstream: [404], error: Not Found}
      - {arguments: [Oslo], input_schema: {type: object}}
    counterexamples:
      - {arguments: '{"note": "a long text that the sender cut sh', input_schema: {type: object}}

  # 23 is the code of JavaScript's TimeoutError.
  - name: upstream_timeout
    description: A request to a dependency timed out.
    when: >
      upstream_failed
      AND (upstream_status IN (408, 504, 522, 524)
           OR upstream_status < 400 AND (match(upstream_error, timeout) OR upstream_error = '23' OR startsWith(upstream_error, '23:')
              OR match(error_text, timeout) AND NOT match(upstream_error, waiting_ended)))
    layer: external
    fault_type: timeout
    evidence: The request to {upstream_host} timed out.
    patterns:
      waiting_ended: 'cancell?ed|refused|reset'
    examples:
      - {error: Tool execution failed., upstream: ["httpx.ReadTimeout: timed out"]}
      - {error: "", upstream: [504]}
      - {error_type: TimeoutError, upstream: [""]}
    counterexamples:
      - {result: {temperature: 3}, upstream: [504, 200]}

  - name: upstream_unavailable
    description: A dependency answered 5xx or 429, or refused the tool's credentials.
    when: >
      upstream_failed
      AND (upstream_status IN (401, 407, 429) OR upstream_status IN (402, 403) AND NOT match(error_text, business_rule)
           OR upstream_status > 500 OR upstream_status = 500 AND arguments_state != 'invalid')
    layer: external
    fault_type: unavailable
    evidence: "The upstream {upstream_host} answered HTTP {upstream_status}."
    examples:
      - {error: "KeyError: 'items'", upstream: [503]}
      - {upstream: [429]}
      - {result: "Sorry, the forecast is not available right now", upstream: [503]}
    counterexamples:
      - {result: {temperature: 3}, upstream: [503, 200]}
      - {result: {temperature: 3, cached: true}, upstream: [503]}
      - {error: "KeyError: 'items'", upstream: [503, 200]}
      - {error: The card was declined, upstream: [402]}

  - name: upstream_unreachable
    description: A request to a dependency got no answer.
    when: >
      upstream_failed
      AND upstream_status = 0 AND NOT match(upstream_error, cancellations)
      AND (match(upstream_error, broken_connections) OR errored AND NOT runs_code AND arguments_state != 'invalid'
           AND NOT match(upstream_error, database_refusals) AND NOT match(error_text, database_refusals))
    layer: external
    fault_type: unavailable
    evidence: "The request to {upstream_host} failed: {upstream_error}"
    patterns:
      broken_connections: 'connect|(?-i:ECONN|ENOTFOUND|EAI_AGAIN)|unreachable|unavailable|resol(ve|ution)|unknown ?host|\b(ssl|tls)|socket'
    examples:
      - {error: Tool execution failed., upstream: ["ConnectError: [Errno 111] Connection refused"]}
    counterexamples:
      - {error: duplicate key value, upstream: ["UniqueViolation: duplicate key value violates unique constraint"]}

  - name: invalid_arguments
    description: The call failed, and its arguments break the input schema.
    when: arguments_state = 'invalid' AND (errored OR upstream_failed)
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments break the input schema: {arguments_problem}."
    examples:
      - {arguments: {location: Oslo}, input_schema: {required: [city]}, error: Tool execution failed.}
    counterexamples:
      - {arguments: {location: Oslo}, input_schema: {required: [city]}, result: Sunny}

  - name: result_breaks_schema
    description: The result does not meet the output schema.
    when: result_problem != ''
    layer: tool
    fault_type: schema_mismatch
    evidence: "The result breaks the output schema: {result_problem}."
    examples:
      - {result: {score: high}, output_schema: {properties: {score: {type: number}}}}
    counterexamples:
      - {result: {score: 1, extra: 2}, output_schema: {properties: {score: {}}, additionalProperties: false}}

  - name: failed_check
    description: The result does not meet a business check of severity `fail`.
    when: failed_check != ''
    layer: tool
    fault_type: business_logic
    evidence: The result fails the check {failed_check}.
    examples:
      - facts: {failed_check: "confident: /confidence: 0.2 is less than the minimum of 0.5"}

  # Services also answer 400 and 422 for a business rule or a spent quota, so words that say so outrank the status.
  - name: upstream_rejected_arguments
    description: A dependency rejected a request that was made from the model's arguments.
    when: >
      errored AND upstream_state = 'failed' AND upstream_status IN (400, 404, 410, 413, 414, 416, 422) AND NOT arguments_empty
      AND NOT (match(error_text, business_rule) OR match(error_text, rate_limit) OR match(error_text, bad_credentials))
      AND NOT (upstream_status IN (400, 422) AND guessed_fault_type IN ('business_logic', 'unavailable') AND guess_confidence >= 0.7
               AND NOT match(error_text, crash) AND NOT match(error_text, unreadable_json))
    layer: llm
    fault_type: parameter_error
    evidence: "The upstream {upstream_host} answered HTTP {upstream_status} to the request made from the model's arguments."
    examples:
      - {arguments: {city: Atlantis}, error: Tool execution failed., upstream: [404]}
    counterexamples:
      - {arguments: {}, error: Tool execution failed., upstream: [404]}
      - {arguments: {order: 7}, error: Refund window of 30 days has expired, upstream: [422]}

  - name: past_deadline
    description: The tool was stopped at its own deadline.
    when: >
      errored AND (match(error_types, sdk_deadline)
                   OR past_deadline AND (match(error_types, cancellations) OR error_text = ''))
    layer: tool
    fault_type: timeout
    evidence: The tool was stopped after {duration_ms} ms, past its deadline.
    patterns:
      sdk_deadline: 'rca\.deadline_exceeded'
    examples:
      - {error_type: rca.deadline_exceeded, error: No result within 500 ms}
      - {error_type: CancelledError, facts: {past_deadline: true}}
