# What an error says, for the calls that structural evidence did not settle. The phrases are in ../phrases.yaml.
sees: suspect
basis: wording

patterns:
  # Told to be silent, it says what went wrong only by its exit code.
  runs_curl: '\bcurl '

rules:
  - name: dependency_refused
    description: The error quotes a 5xx, a 429 or a refusal of the tool's credentials.
    when: >
      errored AND (error_status IN (401, 407, 429) OR error_status IN (402, 403) AND NOT match(error_text, business_rule)
                   OR error_status >= 500 AND error_status NOT IN (504, 522, 524)
                      AND NOT (error_status = 500 AND match(error_text, timeout)))
      AND NOT (runs_code AND match(error_text, failed_checks))
    layer: external
    fault_type: unavailable
    evidence: "A dependency answered {error_status}: {error_message}"
    examples:
      - result: {error: upstream returned 429 Too Many Requests}
      - {error: "Request failed with status code 502"}
      - {error: "query failed: server error: 502"}
      - result: {status: 503, message: Down for maintenance}
      - {error_type: RuntimeError, error: "503: db unavailable"}
    counterexamples:
      - {error: "Order 503 not found"}

  - name: arguments_rejected
    description: The framework or the tool rejected the arguments.
    when: >
      errored AND match(error_text, bad_arguments) AND NOT (match(error_text, constructors) AND NOT runs_code)
      AND NOT (match(error_text, business_rule) AND NOT runs_code AND NOT error_names_parameter)
      AND if(match(error_message, keyword) AND has_arguments, runs_code OR JSONHas(arguments, extract(error_message, keyword))
             OR NOT isValidJSON(arguments) AND position(arguments, extract(error_message, keyword)) > 0,
             NOT (arguments_state = 'valid' AND match(error_text, signatures)))
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments were rejected: {error_message}"
    patterns:
      # The tool is called with the model's arguments. What it builds inside is its own business.
      constructors: '__init__\(\) missing|\b(int|float|len|str|strptime|join|open)\(\) argument|argument must be of type .*received undefined'
      keyword: 'unexpected keyword argument ''(\w+)'''
      signatures: 'TypeError|positional argument|keyword argument'
    examples:
      - {error: "1 validation error for get_weather\ntimeout\n  Input should be a valid integer"}
      - {error: "MCP error -32602: Invalid arguments for tool search"}
      - {arguments: {town: Oslo}, error_type: TypeError, error: "lookup() got an unexpected keyword argument 'town'"}
      - {error_type: java.lang.IllegalArgumentException, error: amount}
      - {error: "json: cannot unmarshal number into Go struct field SearchArgs.query of type string"}
      - result: {code: 40001, msg: 参数 city 不能为空}
      - {tool: page_down, arguments: {page_down: ""}, input_schema: {type: object}, error: "forward() got an unexpected keyword argument 'page_down'"}
    counterexamples:
      - {arguments: {id: 1}, input_schema: {type: object}, error_type: TypeError, error: "_load() missing 1 required positional argument: 'db'"}
      - {arguments: {town: Oslo}, error: "connect() got an unexpected keyword argument 'proxy'"}

  - name: model_code_wrong
    description: The error can only come from a mistake in the model's code, whatever other words it holds.
    when: >
      errored AND runs_code
      AND (match(error_text, code_mistake) OR match(error_text, sql_mistake) OR match(error_text, failed_checks))
      AND NOT match(error_text, barred_file)
    layer: llm
    fault_type: parameter_error
    evidence: "The code that the model wrote is wrong: {error_message}"
    patterns:
      barred_file: ': cannot \w+ .*: (operation not permitted|read-only file system|permission denied\n\(sandbox denied)'
    examples:
      - {tool: bash, arguments: {command: tsc}, result: "Exit code 2\nrateLimit.ts(3,1): error TS2304: no 'timeout' here"}
      - {tool: sql, arguments: {sql: SELECT quota FROM plans}, result: "Error: no such column: quota"}
      - {tool: bash, arguments: {command: timeout -z ls}, result: "timeout: invalid option -- 'z'"}

  - name: tool_timeout
    description: The tool, or a process that it ran, was stopped for taking too long.
    when: errored AND error_status = 0 AND (match(error_text, own_timeout) OR exit_code = 124) AND NOT match(error_text, network_types)
    layer: tool
    fault_type: timeout
    evidence: "The tool ran out of time: {error_message}"
    patterns:
      network_types: '(Read|Connect|Socket|Pool)Timeout|ETIMEDOUT|upstream'
    examples:
      - result: Command timed out
      - {error: "Tool 'build_report' timed out after 30 seconds"}
      - {error_type: subprocess.TimeoutExpired}
      - result: 工具执行超时

  - name: dependency_timeout
    description: The error says that a request, a connection or a query timed out.
    when: >
      errored AND (error_status IN (408, 504, 522, 524) OR exit_code = 28 AND match(arguments, runs_curl)
                   OR match(error_text, network_timeout) OR match(error_text, timeout) AND match(error_text, network)
                   OR match(error_text, socket_wording) AND NOT match(error_types, own_deadlines))
    layer: external
    fault_type: timeout
    evidence: "A dependency took too long: {error_message}"
    patterns:
      # These two words alone are what a Python socket says.
      socket_wording: '(^|\n|: |\(.)timed out\W*(\n|$)'
      own_deadlines: 'asyncio|futures'
    examples:
      - {error: timed out}
      - {error: 'Get "https://api.example.com/v1": context deadline exceeded'}
      - {error_type: java.net.SocketTimeoutException, error: Read timed out}
      - {error: "AxiosError: timeout of 1000ms exceeded"}
      - result: 请求超时，请稍后重试
    counterexamples:
      - {arguments: {query: connection timeout}, error: "No page is titled 'connection timeout'"}

  - name: dependency_unavailable
    description: The error says that a dependency is down, unreachable, over its quota or refusing the tool's credentials.
    when: >
      errored AND (match(error_text, broken_connection) OR match(error_text, outage) OR match(error_text, rate_limit)
                   OR match(error_text, bad_credentials) OR match(error_text, bot_check)
                   OR exit_code IN (7, 35, 52, 56) AND match(arguments, runs_curl))
      AND NOT (runs_code AND match(error_text, made_up_host))
    layer: external
    fault_type: unavailable
    evidence: "A dependency is unavailable: {error_message}"
    patterns:
      made_up_host: '^\w+: [a-z_-]+: name or service not known'
    examples:
      - {error: "connect ECONNREFUSED 10.0.0.7:5432"}
      - {error: "dial tcp: lookup api.example.com: no such host"}
      - {error_type: TypeError, error: fetch failed}
      - result: {error: {message: You exceeded your current quota}}
      - result: "错误：服务暂时不可用"
    counterexamples:
      - result: "Error: flight HAT030 not available on date 2024-05-13"
      - {error_type: FileNotFoundError}

  - name: sandbox_refusal
    description: The interpreter or the shell would not run something that is valid elsewhere.
    when: errored AND runs_code AND match(error_text, sandbox_limit)
    layer: tool
    fault_type: business_logic
    evidence: "The tool does not allow what the model's code needs: {error_message}"
    examples:
      - {tool: python, arguments: {code: import os}, error: Import of os is not allowed}

  - name: interpreter_exception
    description: The exception is about a name that is nowhere in the model's code, so the interpreter or a tool raised it.
    when: >
      errored AND runs_code AND error_sign = 'wording' AND match(arguments, inline_code) AND NOT match(error_text, frames)
      AND (extract(error_text, name) != '' AND position(arguments, extract(error_text, name)) = 0
             AND NOT match(error_text, plain_values)
           OR match(error_text, local_variable) AND position(arguments, 'def ') = 0)
    layer: tool
    fault_type: business_logic
    evidence: "Code that the model did not write raised an exception: {error_message}"
    patterns:
      inline_code: '\w\('
      # An error with a stack is from a whole program, which may have misused a library.
      frames: '(Attribute|UnboundLocal)Error'
      local_variable: 'local variable'
      # A built-in value in the wrong place came from the model.
      plain_values: '''(str|int|float|list|dict|tuple)'' object'
      name: 'object has no attribute ''(\w+)'''
    examples:
      - {tool: python, arguments: {code: "print(load('a'))"}, result: "Error: 'NoneType' object has no attribute 'pages'"}
    counterexamples:
      - {tool: python, arguments: {code: "load('a').pages"}, result: "Error: 'NoneType' object has no attribute 'pages'"}

  - name: model_code_failed
    description: The code, command or query that the model wrote does not run.
    when: >
      errored AND (runs_code OR match(error_message, notebook_cell))
      AND (match(error_text, crash) OR guessed_layer = 'llm'
           OR (error_sign IN ('traceback', 'diagnostic') OR exit_code != 0)
              AND (guessed_layer != 'external' OR guess_confidence < 0.8))
      AND NOT match(error_text, broken_runtime) AND NOT match(error_text, timeout) AND exit_code NOT IN (130, 137, 143)
    layer: llm
    fault_type: parameter_error
    evidence: "The code that the model wrote failed: {error_message}"
    patterns:
      notebook_cell: '(^|\n)(Cell In ?\[\d+\], line|(File )?<ipython-input-)'
    examples:
      - {tool: bash, arguments: {command: gunzip a.gz}, result: "gzip: a.gz: not in gzip format"}
      - {tool: run_query, arguments: {sql: "SELECT id FROM a, b"}, result: "Error: Column 'id' is ambiguous"}
      - {tool: python, result: {error: the matrix is singular}}
      - {tool: python, arguments: {code: int('x')}, result: {exit_code: 1, stderr: "ValueError: not a number"}}
    counterexamples:
      - {tool: bash, arguments: {command: ls}, error: Something went wrong}

  - name: embedded_json_invalid
    description: A JSON parser failed, and an argument is a text that is meant to be JSON and is not.
    when: errored AND match(error_text, unreadable_json) AND match(arguments, almost_json)
    layer: llm
    fault_type: parameter_error
    evidence: "An argument holds JSON that does not parse: {error_message}"
    patterns:
      # Single quotes or bare names, where JSON has double quotes.
      almost_json: '": ?"\[?\{ ?(''|[a-z_]\w*:)'
    examples:
      - {arguments: {filter: "{'open': True}"}, error: "Expecting property name enclosed in double quotes: line 1 column 2 (char 1)"}
    counterexamples:
      - {arguments: {filter: '{"open": true}'}, error: "Expecting value: line 1 column 1 (char 0)"}

  - name: upstream_body_unreadable
    description: A dependency's answer could not be parsed.
    when: errored AND (match(error_text, unreadable_json) OR match(error_text, unreadable_answer)) AND NOT error_quotes_argument
    layer: external
    fault_type: schema_mismatch
    evidence: "A dependency's answer could not be read: {error_message}"
    examples:
      - {error_type: json.decoder.JSONDecodeError, error: "Expecting value: line 1 column 1 (char 0)", upstream: [200]}
      - {error: "SyntaxError: Unexpected token '<', \"<html>\" is not valid JSON"}
      - {error: "invalid character '<' looking for beginning of value"}
      - {error: "json: cannot unmarshal string into Go struct field Forecast.temp of type int"}

  - name: loose_arguments
    description: The call failed, and its arguments have an undeclared name, or a string for a number.
    when: >
      errored AND arguments_state = 'loose'
      AND (error_quotes_argument OR match(error_text, type_errors) OR upstream_state != 'answered' AND guessed_layer = '')
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments break the input schema: {arguments_problem}."
    patterns:
      type_errors: 'TypeError|NoneType|ClassCast|unexpected|expected'
    examples:
      - {arguments: {days: "3"}, input_schema: {properties: {days: {type: integer}}}, error_type: TypeError, error: can only concatenate str}

  - name: tool_exception
    description: The tool's own code raised an exception that no input should cause.
    when: >
      errored AND ((match(error_text, crash) OR match(error_text, bare_key))
                   AND NOT match(error_text, not_found) AND NOT match(error_text, deliberate)
                   OR match(error_text, conversions) AND has_arguments AND NOT error_quotes_argument)
    layer: tool
    fault_type: business_logic
    evidence: "The tool's code raised an exception: {error_message}"
    patterns:
      # People also raise built-in types on purpose, with a sentence about the input.
      deliberate: 'cannot divide|\bunknown \w|must be (positive|between|greater|less|at |one of|non)'
      conversions: 'invalid literal for|could not convert string to|NumberFormatException|strconv\.'
      # Python prints a KeyError as just the key.
      bare_key: '^((failed|(\w+ ){0,2}(error|exception))[^:\n]*: )*''[^''\n]+''(\n|$)'
    examples:
      - {error_type: KeyError, error: "'platinum'", upstream: [200]}
      - {error: "'platinum'"}
      - {error: "Cannot read properties of undefined (reading 'rate')"}
      - {error: "panic: runtime error: invalid memory address or nil pointer dereference"}
      - {error_type: java.lang.NullPointerException}
      - {arguments: {id: 17}, error_type: ValueError, error: "invalid literal for int() with base 10: 'n/a'"}
    counterexamples:
      - {arguments: {order: A17}, error_type: KeyError, error: "'Order A17 not found'"}
