# Errors that a tool words on purpose: about its set-up, its business rules, or a value that it was given. Their words
# are ordinary ones, so they are read after those of dependencies and exceptions.
sees: suspect
basis: wording

rules:
  - name: tool_environment
    description: Something that the tool needs on its own side is missing or broken.
    when: >
      errored AND (match(error_text, words) OR exit_code IN (126, 127)
                   OR match(error_text, own_resources) AND NOT error_quotes_argument AND arguments_state != 'unchecked'
                   OR extract(error_message, file_name) != '' AND position(arguments, extract(error_message, file_name)) = 0
                      AND has_arguments AND NOT error_quotes_argument AND NOT match(arguments, paths)
                   OR match(error_text, own_queries))
    layer: tool
    fault_type: business_logic
    evidence: "The tool is not set up to run: {error_message}"
    patterns:
      words:
        - 'environment variable|not (configured|installed|initiali[sz]ed|implemented)|misconfigur|\bno (\w+ ){1,2}configured|is not enabled|config(uration)? ?(error|file (is |was )?(missing|not found\W*$))|failed to (launch|start|spawn|initiali[sz]e)|(could ?n.?t|can.?n?.?t) find (chrom|firefox|\w* ?(browser|driver|binary|executable))|executable (file )?(not found|doesn.t exist)|command not found'
        # Programs, libraries and settings.
        - '(^|[.:!,] |(please|to|must|either|try|pip|npm|apt|brew|playwright) )install\b|\buv add |(package|library|module|plugin|extension) (is )?required|package not (found|available)[.,]|be imported|\b(set|export|requires?|configure) (the |your )?\W?(?-i:[A-Z]+_[A-Z_]+)\b|missing (optional |system )?(dependenc|librar|package)|shared (object|librar)|X server|\$DISPLAY|is it installed|no (supported )?browser (was )?found|(in|to|on) (your |the )?(system )?(?-i:PATH)\b|(?-i:[A-Z]+_[A-Z_]+)\W? (is |was )?(not (set|defined|found)|missing|must be set)'
        - '\b(python3?|module|ffmpeg|ffprobe|pandoc|libreoffice|soffice|tesseract|poppler|graphviz|java|node|npx|chrom(e|ium)|\w+driver)\W? (is |was )?not (found|available)|only (works|supported|available) on (windows|mac|linux)|unsupported (platform|operating system)|请先?安装|环境变量'
        # A browser or a process that the tool keeps.
        - '(target|session|browser|page|context) (has been |was |is )?(closed|crashed|disconnected)|detached frame|context was destroyed|address already in use|EADDRINUSE|(process|worker|thread|browser) (\w+ ){0,2}(exited|terminated|crashed|died)'
        - '(?-i:\bE(NXIO|[MN]FILE|NOBUFS|NOMEM|NOSPC|BADF|BUSY|ROFS|IO|XDEV|2BIG|NOEXEC)\b)|\bspawn(Sync)? \S+ (?-i:E[A-Z]+)|(posix|uv)_spawn|maxBuffer|no space left|disk (is )?full|read-only file system|too many open files|(sandbox|kernel|container) (\w+ )?(died|crashed)|database is locked|unable to open database|未配置|未安装|未初始化|磁盘'
      own_resources: '(no such file or directory|ENOENT)\b.{0,30}[/\\.]\w'
      # With no schema, a missing file is the tool's own only if nothing in the arguments could have named it.
      file_name: '(?:no such file or directory|ENOENT)\b[^\n]*[/\\]([\w-]+)'
      paths: '[/\\]|\w\.\w|path|file|dir|folder|name'
      own_queries: 'no such (table|column): \w|unknown column .\w|(relation|column) .?\w\S* does not exist|error in your SQL'
    examples:
      - {error: Failed to launch the browser process}
      - {arguments: {query: notes}, error: "(sqlite3.OperationalError) no such table: project"}
      - {arguments: {city: Oslo}, input_schema: {type: object}, error: "[Errno 2] No such file or directory: '/etc/tool/rates.csv'"}

  - name: tool_retired
    description: The tool says that it is no longer to be used.
    when: errored AND match(error_text, words)
    layer: tool
    fault_type: business_logic
    evidence: "The tool is no longer to be used: {error_message}"
    patterns:
      words: '\b(tool|operation|function|action) (is |has been |was )(no longer supported|deprecated|retired|obsolete|superseded)|(工具|功能)已(弃用|废弃)'
    examples:
      - {arguments: {id: 7}, error: This operation is no longer supported. Use find_order.}

  - name: value_not_accepted
    description: The tool takes no value of this kind, and the model could have sent another.
    when: errored AND NOT arguments_empty AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "The tool does not take the value that the model sent: {error_message}"
    patterns:
      words:
        - '(paths?|urls?|characters?|values?|extensions?|formats?|types?|fields?|propert\w+|schemes?) (\S+ )?(is |are )?not (allowed|permitted|accepted)|outside (of )?(the )?(allowed|workspace|project|root|working)|path traversal|not (in|within|under) (the |an )?allowed'
        - '\b(element|index|selector|ref) (\S+ ){0,2}(is )?not available|not available\W+(\w+ ){0,2}(available \w+:|choose)|\b(column|field|language|option|format|attribute|metric) (\S+ )?is not available'
        # Parameters that do not go together.
        - '(cannot|can.t|may not|must not) (both )?be (combined|mixed|(used|set|provided|specified|passed) (together|with|when))|(cannot|can.t) both|(provid|specify|us|pass|set)\w* both|not (allowed|permitted)\W+(please )?(provide|specify|pass) |not both|only be (used|set) (with|when)|(in|not )compatible with \w+[_=]'
        - '(^|: |\. )(invalid|unknown|unsupported) (\w+ ){0,2}(format|syntax|index|range|type|value)\b'
        - 'can only be (\d|between|one of|an? )|only \S+ (\w+ ){0,3}(is |are )(supported|accepted)|(仅|只)支持'
    examples:
      - {arguments: {path: /etc/hosts}, result: "Error: Access denied - path outside allowed directories"}
      - {arguments: {path: a.doc}, result: "Error: only PDF files are supported"}

  - name: business_refusal
    description: The tool refused on a business rule.
    when: errored AND (error_status IN (409, 412, 423, 451) OR upstream_state = 'failed' AND upstream_status IN (409, 412, 423, 451) OR match(error_text, words))
    layer: tool
    fault_type: business_logic
    evidence: "The tool refused: {error_message}"
    patterns:
      words:
        - 'insufficient|not enough|out[ _]of[ _]stock|sold out|fully booked|no (\w+ )?(seats|rooms|slots|availability)|(not|no longer) available|declined|(not |in)eligible|not (permitted|allowed)|prohibited|disallowed|(against|violat\w+|by|per|under) (\w+ ){0,3}polic|policy (violation|does not|forbids)|non-?refundable'
        - '\balready\b|can only be|only \w+ (\w+ )?can|(exceeds?|over|above|below) (the |your |its )?(\w+ ){0,2}(limit|balance|allowance|budget)|limit (exceeded|reached)'
        - '\b(is|are|was|has been|has) (frozen|locked|suspended|closed|blocked|disabled|inactive|expired|archived)|(window|period) (has )?(passed|closed|expired|ended)|requires? (\w+ )?approval|is (waiting to start|not (ready|running|active)|still \w+ing)|Business\w*(Error|Exception)|IllegalState'
        - '(permission|access|is|was|been) denied|(not|n.t) (been )?granted|EACCES|EPERM|not the owner|does not belong to|not (writable|logged in)|read-?only|yourself|your own'
        - ', so you cannot|no (\w+ ){1,2}(is (currently )?)?(open(ed)?|loaded|active|selected)\b[.,]|no (\w+ ){1,2}is (currently )?(open|loaded|active)|no (active|open|current) \w+\W*($|\n)|(reus|repeat)\w+ the (exact )?same'
        - '(must|should) be (\w+ ){0,2}(the (original|current|existing))|exceeded (the |your |its )?(\w+ ){0,2}(limit|balance|budget)|\bfor an? (pending|closed|cancell?ed|delivered) |no (\w+ ){1,2}available|权限不足|没有权限|无权'
        # The thing is in another state than the action needs.
        - '\b(is|are) not (in )?(an? )?(\w+ )?(status|state|stock)\b|(with|in|current) (status|state)\W+(is |of )?\W?(<value>|\w+(ed|ing))\b|(must|needs? to|ha(s|ve) to) be (\w+ed|active|pending|open|paid|empty|running|on|off) (to|before|first|in order|when \w+ing)|\b(is|are) not (yet )?(pending|open|paid|empty|(approv|confirm|verifi|complet|deliver|start|publish|enabl|activat)ed)|not (been \w+ )?yet\b'
        - '\b(is|are|was|has been|has) (taken|full|busy|occupied|in use|in progress|cancell?ed|completed|shipped|ended|deleted|protected|private|restricted|encrypted)\b|modified since|(non-?|not )empty (dir|folder|bucket)|directory not empty|constraint (failed|violat)|violates \w+ (\w+ )?constraint'
        - 'file exists|EEXIST|nothing to (commit|undo|redo|update)|not (mergeable|cancell?able|refundable|returnable|editable)|would be overwritten|password.protected|outside (of )?(the )?(\w+ ){0,2}(window|hours|period)|not supported yet'
        # Allowances, and people who said no.
        - '(maximum|max|limit) (of|number of) .{0,40}(per |reached|exceeded)|reached (the |your |its )?(\w+ )?(max|limit)|(file|content|document) .{0,30}exceeds? (the )?max|(rejected|cancell?ed|aborted) by (the )?(user|operator|reviewer)|use was rejected'
        - '(balance|stock|funds|credit) (is )?too low|(higher|more|above) (than )?(the |your )?(\w+ ){0,2}(cap|capacity|balance)\b|too many (rows|results|matches|files)|narrow (down )?(your|the)|requires? (\w+ ){1,2}(role|privileges?|permissions?)|only (the |an? )?\w+ (may|can)\b'
        - '状态\S{0,6}(不|无法|异常)|已被|已(结束|下架|完成|失效|锁定|提交|签收|达)|未(登录|开通|开始|支付|实名|开放)|不在\S{0,8}(时间|期)|上限|禁止|暂不(可|能)|被占用'
        - '不足|不够|售罄|已满|不允许|不可(退|取消|修改)|(无法|不能)(取消|退|修改|办理)|已(经)?(取消|存在|过期|发货|关闭|冻结|支付|使用)|冻结|超[出过]\S{0,6}(限|额)|不符合|不满足|风控|重复'
    examples:
      - result: "Error: not enough seats on flight HAT290"
      - {error_type: ValueError, error: Order has already shipped}
      - result: {success: false, message: 余额不足}

  - name: unknown_reference
    description: An id, a name or a path that the model supplied does not exist.
    when: >
      errored AND NOT arguments_empty AND (error_status IN (404, 410) OR match(error_text, words))
      AND NOT (match(error_text, controls) AND NOT error_quotes_argument AND NOT match(arguments, locators))
    layer: llm
    fault_type: parameter_error
    evidence: "The model asked for something that does not exist: {error_message}"
    patterns:
      # A tool that drives a page looks for its controls by itself, unless the model says which.
      controls: '(find|locate) (\w+ ){0,3}(input (field|box)|button|text ?(box|area))\W*$|(input (field|box)|button) (was )?not found\W*$'
      locators: 'selector|xpath|element|label|button|field|"(ref|uid|index|text|name)"'
      words:
        - 'not[ _]?found|do(es)? ?n.?t ?exist|non-?existent|no ?such|ENOENT|(could ?n.?t|can.?n?.?t|unable to|failed to) (find|locate)|could not be found|\bno \w+ (\w+ )?(found|with|named|exists|matches)|unknown (\w+ ){0,2}\W?<value>|unknown \w+:? [''"]|(is|not) a directory|EISDIR'
        - '(did|does) ?n.t (match any|have an? (\w+ ){1,2}\W?<value>|contain)|is not in (the |our )?(\w+ )?(database|list|index|repository)|unknown (revision|location|city|id\b)|not (in|part of) (the|this) '
        - '(could ?n.?t|can.?n?.?t|did not|unable to|failed to) (resolve|geocode|identify|recogni[sz]e)|no (\w+ ){1,3}(found|with|named|called|matching|for (\w+ ){0,2}\W?<value>)|no (active )?(session|process) for|n.t (in|have an?) |not a git repo|are in the \[columns|not in index|delisted|no matching|\bno \w+ (\w+ ){0,4}with |not among|is (unknown|not (known|listed))|nothing match|\bno (\w+ ){1,2}matched|no longer exists'
        - '(^|[:.] )unknown (\w+ )?(type|name|format|key|field|user|symbol|currency|language|timezone|country|unit|operation|category|model|metric|property)|(^|: )unknown (\w+ ){1,2}\S*\d|未知的|无法(识别|找到)|没有(这个|该|此|名为)|无此|未(查询|匹配|搜索|检索)到'
        - '不存在|未找到|找不到|没有找到|查无'
    examples:
      - {arguments: {path: /data/a.csv}, result: "Error: ENOENT: no such file or directory, open '/data/a.csv'"}
      - {arguments: {order: A17}, result: {error: Order A17 not found}}
      - result: 订单不存在
    counterexamples:
      - {arguments: {}, error: Not found}
      - {arguments: {body: Hello}, error: Could not find the publish button}

  - name: bad_value
    description: The error says that a value is wrong in form or range.
    when: >
      errored AND NOT arguments_empty AND NOT match(error_text, unsettled)
      AND (error_status IN (400, 413, 414, 416, 422) OR match(error_text, words)
           OR error_quotes_argument AND match(error_text, value_errors))
    layer: llm
    fault_type: parameter_error
    evidence: "A value from the model was rejected: {error_message}"
    patterns:
      words:
        # The value is called wrong.
        - '\b(invalid|malformed|unsupported|unrecogni[sz]ed|unpars\w+|ambiguous|mismatch)|badly form|bad ?request|\b(incorrect|illegal|wrong) \w|\bis (incorrect|wrong)|(^|: )(unsafe |bad \w)|unexpected (value|type|field|key)'
        - '(n.t|not) (a |an )?(valid|supported|recogni[sz]ed|match\b|support\b|add up|absolute|numeric|visible|clickable|editable)|\bis not an? |binary file'
        # It cannot be read.
        - '(could not|cannot|can.?t|unable to|failed to) (convert|parse|interpret)|be (parsed|converted|interpreted) (as|to)|NumberFormat|DateTimeParse|unconverted data|no connection adapters|(extract|determine|infer) .{0,40} from (the )?(given|provided|url|\W?<value>|[''"])'
        # A demand is made of it.
        - '\b(must|should)(n.t)? \w|(needs?|has|have) to be|(cannot|can.t|may not) (exceed|contain|divide|be (empty|null|blank|negative|zero|more|less|longer|greater|larger|earlier|later|before|after|in the))|expected .{1,60}(got|received|but)|\w expected\W*($|\n)|\bone of\b|(is|are) supported'
        # Something is left out.
        - '\bno (\w+ ){1,3}(was |were )?(provided|specified|given|supplied|passed)|not (provided|specified|given)|at least (one|two|\d)|either \S+ or |mutually exclusive|(^|: )missing \W?\w|missing (required|field)|\b(is|are) (empty|blank|missing|mandatory|(a )?required)\b|\w required\W*($|\n)'
        - '\bno (text|query|input)\W*$|(^|: )(needs? an? |empty (query|input|string|text|list|\w+\W*($|\n)))|requires? (an? |the )?(non-empty|\S+ (param|arg|field))'
        # A bound is not kept.
        - 'out of (range|bounds)|too (long|short|large|small|big)|(greater|less|no more|no longer) than|exceeds? (the )?(max|number|total|length|\d)|beyond the|at most \d|in the (past|future)|is (after|before|earlier than|later than) |not in (the )?range|max(imum)? (is|allowed)|outside (of )?the (valid|supported|range)'
        - 'resolved to \d+ elements|(more than one|multiple) (match|occurrence)'
        - '请(提供|输入)|无法解析|不是\S{0,6}(文件|目录|数字|整数)'
        - '缺少|缺失|未(提供|指定|填写|传)|为空|不能(早于|晚于|大于|小于|超过|为)|超[过出]\S{0,4}(最大|范围|长度)|过长|至少|应为|有误|不匹配|越界|(名称|代码|编号|号码|日期|时间|范围|类型|地址|路径|id)错误|重新输入'
        - '无效|非法|不合法|格式\S{0,2}(错误|不正确|不对|有误)|不能为空|必须|超出范围|不支持|不正确'
      # The error only guesses at its cause, or is about the request that the tool built.
      unsettled: '(might|may) not have (the )?(permission|access)|empty (payload|request body)|(^|: )invalid (\w+ )?(output|state|config\w*)\b|\b(you|user) must (first |be (an? |the )?(admin|owner|member|signed|logged|authenticated))|\b(response|reply) (must|should|is empty|is missing)'
      value_errors: 'ValueError|unknown|illegal|incorrect|ambiguous|may refer to'
    examples:
      - {arguments: {date: 31/02}, error_type: ValueError, error: "time data '31/02' does not match format '%Y-%m-%d'"}
      - result: "Error: end_date must be after start_date"
      - result: "错误：日期格式不正确"

  - name: alternatives_offered
    description: The error lists the values that would have worked.
    when: errored AND NOT arguments_empty AND match(error_text, words)
    layer: llm
    fault_type: parameter_error
    evidence: "The tool expected another value: {error_message}"
    patterns:
      words: '\b(available|valid|supported|allowed|accepted|possible|known)( \w+){0,2}( are|:)|did you mean|(choose|one) (from|of):|use (the )?format|\buse: \w+, |可选值?[:：]|支持的\S{0,6}[:：]'
    examples:
      - {arguments: {kind: donut}, result: "Error: donut is out. Available kinds: bar, line"}

  - name: action_refused
    description: The tool says that the action may not be taken, and nothing says that a value is wrong.
    when: errored AND match(error_text, words)
    layer: tool
    fault_type: business_logic
    evidence: "The tool refused: {error_message}"
    patterns:
      words:
        - '(cannot|can.t|can not|may not) (cancel|modify|change|update|delete|remove|add|book|refund|return|exchange|transfer|withdraw|close|merge|assign|approve|schedule|apply|place|sell|buy|overwrite|move|pay)\b'
        - '(cannot|can.t|can not) be (\w+ed|paid|sent|sold|undone)|\b(expired|reserved|delivered)\b|minimum (order|amount|purchase|stay)|another (account|user|customer)|cannot check.(in|out)'
        # These words also stand in advice after another error, or name the thing that is missing.
        - '\b(use|call|run|open|read|create|load|start|connect|select|initiali[sz]e|log ?in|search)\b[^.]{0,60} (first|before)\b|\bfirst\W*$|请先|policy|duplicate|conflict|(do(es)? ?n.t have|no|lacks?) (the )?(permission|access)'
        - '\byou (cannot|can.t|can only|may not)|\brefus(ed|ing) to|(^|: )too many \w|(不能|无法|不可)(删除|添加|预订|预约|下单|转账|提现|购买|操作)'
    examples:
      - {arguments: {id: 7}, result: "Error: cannot merge a draft"}

  - name: parameter_blamed
    description: The error names one of the call's parameters.
    when: >
      errored AND upstream_state != 'failed' AND error_sign NOT IN ('traceback', 'exit_code') AND error_names_parameter
    layer: llm
    fault_type: parameter_error
    evidence: "The tool objects to one of the model's arguments: {error_message}"
    examples:
      - {arguments: {depth: 9}, result: "Error: 'depth' goes further than the tree"}
      - {arguments: {max_depth: 9}, result: "Error: max_depth goes further than the tree"}
    counterexamples:
      - {arguments: {id: 9}, result: "Error: 'depth' goes further than the tree"}

  - name: tool_request_wrong
    description: A dependency rejected a request in which the model had no say.
    when: errored AND upstream_state = 'failed' AND upstream_status IN (405, 406, 411, 415)
    layer: tool
    fault_type: business_logic
    evidence: "The upstream {upstream_host} answered HTTP {upstream_status}, so the tool built its request wrongly."
    examples:
      - {error: Tool execution failed., upstream: [405]}

  - name: tool_crashed
    description: The tool ended in an exception or an exit code of its own, and no dependency failed.
    when: >
      errored AND upstream_state != 'failed' AND (error_message != '' OR upstream_state = 'answered')
      AND (error_sign IN ('traceback', 'exit_code') OR match(error_types, own_types) OR match(error_text, child_process)
           OR upstream_state = 'answered' AND arguments_state = 'valid' AND match(error_types, any_type)
              AND NOT match(error_type, wrappers)
           OR error_sign = 'flag' AND has_arguments AND match(error_type, exceptions) AND NOT match(error_type, wrappers)
              AND NOT match(error_types, clients) AND NOT match(error_text, opaque))
    layer: tool
    fault_type: business_logic
    evidence: "The tool failed in its own code: {error_message}"
    patterns:
      own_types: '(^|[ .])(ValueError|CalledProcessError|IntegrityError|PermissionError|OSError|IOError)\b'
      child_process: '(^|: )command failed: |returned non-zero exit status'
      any_type: '\w(Error|Exception)\b'
      exceptions: '(?-i:[a-z]Error|Exception)$'
      wrappers: 'tool'
      clients: 'http|api|rpc|mcp|request|response|client|server|service|remote|upstream|sql|operational|retry|model|agent'
      opaque: 'redacted|error occurred|something went wrong|execution failed'
    examples:
      - result: {exit_code: 3, stderr: conversion stopped}
      - {error_type: ValueError, error: cannot reindex on an axis with gaps}
      - {arguments: {id: 7}, error_type: RuntimeError, error: boom}
    counterexamples:
      - {arguments: {id: 7}, error_type: ShopApiError, error: boom}
      - {error_type: ValueError}
