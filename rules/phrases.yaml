# The phrases that verdicts rest on. Under each name, every line is an example and the RE2 pattern that matches it.
# Case is ignored. Any rule may name a phrase. In `error_text`, URLs read <url>, paths <path>, and the model's values <value>.
#
# In this file, `(?&name)` stands for an earlier phrase.
# A counted gap such as `.{0,80}` makes RE2 a hundred times slower; write `.*`.
# A phrase belongs here only if it means one thing wherever it stands. For other wording, add examples to text_model/.

# ---- How a result says that it is an error, or that it is none. These are matched at the start of a line. ----

error_opening:
  "Unexpected error: x": '(?:(?:an?|tool|api|http|mcp|rpc|sql|server|client|internal|unexpected|unknown|unhandled|uncaught|caught|fatal|runtime|network|connection|request|execution|validation|input|syntax|parse|database|query|system) ){0,3}(?:error|exception|failure|fatal|err)(?:\*\*)?(?: ?[:：!(\[]| [-–—] |\. error:|\.?\s*$|[,.] please| -?\d{3,}:| code:| (?:has )?occurr?ed\b| (?:while|when|during|from|encountered)\b| (?:in|with|for|on|at) [^\n:]{1,60}:| (?-i:[a-z]+ing)\b[^\n:]{0,120}:)'
  "[ERROR] x": '[\[<【](?:tool_(?:use_)?)?(?:error|errno -?\d+|winerror \d+|fatal|failed|exception|错误)[\]>】:]|panic: '
  "KeyError: 'a'": '(?:uncaught )?(?-i:(?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception|Timeout|Fault|NotFound|Denied|Exceeded))(?:[:(]| \[|\s*$)'
  "ENOENT: no such file": '\((?:\w+\.)+\w*Error\)|\d+ validation errors? for |npm (?:ERR!|error)|ORA-\d{5}|SQLSTATE|(?-i:E[A-Z]{4,12}): |<response \[[45]\d\d\]>'
  "Failed to save": 'failed (?:to|while|with|in sandbox)\b|(?:unable to|could ?n[o'']t) \w|failed ?[:：!]|failed\.?\s*$|failed (?:\d+\S* )?tests?\b|something went wrong|permission to use \S+ with command '
  "Command 'make' timed out": '(?:the )?(?:tool|command|request|query|search|operation|(?:code )?execution|validation|authentication|connection|script)(?: call| execution)?(?: [''"`].+[''"`])? (?:has )?(?:failed|timed out|raised|was cancell?ed because)\b'
  "We ran into an error when calling the tool": '(?:i|we) (?:have )?(?:encountered|ran into|hit|got) an? (?:\w+ )?(?:error|exception) (?:\w+ ){1,5}(?:the|this) tool\b'
  "Upload failed: disk full": '(?:[a-z]+ ){1,2}(?:failed|error): [^\d\s]'
  "HTTP 503: try later": '(?:http|status(?: code)?)[ :]+[45]\d\d\s*(?:$|[:(-])|success[:=] ?false|status[:=] ?error\b'
  "Fehler: x": '(?:fehler|erreur|erro|errore|fout|błąd|hata|ошибка|エラー|오류) ?[:：]'
  "查询失败：无": '[^\s，。:：]{0,12}(?:错误|失败|出错|錯誤|失敗)了?\s*(?:[:：!！]|[。.]?\s*$)'
no_error:
  "Errors: none": '(?:errors?|exception|failure|failed|错误|异常|失败)\s*[:：]\s*(?:none|null|nil|false|0|\[\]|n/a|无)\s*(?:$|[\n,，])|.{0,8}(?:无|没有|未发现)(?:错误|失败)'
  "Could not find any flights": '(?:sorry,? )?(?:(?:i|we) )?(?:could ?n[o'']t|unable to|did ?n[o'']t) find (?:any|match|information|relevant|(?-i:[a-z]+[^su\W]s)(?: for\b|\.?$))'
  "No results found.": 'no (?:\w+ ){0,2}(?:results?|matches|data) (?:were |was )?(?:found|returned)|(?:未找到|没有找到|未查询到).{0,12}(?:相关|匹配|符合|任何|结果)'
# An empty result in the form of an error. Only the query may follow: anything more could be a cause.
none_found:
  "No flights found": '(?:error: )?(?:no (?:\w+ ){0,2}?([a-z]+[^su\W]s|data) (?:were |was )?(?:found|returned|matched)|no results|no se encontraron [^.,;]+|\w+ (?:has|did) ?n[o'']t return(?:ed)? any results)(?: (?:for|matching) [^.,;\n]{1,200})?\.?$'
command_not_run:
  "This command requires approval": '\W?(?:the |this |your )?(?:bash )?(?:command|code|execution)(?: ".{0,200}"| execution)? (?:(?:is|was|has been) )?(?:not (?:executed|run|allowed|permitted)|blocked|denied|rejected|requires (?:\w+ )?(?:approval|confirmation)|contains multiple operations|has no new output after|did not (?:complete|finish) (?:with)?in)\b'

# ---- Found anywhere in a text ----

program_complaint:
  "sh: gti: not found": ': (?:(?:command )?not found$|no such file or directory|permission denied|(?:is|not) a directory|syntax error|unexpected eof|no module named|operation not permitted|(?:fatal )?error(?: \w+)?:)'
  "cp: cannot stat a": '^[\w./-]+: (?:[^:]+: )?(?:cannot|can''t|unable to|failed to|invalid|illegal|unrecognized|unknown \w+|missing \w+|not in \w+ format|(?:\w+ )?parse error)(?:[ :]|$)'
  "fatal: bad object": '^(?:error|fatal)(?:\[\w+\])?: [^(]|^(?-i:E: |FAIL(?:$|\s)|FAILED (?:\S+::|\(\w+=))|^=* ?\d+ (?:failed\b|errors? in \d)|^BUILD FAIL|^error from server|^npm (?:ERR!|error)'
  "curl: (7) no": '^try ''.+ --help''|^curl: \(\d+\)|^make.*: \*\*\*|^(?:killed|aborted)$|^node\.js v\d+\.|\(core dumped\)$|is not recognized as (?:an internal|the name)|the following (?:error|exception)|^\W*(?:the )?(?:command|execution|process) timed out'
bot_check:
  "Verify you are human": 'enable javascript and cookies|verify(ing)? (that )?you are (a )?human|checking (if the site connection|your browser)|unusual traffic from your|just a moment\.\.\.|(confirm|prove) (that )?you.{1,3}re not a (ro)?bot|are you a robot\?|attention required! \| cloudflare|you have been blocked|complete the (security check|captcha)|press (&|and) hold to confirm|pardon our interruption|人机验证'
# The whole of an error that says nothing.
no_details:
  "Tool execution failed.": '^\s*(tool_?error|error|exception)?\s*$|redacted|^(error: )?(an? (\w+ )?error occurred|something went wrong|(unknown|internal) error)[^:]*$|^(error: )?(tool )?(execution |call )?failed\W*$'
one_word:
  "E1042": '^\s*[!-~]*\s*$'

unknown_tool:
  "Unknown tool: a": '(unknown|unavailable|unrecogni[sz]ed|no such)[ _]?tool|invalid tool( name|:)|tool_?not_?found|(unsupported|unrecogni[sz]ed) tool|is not a valid (tool|action)|no (tool\w*|function) (named|called|found|with the name)|(^|: )invalid action[.:!]|-32601|未知的?工具'
  "Tool 'a' not found": '(^|\n|: )(the )?tool (with name |named )?([^\s:]+ )?(is |was )?(not (found|registered)|does not exist)'
bad_result:
  "Output validation error": 'rca\.invalid_output|output[ _]?(schema )?validation|ResponseValidationError|validation errors? for (\w+(?-i:Output)|TextContent|\w*ToolResult)\b|invalid (tool |tools/call )?(result|structured content)|has an output schema but|structured content does not match'
  "Decimal is not JSON serializable": 'not JSON serializable|unable to serialize|circular structure|failed to be simplified'
not_permitted:
  "Permission to use bash has been denied": '^(error: )?permission to (use|run|call|execute) (\S+ with command |.*\b(denied|refused))|requested permissions to|^(\S+ ){0,4}hook (error|failed|blocked|denied)|tool (\S+ )?is (currently )?(disabled|not enabled)'
edit_mismatch:
  "String to replace not found": '(edit|changes?|patch) (was |were |has |have |could |does )?not (been |be )?appl|no replacement was|introduced (new )?syntax error|hunk \S+ failed|old[_ ]?(str|string|text)\b.*(not (found|unique|appear|match)|the same)|(string|text) to replace|find (expected|context) lines|patch verification'
too_large:
  "prompt is too long": 'context[ _](length|window)|prompt is too long|exceeds? (the )?max\w* (\w+ ){0,2}tokens|(output|response|result) (is |was )?too (large|long)'
bad_arguments:
  "Invalid arguments for tool": 'validation[ _]?(error|exception|failed)|ZodError|InvalidToolInput|(Illegal|Invalid)Argument|-32602|(invalid|bad|malformed|missing|unknown|unexpected)[ _](tool |function |required |json |keyword |input )*(arg(ument)?s?|param(eter)?s?|input)\b'
  "'a' is a required property": 'invalid_(type|enum_value)|json_invalid|is a required (property|field)|have required property|missing \d+ required|is not of type|input should be|field required|additional properties|takes \d+ positional|multiple values for argument'
  "Parameter a is required": '\b(argument|parameter|param)s? (\S+ ){0,2}(is |are |was )?(required|missing|invalid|must|should|not (given|provided|specified))|(pars|decod|unmarshal)\w* (the )?(tool |function |json |call )*arg(ument)?s|Go struct field \w*(Params|Args|Input)\.|参数[^，。\n]*(错误|无效|不合法|不能为空)|缺少\S{0,6}参数'
# What a test runner, a compiler or a linter prints. It quotes code and file names, whose words mean nothing.
failed_checks:
  "1 failed in 0.2s": 'AssertionError|failed test|\d+ failed\b.* in \d|(?-i:(^|\n)\W*FAIL(ED)?[: \t]+\S*(::|/|<path>|Test|test))|tests?: +\d+ failed|test result: failed'
  "a.c:3:1: error: x": '(^|\n)\S+\.\w{1,5}(:\d+(:\d+)?:|\(\d+,\d+\):) (fatal )?error|\.go:\d+:\d+: |\berror (TS|CS)\d{4}|(^|\n)error\[E\d+\]|\d+ problems? \(\d+ error|found \d+ errors?|(failed to|could not) compile'
code_mistake:
  "NameError: x": '\b(Syntax|Indentation|Name|ModuleNotFound|Import)Error|(^|\n)(Key|Attribute|Index)Error: |syntax error|invalid syntax'
  "ls: invalid option": 'command not found|(invalid|unrecognized|illegal) option|--help. for more|: cannot (access|stat|open|remove) |(^|\n)usage: |(^|\n)[\w./-]+: [^:\n(]+: (no such file or directory|is a directory)'
sql_mistake:
  "no such column: a": 'unknown (column|table|database) |no such (column|table|function)|(column|table|relation) \S+ does ?n.t exist|error in your SQL'
time_ran_out:
  "Tiempo de espera agotado": 'zeitüberschreitung|délai (d.attente|de la requête)[^.]*(dépassé|expiré)|tiempo de espera agotado|se agotó el tiempo|tempo limite (excedido|esgotado)|excedeu o tempo limite|tempo scaduto|time-out opgetreden|время ожидания[^.]* истекло|(истекло|превышено) время ожидания|(przekroczono|upłynął) limit czasu|zaman aşımına uğra|タイムアウトしました|시간이 초과되'
timeout:
  "timed out": 'timed[ _-]?out|time[ _-]?out([^a-z=''"` ]| [^=]|e[rx]|$)|time-?out\W+$|deadline[ _]?(was )?exceeded|did not (respond|answer) (in time|within)|超时'
  "Zeitüberschreitung": '(?&time_ran_out)'
own_timeout:
  "Command timed out": '\b(tool|command|execution|process|script|function|task|code|cell|handler|job|sandbox|kernel|(rip)?grep|glob)( call| execution| run| search)?( [^\s:]+)?( has| was)? timed?[ -]?out|^(error: )?(?-i:[a-z]+(_[a-z]+)+) timed out after|\b((rip)?grep|glob) (error|failed):.*time[d ]*out|because it took|no new output after|TimeoutExpired|-32001|(工具|命令|执行)\S{0,4}超时'
  "locator.click: Timeout 500ms": '(locator|waiting for selector).*timeout \d|timeout \d(?s:.*)waiting for (locator|selector|element|getBy)'
network_timeout:
  "Read timed out": '(read|write|connect|connection|socket|pool|request|gateway|api|http|headers|navigation|statement|lock wait|i/o|handshake|network)[ _]?(operation |has |was )?timed?[ _-]?out|E(SOCKET)?TIMEDOUT|timeout of \d+ ?ms exceeded|(请求|连接|网络|接口)\S{0,2}超时'
network:
  "httpx": 'upstream|<url>|\b(host|httpx|httpcore|requests|urllib3?|aiohttp|axios|grpc|urlopen|request|connecting|fetching|service|server|api|database)\b|rpc error|(?-i:DEADLINE_EXCEEDED)|page\.goto|curl: \(28\)'
broken_connection:
  "Connection refused": 'connection[ _]?(was )?(refused|reset|aborted|closed|error|failed|attempts failed)|connect(ion)?(Error|Exception)|(?-i:ECONN|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH)|socket hang up|fetch failed|(could ?n.?t|can.?n?.?t|unable to|failed to) (connect|establish|resolve host)|server disconnected without|remote ?(end closed|disconnected)|max retries exceeded|连接\S{0,2}(失败|被拒绝)'
  "getaddrinfo failed": 'no such host|name or service not known|name ?resolution|getaddrinfo|unknown ?host|no route to host|network (error|is unreachable)|net::ERR_(CONN|NAME|INTERNET|CERT|SSL|HTTP)|proxy ?error|dial tcp|ssl ?error|certificate[ _]verify|网络(错误|异常)'
  "Verbindung zum Server fehlgeschlagen": '(verbind|conne[xs]|conex|połącz|bağlant).*(fehlgeschlagen|mislukt|échoué|fallado|falhou|fallita|non riuscita|nie powiodło|başarısız)|(fall[oó]|falha|échec|impos+i[bv]|no se pudo|foi possível) .*\bconn?e[xcst]|не удалось (подключ|соедин)|接続(に失敗|できません)|연결(에 실패|할 수 없)'
outage:
  "Service unavailable": '\b(service|server|backend|upstream|api|provider|database|db)[ _]?(is |was )?(temporarily |currently )?(unavailable|unreachable|down|overloaded)|(code = |StatusCode\.)unavailable|bad gateway|internal ?server ?error|no healthy upstream|服务\S{0,4}(不可用|繁忙)'
  "Dienst nicht erreichbar": '(dienst|servi[cçz]|server|serveur|servidor|serwer|usługa|сервис|сервер|hizmet)[^.,]*(nicht (verfügbar|erreichbar)|niet (beschikbaar|bereikbaar)|indispon|(no está|non è|non|no) [^.,]*disponib|niedostępn|недоступ|kullanılamıyor)|サービス[^。]*利用できません|서비스를 [^.]*사용할 수 없'
rate_limit:
  "Rate limit exceeded": 'rate.?limit|too ?many ?requests|throttl|quota[ _](exc|lim|reach|exhaust|used)|(exceed|insufficient|out.of|over)\w*[ _](\w+ ){0,3}quota|resource[ _]?exhausted|over_\w+_limit|credit balance|限流|过于频繁|配额'
bad_credentials:
  "Invalid API key": 'unauthenticated|authentication[ _]?(failed|error|required)|requires authentication|(invalid|incorrect|expired|missing|bad|no)[ _](\w+ )?(api[ _-]?key|credentials|(access|bearer)[ _]token|auth\b)|(api[ _-]?key|access token|credentials) (\w+ ){0,2}(expired|invalid|revoked|not valid)|(^|: )(forbidden|unauthori[sz]ed)\W*$|is forbidden: |ExpiredToken|invalid_(grant|client)|鉴权失败'
sandbox_limit:
  "Import of os is not allowed": 'not permitted to|import of \S+ is not allowed|forbidden (function|access|import|command)|(?-i:\b[A-Z][A-Za-z]+) is not supported|not in the (allow|white) ?list|read-only (mode|transaction)|only select|(was|is) blocked\b|requires? (\w+ )?approval|command (\S+ )?(is )?(not allowed|blocked)|^blocked: |contains multiple operations|sandbox denied'
  "touch: a: Operation not permitted": 'operation not permitted|read-only file system'
broken_runtime:
  "The kernel died": '(sandbox|kernel|container|docker daemon|browser) (\w+ ){0,2}(died|crashed|not running)|failed to (start|launch|create) (the )?(sandbox|kernel|container|browser)|no space left|database is locked|(?-i:\bE(NXIO|MFILE|NOMEM|NOSPC)\b)|\bspawn(Sync)? \S+ (?-i:E[A-Z]+)'
unreadable_json:
  "Expecting value: line 1": 'JSONDecodeError|expecting (value: line|property name|.{3} delimiter)|unexpected token .*JSON|unexpected end of JSON|is not valid JSON|invalid character .{1,6} looking for|cannot unmarshal|Json(Parse|Mapping)Exception'
unreadable_answer:
  "Could not parse the response": 'rca\.upstream_body|ContentTypeError|(pars|decod|deserializ)\w+ (the )?(\w+ ){0,2}response|(invalid|malformed|unexpected|non-json) (\w+ ){0,2}response|响应\S{0,4}解析'
# An exception that no input should cause.
crash:
  "KeyError": '\b(Key|Index|Attribute|Type|Name|UnboundLocal|ZeroDivision|Assertion|Recursion|Import|ModuleNotFound|Memory|NotImplemented|Reference|NoMethod|Unicode(En|De)code)Error|(NullPointer|NullReference|ClassCast|IndexOutOf(Bounds|Range))Exception'
  "name 'x' is not defined": 'object (has no attribute|is not \w+able)|has no (attribute ''|len\()|''NoneType''|(list|tuple|string|error:) index out of range|division by zero|unsupported operand|local variable ''|values to unpack|indices must be|codec can.t|not supported between instances|unhashable type|can only concatenate|__init__\(\) missing|unexpected keyword argument|name \S+ is not defined|no module named|maximum (call stack|recursion)'
  "x is not a function": 'cannot (read|set) propert|cannot destructure|is not (a function|iterable)|cannot find module|nil pointer|object reference not set|(^|\n)panic: |panicked at|segmentation fault'
# A sentence that only says that the call failed or was refused. It names no cause, so no rule reads it.
did_not_work:
  "No se pudo guardar": '^(no se (pudo|ha podido)|não foi possível|impossible d|impossibile |nie udało się|falha (ao|na|no) |échec d|fehler beim|error al |erro ao |无法)|не удалось|konnten? nicht .*werden|^kan .* niet \w+en\.?$'
  "Speichern fehlgeschlagen.": '^\D*(fehlgeschlagen|mislukt|a échoué|ha fallado|falhou|non riuscit[ao]|nie powi\S+ się|başarısız oldu|[ae]medi|[ae]madı|に失敗しました|できませんでした|실패했습니다)[.。]?$'
  "Zugriff verweigert": 'zugriff verweigert|accès refusé|acceso denegado|acesso negado|accesso negato|toegang geweigerd|доступ запрещ|odmowa dostępu|erişim reddedildi|アクセスが拒否|접근이 거부'
missing_setup:
  "ffmpeg is not installed": 'environment variable|not (properly )?(configured|installed|initiali[sz]ed|implemented)|executable (file )?(not found|doesn.t exist)|command not found|not find (chrom|firefox)|(pip|npm|apt|brew|playwright) install|(?-i:[A-Z]+_[A-Z_]+)\W? (is )?not set|\b(ffmpeg|pandoc|libreoffice|tesseract|chrom(e|ium)) (is )?not found|未(配置|安装)'
retired:
  "This tool is deprecated": '\b(tool|operation|function|action) (is |has been |was )(no longer supported|deprecated|retired|obsolete|superseded)|(工具|功能)已(弃用|废弃)'
business_rule:
  "Insufficient funds": 'insufficient[ _](funds|balance|stock|inventory)|not enough (balance|funds|stock|seats|money)|(balance|stock) is not enough|not available on (date )?(<value>|\d)|can only be (cancell?ed|modified|returned|exchanged)|out[ _]of[ _]stock|sold out|fully booked|(card|payment|charge)[ _](was )?declined|(not |in)eligible|non-?refundable|余额不足|库存不足'
  "The order has already shipped": '\balready (been )?(\w+ed|paid|sent|taken|exists|in use)\b|(window|period|deadline) (\w+ ){0,4}(passed|closed|expired|ended|e?lapsed|is over|run out)|(is|has been) (frozen|suspended|not enabled)|can(not|.t) be (cancell?ed|modified|refunded|returned|changed|exchanged)|robots\.txt.*(not allowed|disallow)|(against|violates) (\w+ ){0,3}polic|无法(取消|退)'
  "Illegal state transition": '(invalid|illegal) (state|status)[ _]transition|can(not|.t) (change|move|go|transition) (\w+ ){0,2}\w*(status|state) from '
  "Read it first before writing": 'read it (first|again) before|^(error: )?not (permitted|allowed) to '
not_found:
  "Order 7 not found": 'not[ _]?found|do(es)? ?n.?t ?exist|no ?such|ENOENT|(could ?n.?t|can.?n?.?t|unable to) (find|locate)|could not be found|\bno \w+ (\w+ )?(found )?(with|named) |unknown (\w+ ){0,2}\W?<value>|(is|not) a directory|不存在|未找到|找不到'
  "Pedido no encontrado": 'nicht gefunden|existiert nicht|introuvable|n.existe pas|\bn[aã]?o (foi |fue )?(encontrad|existe\b)|non trovat|не найден|не существует|見つかりま|存在しま|찾을 수 없|没有找到|查无'
# Looser words for a missing value, and words about its form. They only say whether to ask who gave the value.
not_known:
  "Unknown city": '(not|n.t) (be )?(exist|found|find|locate|recogni[sz]e)|\bunknown|\bunrecogni[sz]ed|\bno (\w+ ){1,3}(found|with|named|exists|match)|no longer exists|no se encontr|未知'
about_form:
  "must be one of": '\bformat\b|one of|\bexpected|must be|\b(unknown|unrecogni[sz]ed) (argument|parameter|option|field|key|flag)|(valid|allowed|supported) (values|options)|to replace|old_(str|text)|格式'
wrong_value:
  "Invalid date": '(^|: |\. )(invalid|malformed|unsupported|unrecogni[sz]ed) \w|is (invalid|required)|required (field|parameter|argument)s?\b|(should|must) (match|be in \S+ format)|not (a |an )?valid\b|does not match format|must be (an? |between|one of|greater|less|positive|at (least|most)|after|before)|(cannot|must not) be (empty|null|negative)|out of (range|bounds)|outside (of )?(the )?allowed|(^|: )no (\w+ ){1,3}(provided|specified|given)\b|\w not provided\.?$|did you mean|不能为空|格式\S{0,2}(错误|不正确)'
  "Ungültiges Datum": '^(ungültige?[mnrs]?|ongeldige?|nieprawidłow[aey]|geçersiz|неверн(ая|ый|ое)|некорректн(ая|ый|ое)) |^(\S+ ){1,3}(invalide|inválid[ao]|no válid[ao]|non valid[ao])\.?$|が無効です|올바르지 않습니다|^\S{1,8}无效。?$'
wrong_sum:
  "The shares do not add up": '(not|n.t|must|should) (add up|sum (up )?to)\b|\b(amounts?|totals?|sums?|debits?) (\S+ ){0,3}(do(es)? ?n.?t|must) (match|equal|balance)|\b(amount|total)[ _]mismatch|(金额|总额|合计)[^，。\n]*(不一致|不符|不匹配)'

# ---- What a conversation says about a value ----

as_example:
  "Ids look like ": '(?:e\.g\.|example|instance|such as|looks? like|format|例如|比如|如[:： ])[^.\n。]{0,30}$'
number_label:
  "no.": '\bid|\bnumber|\bno\.|#|号|订单'
as_place:
  "No column total in the file ": '\b(?:in|within|under|from) (?:the )?(?:\w+:? )?\W?$'
second_thought:
  "Sorry, I meant": '\b(i meant|typo|mistyped|my mistake|correction|scratch that|instead|wrong (one|id|number))\b|(写|打|说|输)错|应该是|更正'
# Agents that call tools through plain text feed the results back as the user's messages.
observation:
  "Observation: 3 rows": '\s*(?:observation|<tool_res|tool (?:result|output)|execution result|exitcode)'

# ---- A call that a person refused, or that was called off ----

a_role:
  "reviewer": 'user|human|operator|reviewer|approver|supervisor|manager|admin|administrator|owner|team lead'
a_person:
  "the duty manager": '((the|an?|your) ([\w-]+ )?)?(?&a_role)'
turned_down:
  "declined": 'rejected|denied|declined|refused|disapproved|vetoed|cancell?ed|not (been )?(approved|confirmed)'
a_call:
  "tool call": '(tool|function)( call| use| execution| invocation)?|execution'
an_action:
  "patch": '(?&a_call)|call|action|operation|command|request|edit|changes?|patch|permission|approval|confirmation'
result_label:
  "Error: ": '[^\pL\pN]*((tool_use_)?error|result|message|status|output|reason|content|blocked)?[^\pL\pN]*'
person_refused:
  "The user rejected the tool call": '^(?&result_label)(?&a_person) (has |explicitly )?((?&turned_down)|did( not|n''t) (approve|allow|confirm|authori[sz]e|permit))\s*($|[.:;,!"(]|to |it\b|(the |this |that |your )?(?&an_action))'
  "The user chose not to proceed": '^(?&result_label)(?&a_person) (does( not|n''t) want|chose not) to (proceed|take this action|run|continue)'
  "The edit was vetoed by a reviewer": '^(?&result_label)((the |this |your )?(\w+ )?(?&an_action)( \S+){0,3} (was |is |has been )?)?((?&turned_down)|aborted) by (?&a_person)\b'
  "Tool call denied.": '^(?&result_label)((the |this )?(?&a_call)( \S+)? (was |is |has been )?(rejected|denied|declined|not approved)\s*($|[."])|(approval|confirmation) (was )?(rejected|denied|declined|refused|not (granted|given))|not approved[."])'
  '{"denied": true}': '^(?&result_label)(denied"\s*:\s*true\s*(\}|,\s*"reason")|type"\s*:\s*"execution-denied)'
  "用户拒绝了该操作": '^(?&result_label)用户已?(拒绝|取消)了?(该|此|本次)?(工具|操作|执行|调用)'
speaks_of_refusal:
  "Not sent, as the owner said no": '\b(?&a_role) (\w+ )?(rejected|denied|declined|refused|said no|did( not|n''t) (approve|allow|confirm))|(?&turned_down) by (?&a_person)\b'
call_dropped:
  "Skipped because another tool failed": '^(?&result_label)(sibling tool call (errored|failed)|((the |this )?(?&an_action)( \S+){0,4} (was |is )?)?(cancell?ed|skipped|aborted|not (executed|run))\b[^\n]{0,40}\b(sibling|parallel|another|other|previous|earlier|prior) (\w+ )?(tool|call|message))'
  "Request interrupted by user": '^(?&result_label)(request |(?&a_call) )?(was )?interrupted by (?&a_person)'
