# What an error says, for the calls that structural evidence did not settle. Each pattern describes a kind of error
# across languages and libraries. In `error_text`, URLs read <url>, paths <path>, and the model's values <value>.
sees: suspect
basis: wording

patterns:
  # What a test runner, a compiler or a linter prints. It quotes code and file names, whose words mean nothing.
  failed_checks:
    - 'AssertionError|failed test|\d+ failed\b.* in \d|(?-i:(^|\n)\W*FAIL(ED)?[: \t]+\S*(::|/|<path>|Test|test))|tests?: +\d+ failed|test result: failed'
    - '(^|\n)\S+\.\w{1,5}(:\d+(:\d+)?:|\(\d+,\d+\):) (fatal )?error|\.go:\d+:\d+: |\berror (TS|CS)\d{4}|(^|\n)error\[E\d+\]|\d+ problems? \(\d+ error|found \d+ errors?|failed to compile|could not compile'
  # Told to be silent, it says what went wrong only by its exit code.
  runs_curl: '\bcurl '
  timeouts:
    - 'timed[ _-]?out|time[ _-]?out([^a-z=''"` ]| [^=]|e[rx]|$)|time-?out\W+$|deadline[ _]?(was )?exceeded|exceeded (its |the )?(\w+ )?(deadline|time limit)'
    - 'time limit (of \S+ ?\w* )?exceeded|took (too long|more than \d)|did not (respond|answer|finish|complete|return) (in time|within)'
    - '超时|逾時'
  code_errors:
    - '\b(Key|Index|Attribute|Type|Name|UnboundLocal|ZeroDivision|Assertion|Recursion|Import|ModuleNotFound|Memory|Overflow|NotImplemented|Reference|Range|NoMethod|Unicode(En|De)code|StackOverflow|OutOfMemory|NoClassDefFound|Arithmetic|Lookup)Error'
    - '(NullPointer|NullReference|ClassCast|InvalidCast|IndexOutOf(Bounds|Range)|Arithmetic|DivideByZero|ConcurrentModification|ClassNotFound|NoSuchElement|KeyNotFound|UnsupportedOperation)Exception|StopIteration|InvalidOperation\b'
    - 'object (has no attribute|does not support item|is not (subscriptable|iterable|callable))|(index|bounds) out of (range|bounds)|divi(sion|de) by zero|/ by zero'
    - 'unsupported operand|referenced before assignment|cannot access local variable|not enough values to unpack|too many values to unpack|indices must be|codec can.t (de|en)code|not supported between instances|unhashable type|can only concatenate|__init__\(\) missing|unexpected keyword argument|event loop|coroutine'
    - 'cannot (read|set) propert|cannot destructure|is not a function|is not iterable|is not defined|undefined is not|undefined (method|variable|index)|maximum (call stack|recursion)'
    - 'nil pointer|object reference not set|unwrap\(\)|nil map|(^|\n)panic: |panicked at|interface conversion|segmentation fault|core dumped|out of memory|no module named|cannot find module'
    - '''NoneType''|has no len\(|cannot unpack|cannot be interpreted as an|truth value of|offset-naive|changed size during|empty sequence|iterable argument is empty|from empty list|positional indexer|has no attribute ''|is not a mapping|can.t multiply sequence'
    - 'operation on (a )?closed|unsupported format string|unknown format code|bytes-like object|could not be broadcast|arrays must be of the same|length of values|must be (str|real number|unicode)\w*, (not|bytes)|expected \w+ instance, \w+ found|generator didn.t|cancel scope|can.t pickle'
    - 'assignment to constant|undefined or null to|is not a constructor|before initialization|of (undefined|null)\b|received undefined$|ERR_INVALID_ARG_TYPE|ERR_REQUIRE_ESM|cannot import name|import statement outside|CUDA error|call to a member function'
    - '空指针|数组越界|下标越界|除数为零|内存溢出'

rules:
  - name: dependency_refused
    description: The error quotes a 5xx, a 429 or a refusal of the tool's credentials.
    when: >
      errored AND (error_status IN (401, 402, 403, 407, 429)
                   OR error_status >= 500 AND error_status NOT IN (504, 522, 524)
                      AND NOT (error_status = 500 AND match(error_text, timeouts)))
      AND NOT (runs_code AND match(error_text, failed_checks))
    layer: external
    fault_type: unavailable
    evidence: "A dependency answered {error_status}: {error_message}"
    examples:
      - result: {error: upstream returned 429 Too Many Requests}
      - {error: "Request failed with status code 502"}
      - {error: "query failed: server error: 502"}
      - result: {status: 503, message: Down for maintenance}
    counterexamples:
      - {error: "Order 503 not found"}

  - name: arguments_rejected
    description: The framework or the tool rejected the arguments.
    when: >
      errored AND match(error_text, words) AND NOT (arguments_state = 'valid' AND match(error_text, signatures))
      AND NOT (match(error_text, constructors) AND NOT runs_code) AND NOT (has_arguments AND NOT runs_code
               AND position(arguments, extract(error_text, keyword)) = 0)
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments were rejected: {error_message}"
    patterns:
      # The tool is called with the model's arguments. What it builds inside is its own business.
      constructors: '__init__\(\) missing|\b(int|float|len|str|strptime|join|open)\(\) argument|argument must be of type .*received undefined'
      keyword: 'unexpected keyword argument ''(\w+)'''
      signatures: 'TypeError|positional argument|keyword argument'
      words:
        - 'validation[ _]?(error|exception|failed|for \S+ failed)|failed (to )?validat|ZodError|InvalidToolInput|(Illegal|Invalid)Argument|Argument(Null|OutOfRange)?(Error|Exception)|-32602'
        - '(invalid|bad|wrong|incorrect|illegal|malformed|missing|unknown|unexpected|unsupported)[ _](tool |function |required |mandatory |json |keyword |input |query )*(arg(ument)?s?|param(eter)?s?|input)\b'
        - 'invalid_(type|enum_value|string|value|union)|json_invalid|invalid json input|is a required (property|field)|missing (\w+ ){1,3}required (arg|param)|is not of type|input should be|field required|additional properties|extra inputs'
        - 'arguments? (should|must) (\w+ ){1,2}json|missing \d+ required|takes \d+ positional|multiple values for argument|mandatory input parameters'
        - '\b(argument|parameter|param)s? (\S+ ){0,2}(is |are |was )?(required|missing|invalid|must|should|has type|not (in|valid|allowed))'
        - '(pars|decod)\w+ (the )?(tool |function |json |call )*(arg(ument)?s|input)|arguments (\w+ ){0,3}valid json'
        - '(unmarshal|deserializ|bind)\w* (the )?(tool )?(arg(ument)?s|param(eter)?s)\b|Go struct field \w*(Params|Args|Arguments|Input)\.'
        - '参数[^\n]{0,24}(错误|无效|非法|不合法|不正确|缺失|有误|不能为空|校验|必须|异常)|(缺少|无效的?|非法的?|错误的)\S{0,6}参数|必填'
    examples:
      - {error: "1 validation error for get_weather\ntimeout\n  Input should be a valid integer"}
      - {error: "MCP error -32602: Invalid arguments for tool search"}
      - {arguments: {town: Oslo}, error_type: TypeError, error: "lookup() got an unexpected keyword argument 'town'"}
      - {error_type: java.lang.IllegalArgumentException, error: amount}
      - {error: "json: cannot unmarshal number into Go struct field SearchArgs.query of type string"}
      - result: {code: 40001, msg: 参数 city 不能为空}
    counterexamples:
      - {arguments: {id: 1}, input_schema: {type: object}, error_type: TypeError, error: "_load() missing 1 required positional argument: 'db'"}
      - {arguments: {town: Oslo}, error: "connect() got an unexpected keyword argument 'proxy'"}

  - name: model_code_wrong
    description: The error can only come from a mistake in the model's code, whatever other words it holds.
    when: errored AND runs_code AND (match(error_text, words) OR match(error_text, failed_checks))
    layer: llm
    fault_type: parameter_error
    evidence: "The code that the model wrote is wrong: {error_message}"
    patterns:
      words:
        - '\b(Syntax|Indentation|Name|ModuleNotFound|Import)Error|(^|\n)(Key|Attribute|Index)Error: '
        - 'command not found|(invalid|unrecognized|illegal) option|--help. for more|: cannot (access|stat|open|remove) |syntax error|(^|\n)usage: '
        # A program's own complaint, among whatever the commands before it printed.
        - '(^|\n)[\w./-]+: [^:\n(]+: (no such file or directory|is a directory)'
        - 'unknown (column|table|database)|no such (column|table|function)|(column|table|relation) \S+ does ?n.t exist|error in your SQL'
    examples:
      - {tool: bash, arguments: {command: tsc}, result: "Exit code 2\nrateLimit.ts(3,1): error TS2304: no 'timeout' here"}
      - {tool: sql, arguments: {sql: SELECT quota FROM plans}, result: "Error: no such column: quota"}
      - {tool: bash, arguments: {command: timeout -z ls}, result: "timeout: invalid option -- 'z'"}

  - name: tool_timeout
    description: The tool, or a process that it ran, was stopped for taking too long.
    when: >
      errored AND error_status = 0 AND (match(error_text, words) OR exit_code = 124)
      AND NOT match(error_text, network_types)
    layer: tool
    fault_type: timeout
    evidence: "The tool ran out of time: {error_message}"
    patterns:
      words:
        - '\b(tool|command|execution|process|script|function|task|code|cell|handler|action|job|sandbox|kernel)( call| execution| run| invocation)?( [^\s:]+)?( has| was)? (timed?[ -]?out|exceeded (its |the )?(\w+ )?(deadline|time))'
        # The subject is a tool's name.
        - '^(error: )?(?-i:[a-z]+(_[a-z]+)+) timed out after'
        - '(locator|element|waiting for selector).{0,200}timeout \d|timeout \d(?s:.*)waiting for (locator|selector|element|getBy)|because it took|no new output after|(command|execution) did not (complete|finish) (with)?in|protocolTimeout|stopped due to .{0,24}time limit|TimeoutExpired|Tool\w*Timeout|-32001|timed out while waiting for response to|(工具|命令|执行|任务|脚本|处理|运行)\S{0,4}超时'
      network_types: '(Read|Connect|Socket|Pool)Timeout|ETIMEDOUT|upstream'
    examples:
      - result: Command timed out
      - {error: "Tool 'build_report' timed out after 30 seconds"}
      - {error_type: subprocess.TimeoutExpired}
      - result: 工具执行超时

  - name: dependency_timeout
    description: The error says that a request, a connection or a query timed out.
    when: >
      errored AND (error_status IN (408, 504, 522, 524) OR exit_code = 28 AND match(arguments, runs_curl) OR match(error_text, timeouts) AND match(error_text, words)
                   OR match(error_text, timeouts) AND match(tool, web_tools) AND error_types = '' AND NOT runs_code
                   OR match(error_text, socket_wording) AND NOT match(error_types, own_deadlines))
    layer: external
    fault_type: timeout
    evidence: "A dependency took too long: {error_message}"
    patterns:
      # These two words alone are what a Python socket says.
      socket_wording: '(^|\n|: |\(.)timed out\W*(\n|$)'
      own_deadlines: 'asyncio|futures'
      # Such a tool does little but wait for someone else.
      web_tools: 'web|url|http|fetch|crawl|scrape|download'
      words:
        - '(read|write|connect|connection|socket|pool|request|gateway|api|http|server|headers|body|navigation|statement|lock wait|query|i/o|handshake|network|response)[ _]?(operation |has |was )?timed?[ _-]?out|ETIMEDOUT|ESOCKETTIMEDOUT'
        - 'upstream|<url>|\bhost\b|\b(httpx|httpcore|requests|urllib3?|aiohttp|axios|okhttp|grpc|redis|socket|urlopen)\b|rpc error|DEADLINE_EXCEEDED\W|Client\.Timeout|awaiting headers|timeout of \d+ ?ms|aborted due to timeout|navigating to|page\.goto|\bcurl: \(28\)'
        - '\b(request|connecting|connection|fetching|calling|waiting for|contacting|connect|fetch|download\w*|receiving|navigat\w+|retriev\w+|scrap\w+|crawl\w*|website|remote|ssh|smtp)\b|\b(service|server|api|database|provider|backend)\b|try again later'
        - '请求|连接|网络|网关|接口|上游|读取|响应|服务|数据库'
    examples:
      - {error: timed out}
      - {error: 'Get "https://api.example.com/v1": context deadline exceeded'}
      - {error_type: java.net.SocketTimeoutException, error: Read timed out}
      - {error: "AxiosError: timeout of 1000ms exceeded"}
      - result: 请求超时，请稍后重试
      - {tool: web_search, result: "Error: gave up, timed out after 9 s"}
    counterexamples:
      - {arguments: {query: connection timeout}, error: "No page is titled 'connection timeout'"}

  - name: dependency_unavailable
    description: The error says that a dependency is down, unreachable, over its quota or refusing the tool's credentials.
    when: >
      errored AND (match(error_text, words) OR exit_code IN (7, 35, 52, 56) AND match(arguments, runs_curl))
      AND NOT (runs_code AND match(error_text, made_up_host))
      AND NOT match(error_text, garbled)
    layer: external
    fault_type: unavailable
    evidence: "A dependency is unavailable: {error_message}"
    patterns:
      # The dependency did answer.
      garbled: '(communicating|contacting)[^:\n]*: (incomplete|invalid|malformed|truncated) json'
      made_up_host: '^\w+: [a-z_-]+: name or service not known'
      words:
        - 'connection[ _]?(was |is )?(refused|reset|aborted|closed|error|failed|failure|issue|lost|terminated|pool)|connect(ion)?(Error|Exception)|(?-i:ECONN|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|EPIPE)|broken pipe|socket hang up|fetch failed'
        - '(could ?n.?t|can.?n?.?t|unable to|failed to) (connect|reach|establish|resolve host)|connection to .{0,80}(refused|failed)|(server|remote ?(end)?) ?(disconnected|closed|has gone away)|communications link|RemoteProtocolError|max retries exceeded|too many (connections|clients)'
        - 'no such host|name or service not known|name ?resolution|getaddrinfo|nodename nor servname|unknown ?host|no route to host|unreachable|\bdns (\w+ )?(lookup|resol|error|fail|query)|network ?(error|failure)|net::ERR_(CONN|NAME|INTERNET|NETWORK|ADDRESS|CERT|SSL|HTTP|EMPTY|PROXY|TUNNEL|ABORTED|FAILED|BLOCKED|TOO|SOCKET|QUIC)|proxy ?error|dial tcp'
        - 'ssl ?(error|handshake)|certificate[ _](verify|has expired|signed by)|tls handshake|x509:'
        - '(service|server|backend|upstream|api|provider|database|endpoint|system)[ _]?(is |was )?(temporarily |currently )?(unavailable|not available|down|overloaded|busy|offline|not responding)|temporarily unavailable|(code = |StatusCode\.|^\d+ )unavailable|bad gateway|internal ?server ?error|no healthy upstream|overloaded|(under|for) maintenance|circuit.?breaker|try again later'
        - 'rate.?limit|too ?many ?requests|requests too (quickly|fast|often)|slow down|throttl|quota(s?[ _]?(exc|lim|reach|exhaust|used|is |has |was |for |of )|s?\W*($|\n))|(exceed|insufficient|out.of|over|reached|exhaust)\w*[ _](\w+ ){0,3}quota|resource[ _]?exhausted|(usage|request|api|call|freq\w*) (out of )?limit|(out of|insufficient|not enough) (api )?credits|run out of searches'
        - 'unauthori[sz]ed|unauthenticated|authenticat\w+[ _]?(failed|error|required|needed|exception)|(invalid|incorrect|expired|missing|bad|no)[ _](\w+ )?(api[ _-]?key|credentials|access[ _]token|auth)|(api[ _-]?key|token|credentials?) (\w+ ){0,2}(expired|invalid|revoked|not valid)|ExpiredToken|AccessDenied|access denied for user \S+ \(|\bforbidden( \(|:|\W*$)|is forbidden: '
        - '(api|access|secret|user|app)[ _-]?(key|token)\w*\W+(\w+ ){0,3}(missing|invalid|incorrect|not found)|invalid[ _]?(user|access|app)[ _]?key|auth\w*[ ._]?fail|failed to authenticate|not[ _]auth(ed|enticated|orized to)'
        - '(locate|provide|load|validate) credentials|must be (logged|signed) in|log ?in fail|(missing|insufficient)[ _](\w+ )?scopes?|not subscribed|request_denied|invalid_grant|(missing|invalid|expired) (bearer|session|refresh) token|(credentials?|token): expired|signature\w* ?(does ?not ?match|mismatch|failure)'
        - 'over_\w+_limit|exceeded_the_limit|(daily|monthly|plan.s?) (\w+ ){0,2}limit|credit balance|captcha|enable javascript and cookies|permission to access .{0,80} on this server|(^|\n)access denied$|(ip|you|requests?) (\w+ ){0,3}blocked|lost connection|(^|\n|: )not connected|socket closed|no connection (found|to|available)|(too many|exceeded \d+) redirects|redirects exceeded'
        # Connections that break half-way.
        - 'connection (attempts? failed|broken|dropped|unexpectedly)|socket (disconnected|error|connection)|(transport|channel|stream) (is |was )?(closed|closing|error)|incomplete ?(read|chunked)|ended prematurely|premature close|<url>"?: (unexpected )?EOF|other side closed|empty reply from|remote end hung up|unexpected disconnect|\bcurl:? \(?(6|7|18|35|52|55|56|92)\b'
        - '\[SSL[:\]]|self.signed cert|verify the first cert|local issuer cert|certificate (is not valid|mismatch)|EPROTO|(^|: )failed to fetch\W*$|no (response|reply) (was )?(received|from)|no (endpoints|servers|nodes|brokers|hosts) (are )?available|(check|verify) your (internet|network)'
        # Services that are up, and not serving.
        - '(api|service|server|site|gateway|database) (is )?(not (working|running|reachable|ready)|(temporarily )?(disabled|suspended)|\w* ?starting up)|unable to handle the request|currently loading|at capacity|(upstream|backend|provider) (\w+ )?(error|failure)|internal service error|retry (after|in|later)|(deprecated|discontinued|retired) (api|endpoint)|endpoint is disabled|(^|\n)application error$'
        - '(error|problem|failed) (\w+ )?(communicating|connecting|contacting|reaching)|is not responding|server (\S+ )?is not connected|unable to fetch from \S+$|network restrictions|(server|service|api|provider) returned an? (\w+ )?error\W*($|\n)|\w service error\W*($|\n)|access to this (page|site|website)|host is down|connection to \S+ (was )?(lost|closed)|(unable to|can.?n?.?t|could ?n.?t) access (the )?(\w+ )?(api|service|server)'
        # Defences against robots.
        - 'not a (ro)?bot|bot (detect|protect)|unusual traffic|blocking (requests|your)|ip ?(ban|block)|blocked by (the )?(site|server|cloudflare|waf)|cloudflare (ray|challenge|protect)|verify (that )?you are (a )?human|just a moment\.\.\.'
        # The tool's own account.
        - '(key|token|credentials?) (\w+ ){0,2}(not authori[sz]ed|rejected|disabled|suspended|blocked|required)|requires? (authentication|an? (valid )?(api )?(key|token))|(provide|check|need|set) (your |an? )?(valid )?(api[ _]?key|credentials|access token)|(provide|needs?|missing)[ _](\w+[ _]){1,4}(api[ _]key|credentials)|not accessible by (integration|personal)|user ?key|(invalid|bad|expired) (auth\w* |oauth |jwt )?token\W*($|\n)|(jwt|login|cookies?) (has |have )?expired|denied \(publickey|could not read (username|password) for|\bauth login\b'
        - '(could ?n.?t|can.?n?.?t|unable to) authenticate|security token .{0,40}(invalid|expired)|\b(key|token) (usage )?limit|RequestLimit|TooManyRequests|InvalidClientToken|InvalidAccessKey'
        - 'upgrade (your|to a) (\w+ )?(plan|subscription|account)|premium (subscri|endpoint|plan|feature)|billing (\w+ ){0,2}(limit|not|disabled|required)|payment required|(trial|subscription|licen[cs]e) (has |is )?(expired|ended|inactive)|\b(qps|rpm|tpm)\b|(calls|requests) per (second|minute|hour|day|month)|(query|searches|credits?) (over limit|exhausted|used up)'
        - '网络\S{0,4}(失败|错误|异常|问题|故障)|(系统|服务|服务端)(内部)?(错误|异常|故障)|(系统|服务)\S{0,2}(维护|升级)|频繁|频次|额度\S{0,3}(不足|用[完尽]|耗尽)|欠费|无法访问\S{0,6}(服务|网|接口)|(身份验证|授权|鉴权)\S{0,2}(失败|过期|错误)|检查网络|访问量|人机验证'
        - '服务\S{0,4}(不可用|繁忙|异常|维护)|系统繁忙|服务器\S{0,2}错误|连接\S{0,4}(失败|被拒绝|拒绝|重置|中断)|(无法|拒绝)连接|网络(错误|异常|不可达)|限流|过于频繁|频率\S{0,2}(超|限)|配额|调用\S{0,4}(超限|上限)|鉴权失败|认证失败|未授权|(密钥|令牌|凭证)\S{0,2}(无效|过期|错误)|域名解析|稍后[再重]试'
        - '服务\S{0,4}(无响应|禁用|下线)|(请求|调用|访问|可用)次数|并发\S{0,3}超|签名(错误|无效|校验)|(key|ak|token|cookie) ?\S{0,2}(无效|过期|错误|有误|失效)|(错误|无效)的\S{0,2}(key|token)|反爬'
    examples:
      - {error: "connect ECONNREFUSED 10.0.0.7:5432"}
      - {error: "dial tcp: lookup api.example.com: no such host"}
      - {error_type: TypeError, error: fetch failed}
      - result: {error: {message: You exceeded your current quota}}
      - result: "错误：服务暂时不可用"
    counterexamples:
      - result: "Error: flight HAT030 not available on date 2024-05-13"
      - {error_type: FileNotFoundError}

  - name: unexplained_timeout
    description: Time ran out, and nothing points to a dependency.
    when: errored AND match(error_text, timeouts) AND NOT match(error_text, code_errors) AND NOT match(error_text, settings)
    layer: tool
    fault_type: timeout
    evidence: "The tool ran out of time, and nothing points to a dependency: {error_message}"
    patterns:
      settings: 'timeout\S* (must|should|cannot)|invalid timeout'
    examples:
      - {error_type: asyncio.TimeoutError}
      - {error_type: asyncio.TimeoutError, error: timed out}
      - {error: context deadline exceeded}

  - name: sandbox_refusal
    description: The interpreter or the shell would not run something that is valid elsewhere.
    when: >
      errored AND runs_code
      AND (match(error_text, words)
           OR error_sign IN ('flag', 'error_field', 'wording') AND match(error_text, runner_speaks)
              AND NOT match(error_text, program_speaks))
    layer: tool
    fault_type: business_logic
    evidence: "The tool does not allow what the model's code needs: {error_message}"
    patterns:
      # With no exit code and no stack, these are the runner's words: the code never started.
      runner_speaks:
        - '^[^\n]{0,160}\b(denied|blocked|rejected|forbidden|prohibited|disallowed|disabled|not (allowed|permitted|executed|enabled|configured|installed|initiali[sz]ed)|(allow|white|deny|black)[ -]?list|policy|approval|confirmation|restricted|security|safety|unsafe)\b'
        - '^[^\n]{0,80}\b(session|sandbox|shell|terminal|kernel|container|runtime|interpreter|environment) (\S+ )?(is |has |was )?(not|n.t|died|crashed|exited|expired|closed|terminated|busy|stopped|failed|unavailable)\b|no active (session|sandbox|shell|terminal|kernel)|(禁止|不允许)(执行|使用|访问)|安全检查'
      program_speaks: 'exit(ed with)? code|permission denied|\bsql|group by|aggregate|\bline \d|not found|for user '
      words:
        - 'not permitted to|import of \S+ is not allowed|forbidden (function|access|import|command)|(?-i:\b[A-Z][A-Za-z]+) is not supported'
        - 'command (\S+ )?(is )?(not allowed|blocked)|not in the (allow|white) ?list|read-only (mode|transaction)|only select'
        - 'not supported (by|in) this (environment|sandbox)|max\w* number of (\S+ )?(iterations|operations)|(^|: )blocked: |(was|is) blocked (by|for) |permission to use|was blocked\.'
        - 'access to (\S+ ){1,5}(is )?(not allowed|not permitted|prohibited)'
        - '(interactive|dangerous|destructive) (\w+ )?(commands?|operations?)|not (among|in) the (explicitly )?(allowed|authori[sz]ed)|requires? (\w+ )?approval|rejected by (the )?user|tool use was rejected'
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
      errored AND (runs_code OR match(error_message, notebook_cell)) AND (exit_code != 0 OR NOT match(error_text, opaque))
      AND NOT match(error_text, no_runtime) AND exit_code NOT IN (130, 137, 143)
      AND NOT (error_sign = 'error_field' AND has_arguments AND match(arguments, http_clients)
               AND NOT match(error_text, code_errors))
    layer: llm
    fault_type: parameter_error
    evidence: "The code that the model wrote failed: {error_message}"
    patterns:
      opaque: '^\s*(tool_?error|error|exception)?\s*$|redacted|^(error: )?(an? (\w+ )?error occurred|something went wrong|(unknown|internal) error)[^:]*$|^(error: )?(tool )?(execution |call )?failed\W*$'
      notebook_cell: '(^|\n)(Cell In ?\[\d+\], line|(File )?<ipython-input-)'
      # The command ran, and the error object that it printed is a server's.
      http_clients: '\b(curl|wget) '
      no_runtime: '(sandbox|kernel|container|interpreter|docker daemon) (\w+ ){0,2}(died|crashed|not running|to start)|failed to (start|launch|create) (the )?(sandbox|kernel|container)|no space left|database is locked|\b(chrom(e|ium)|firefox|browser) (\w+ ){0,2}(exited|crashed|failed to (start|launch))|failed to launch (the )?(browser|chrom)|sudo: a (terminal|password) is required|identity unknown|dubious ownership'
    examples:
      - {tool: bash, arguments: {command: gunzip a.gz}, result: "gzip: a.gz: not in gzip format"}
      - {tool: run_query, arguments: {sql: "SELECT id FROM a, b"}, result: "Error: Column 'id' is ambiguous"}
      - {tool: python, result: {error: the matrix is singular}}
      - {tool: python, arguments: {code: int('x')}, result: {exit_code: 1, stderr: "ValueError: not a number"}}
    counterexamples:
      - {tool: bash, arguments: {command: ls}, error: Something went wrong}
      - {tool: bash, arguments: {command: curl -s localhost/a}, result: {error: kaputt}}

  - name: embedded_json_invalid
    description: A JSON parser failed, and an argument is a text that is meant to be JSON and is not.
    when: errored AND match(error_text, words) AND match(arguments, almost_json)
    layer: llm
    fault_type: parameter_error
    evidence: "An argument holds JSON that does not parse: {error_message}"
    patterns:
      words: 'JSONDecodeError|expecting (value|property name|.{3} delimiter)|in JSON at position|is not valid JSON|invalid json'
      # Single quotes or bare names, where JSON has double quotes.
      almost_json: '": ?"\[?\{ ?(''|[a-z_]\w*:)'
    examples:
      - {arguments: {filter: "{'open': True}"}, error: "Expecting property name enclosed in double quotes: line 1 column 2 (char 1)"}
    counterexamples:
      - {arguments: {filter: '{"open": true}'}, error: "Expecting value: line 1 column 1 (char 0)"}

  - name: upstream_body_unreadable
    description: A dependency's answer could not be parsed.
    when: errored AND match(error_text, words) AND NOT error_quotes_argument
    layer: external
    fault_type: schema_mismatch
    evidence: "A dependency's answer could not be read: {error_message}"
    patterns:
      words:
        - 'rca\.upstream_body|JSONDecodeError|expecting value: line|unexpected token .{0,60}JSON|unexpected end of JSON|is not valid JSON|invalid character .{1,6} looking for|cannot unmarshal'
        - 'Json(Parse|Mapping|Syntax|Reader)Exception|MismatchedInput|UnrecognizedProperty|ContentTypeError|unexpected (mimetype|content.type)|not well-formed|XMLSyntaxError'
        - '(incomplete|truncated) json|: (invalid|malformed) json (received|response)|not supported by the \w+Consumer|no consumer: |no suitable HttpMessageConverter'
        - 'error found in #\d+ byte|bad_response|extra data: line|invalid json (response|from)|(response|reply) (\w+ ){0,2}(is missing|missing|lacks|does not contain|not json)|(missing|no) \S+ (\w+ )?in (the )?(api )?response|empty (response|body) from'
        - '(returned|received|got) (an? )?(unexpected|invalid|malformed) (\w+ )?(data|format|json|structure|payload)|unexpected (data|api) (format|structure)|(返回|响应)的?(数据|内容)?(格式|结构)\S{0,2}(异常|错误|不)'
        - '(pars|decod|deserializ)\w+ (the )?(\w+ ){0,2}(response|body|reply)|(invalid|malformed|unexpected|non-json) (\w+ ){0,2}response|(响应|返回)\S{0,6}解析|解析\S{0,4}(响应|返回)'
    examples:
      - {error_type: json.decoder.JSONDecodeError, error: "Expecting value: line 1 column 1 (char 0)", upstream: [200]}
      - {error: "SyntaxError: Unexpected token '<', \"<html>\" is not valid JSON"}
      - {error: "invalid character '<' looking for beginning of value"}
      - {error: "json: cannot unmarshal string into Go struct field Forecast.temp of type int"}
      - {error: "Error communicating with the renderer: truncated JSON"}

  - name: bad_syntax
    description: Text that the model wrote for the tool to parse, such as an edit, a filter or a pattern, does not parse.
    when: errored AND NOT arguments_empty AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "What the model wrote does not parse: {error_message}"
    patterns:
      words:
        - '(syntax|indentation) ?error|invalid syntax|(^|\n)usage: |PatternSyntax|invalid regular expression|语法错误'
        - '(parse|lexical|parsing) error( (on|at|in) |: un(expected|closed))|regex parse error|while (parsing|scanning) an? (block|flow|simple|quoted)|parsing_exception|error in the \w+ query|expecting \S+ (\w+ )?(but )?got|cannot query field|undefined control sequence|no diagram type'
        - 'unterminated (string|character|subpattern|group|quot)|nothing to repeat|unbalanced paren|bad escape|no closing quotation|unknown (shorthand )?(flag|option)|mapping values are not'
    examples:
      - {tool: edit_file, arguments: {text: "def f(:"}, result: "Error: the edit was undone. SyntaxError: '(' was never closed"}

  - name: loose_arguments
    description: The call failed, and its arguments have an undeclared name, or a string for a number.
    when: >
      errored AND arguments_state = 'loose'
      AND (error_quotes_argument OR match(error_text, type_errors) OR upstream_state != 'answered' AND match(error_text, opaque))
    layer: llm
    fault_type: parameter_error
    evidence: "The model's arguments break the input schema: {arguments_problem}."
    patterns:
      type_errors: 'TypeError|NoneType|ClassCast|unexpected|expected'
      opaque: '^\w*$|redacted|an error occurred|execution failed'
    examples:
      - {arguments: {days: "3"}, input_schema: {properties: {days: {type: integer}}}, error_type: TypeError, error: can only concatenate str}

  - name: tool_exception
    description: The tool's own code raised an exception that no input should cause.
    when: >
      errored AND (match(error_text, code_errors) AND NOT match(error_text, deliberate)
                   OR match(error_text, bare_key) AND NOT match(error_text, deliberate)
                   OR match(error_text, conversions) AND has_arguments AND NOT error_quotes_argument)
    layer: tool
    fault_type: business_logic
    evidence: "The tool's code raised an exception: {error_message}"
    patterns:
      # People also raise built-in types on purpose, with a sentence about the input.
      deliberate: '\bnot found|\bno \w+ (\w+ )?(found|with)|cannot divide|index \S+ (is )?out of range\W+\w|no such|does not exist|\bunknown \w|must be (positive|between|greater|less|at |one of|non)'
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
