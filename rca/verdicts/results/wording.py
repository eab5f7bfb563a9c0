"""The phrases by which a text says that it is an error, or that it is none, in English and Chinese."""

import re
from typing import Any

import re2


def any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.IGNORECASE)


def anywhere(*alternatives: str) -> Any:
    """For a search through every short result, where RE2 is many times faster than trying each alternative."""
    return re2.compile(f"(?i){'|'.join(alternatives)}")


_REASONS = (
    r"bad request|unauthori[sz]ed|payment required|forbidden|method not allowed|request time-?out|conflict|gone"
    r"|unprocessable|too many requests|internal server error|bad gateway|service (?:temporarily )?unavailable"
    r"|gateway time-?out|client error|server error"
)
# "Order 503 not found" quotes no status.
HTTP_REASONS = rf"{_REASONS}|(?:(?<=404.)|(?<=404..)|(?<=404...))not found"
EXCEPTION = r"(?-i:(?:[a-z_]\w*\.)*[A-Z]\w*(?:Error|Exception|Timeout|Fault|NotFound|Denied|Exceeded))"

# Openings that make a text of any length an error.
ANNOUNCED = any_of(
    r"(?:(?:an?|tool|api|http|mcp|rpc|sql|server|client|internal|unexpected|unknown|unhandled|uncaught|fatal|runtime"
    r"|network|connection|request|execution|validation|input|output|syntax|parse|database|db|query|system|timeout"
    r"|authentication|authorization|permission|upstream|value|type|command|code|search|graphql) ){0,3}"
    r"(?:error|exception|failure|fatal|panic(?!!)|err)(?:\*\*)?"
    r"(?: ?[:：!(\[]| [-–—] |\.?\s*$|[,.] please| -?\d{3,}\b(?! (?:is|means|occurs|indicates)\b)| code\b"
    r"| (?:has )?occurr?ed\b| (?:while|when|during|from|encountered|raised|details)\b"
    r"| (?:in|with|for|on) [^\n:]{1,60}:| in (?:tool|thread|(?-i:[a-z]+ing))\b| (?:at|on) line"
    r"|(?! handling| reporting| tracking| logging| monitoring| correcting| checking) (?-i:[a-z]+ing)\b)",
    r"[\[<【](?:(?!no |std|standard)[a-z]+[_ ]){0,2}(?:error|err|errno -?\d+|winerror \d+"
    r"|fatal|failed|exception|错误)[\]>】:]",
    rf"(?:uncaught |unhandled )?{EXCEPTION}(?:[:(]| \[|\s*$)",
    r"\((?:\w+\.)+\w*Error\)|\d+ validation errors? for |npm (?:ERR!|error)|ORA-\d{5}|SQLSTATE|(?-i:E[A-Z]{4,12}): ",
    r"\d{4} \(\w{5}\): |\(\d{4}, ['\"][a-z]+ \S+ |<response \[[45]\d\d\]>|(?-i:[A-Z_]+_(?:ERROR|FAILED|DENIED))(?::|$)",
    r"(?!last|previous|standard|latest|common|known|top)(?:[\w.'-]+ ){1,3}(?:error|exception)(?: \(\w+\))?"
    r": (?![-\d.]+%?(?:\s*$|\s[^a-z]))\S",
    r"(?:[a-z][\w.'-]* ){1,4}failed(?:(?::| [-–—]) (?!\d+\b(?! [a-z]))|:$"
    r"| with (?:an? |the )?(?:error|exception|following))",
    r"failed (?:to(?! reject the null)|while|with|during|due|because|after|(?-i:[a-z]+ing))\b"
    r"|unable to \w|could ?n[o']t \w",
    r"failed ?[:：!]|failed\.?\s*$|failed (?:\d+\S* )?tests?\b|(?:oops\W+)?something went wrong",
    r"failed[.,] (?:please|try|check|reason)\b",
    # The refusal repeats the whole command, of any length, before it says "denied".
    r"permission to (?:use|run|call|execute) (?:\S+ with command |.*\b(?:was|been|is) (?:auto-)?(?:denied|refused))",
    r"success[:=] ?false|status[:=] ?(?:error\b|[45]\d\d\b)",
    r"(?:sorry,? )?(?:there was|(?:we|i) (?:encountered|got|hit|ran into)|encountered"
    r"|(?:the )?(?:\S+ )?(?:tool|api|server|function|call)(?: \S+)? (?:returned|reported|encountered|threw))"
    r" (?:an? )?(?!no )(?:\w+ )?"
    r"(?:error|problem|issue|exception)\b",
    r"(?:the )?(?:tool|command|request|query|search|call|operation|execution|code \w+|action|validation|authentication"
    r"|connection|download|upload|fetch|script|evaluation|compilation)(?: call| execution)?"
    r"(?: ['\"`]?[\w.-]+['\"`]?| `[^`]+`| '.+')? (?:has )?(?:failed|timed out|raised"
    r"|stopped at|was cancell?ed because)\b",
    rf"(?:http(?:/[\d.]+)? ?)?[45]\d\d[ :-]+(?:{HTTP_REASONS})|(?:http|status(?: code)?)[ :]+[45]\d\d\s*(?:$|[:(-])",
    r"(?:get|post|put|patch|delete) \"https?://\S+\": |dial (?:tcp|udp)\b|segmentation fault|https?connectionpool\(",
    r"model tried to call unavailable tool|invalid (?:input|arguments?|json|param\w*) for |unknown tool\b",
    r"there is no (?:such )?(?:tool|function) (?:called|named)\b",
    r"\S+ is not a valid tool|(?:tool|action|function) \S+ (?:(?:was |is )?not found|do(?:es)? ?n[o']t exist)",
    r"you tried to (?:use|call) |spawn(?:sync)? \S+ (?-i:E[A-Z]+)$",
    r"(?:undefined|null) is not an? (?:object|function) \(",
    r"your (?:\w+ )?(?:edit|changes?|command|code|action|input|query)\b.{0,60}(?:(?<!no )error"
    r"|failed|not (?:been )?\w+ed)",
    r"no (?:replacement|edit) was \w+|found (?:\d+|multiple) (?:matches|occurrences)\b.{0,40}\bbut\b",
    r"[\u4e00-\u9fff\w ]{0,24}(?:错误|失败|异常|出错|报错|錯誤|失敗)了?\s*(?:[:：!！]|[。.]?\s*$|[(（]exit)",
    r"[\u4e00-\u9fff]{0,6}(?:安全检查|校验|鉴权)(?:未通过|不通过)[:：]",
)
# Openings that make a short text an error.
REFUSAL = any_of(
    r"(?:sorry,? |unfortunately,? )?(?:(?:i|we|you) )?(?:could ?n[o']t|can ?not|can't|\w{2,4} unable to) \w",
    r"(?:invalid|malformed|illegal|unsupported|unrecogni[sz]ed|insufficient|incorrect|ambiguous)[ _]\w",
    r"(?:missing|unknown|unexpected|wrong|bad) (?:\w+ )?(?:required|arg|param|field|key|input|value|command|column"
    r"|token|option|action|function|request|format|type|id\b|end of|character|credential|table|database|number of)"
    r"|unknown \w+(?: \w+)?(?:: | ['\"])",
    r"not (?:permitted|allowed|authori[sz]ed|authenticated|connected|logged in"
    r"|enough|found|supported|implemented|an? valid)\b",
    r"empty (?:payload|request(?: body)?)(?:[.:!]|$)",
    r"no such \w|too many \w|(?:authentication|authori[sz]ation|login) (?:is )?(?:required|needed)",
    r"(?:unauthori[sz]ed|forbidden|time-?out|denied|rejected|refused)\s*(?:$|[:.!]|after|while|exceeded|waiting)",
    r"please (?:provide|specify|supply|enter) (?:an? )?(?:valid|correct|either|at least)|please (?:log|sign) ?in\b",
    r"you (?:must|need to) (?:first|be logged|provide|specify)"
    r"|you (?:do ?n[o']t have (?:permission|access)|are not \w+ed to)",
    # One thing that was asked for by its id is missing. A search that finds none is in EMPTY.
    r"no (?!data|result|match|info)(?:\w+ ){0,2}\w*[^s\W] (?:was )?(?:(?:found|exists) (?:with|for|by)|with) "
    r"(?:\w+ ){0,3}(?:\w*_)?(?:id|number)\b",
    r"no (?:\w+ ){1,2}(?:is )?(?:currently )?(?:open(?:ed)?|loaded|selected|active)\W.*\b(?:first|use|please)\b",
    r"(?:抱歉|对不起)?[，,]?暂?(?:无法|不能|未能|无效|非法|缺少|不支持|不允许|无权|没有权限|请先"
    r"|请(?:提供|输入)(?:正确|有效))",
)
# Phrases that only software uses.
_TECHNICAL = (
    r"\bno such (?:file|table|column|host|key|user|tool)|\bno module named"
    r"|\btimed out\b|\brate.?limit(?:ed\b|$| is \d)",
    r"\b(?:deadline|limit|quota|retries) (?:\w+ ){0,2}(?:exceeded|reached|exhausted)|\btoo many requests",
    r"\bexceeded (?:\w+ ){0,3}(?:quota|limit)|\bexceeds (?:the )?max|\b(?:permission|access) (?:is )?denied",
    r"\bconnection (?:was )?(?:refused|reset|aborted|closed|error|timeout)|\bconnection to .{0,80} (?:refused|failed)",
    # Network libraries' messages count only near the start. Later in a sentence they are being quoted.
    r"^(?:\S+ ){0,3}socket (?:hang up$|disconnected before|connection was closed)|^remote end closed|^fetch failed$"
    r"|^(?:\S+ )?net::ERR_|^network (?:is unreachable|error)$|^getaddrinfo |^all connection attempts failed",
    r"^server disconnected without|^max(?:imum)? (?:number of )?(?:redirects|retries) exceeded"
    r"|^timeout of \d+ ?ms exceeded"
    r"|^certificate (?:verify failed|has expired$)|^self.signed certificate(?: in|$)|^max\w+ size of \d+ exceeded",
    r"^(?:this|the) (?:\w+ ){0,2}(?:tool|connector|integration|server) requires (?:\w+ )?"
    r"(?:authenticat|authori[sz]ation)"
    r"|^mcp server \S* ?(?:is )?not connected|^this (?:tool|endpoint) (?:cannot|does not support|is disabled)",
    r"\bmust (?:not )?have (?:required property|additional properties)",
    r"\b(?:service|api|server) (?:is )?(?:\w+ )?(?:unavailable|unreachable)|\btry again later|\binternal server error",
    r"\b(?:temporarily|currently) unavailable\W+(?:please )?(?:try|retry)|\benable javascript and cookies",
    r"\bis a required (?:property|field|argument|parameter)|\bmissing \d+ required|\bunexpected keyword argument",
    r"\b(?:argument|parameter|field|key|variable) (?:\S+ )?(?:is |was )?(?:required"
    r"|missing|invalid|not (?:set|provided|given|supplied|specified|passed))",
    r"\b(?:token|key|session|credentials?|trial) (?:has |have |is )?(?:expired|invalid|not configured)",
    rf"\b(?:returned|responded with|status(?: code)?:?|http) [45]\d\d\b|\b[45]\d\d (?:{_REASONS})",
    r"\bobject (?:has no attribute|is not \w+able)|\b(?:is|index) out of (?:range|bounds)|\bdivision by zero",
    r"\bsyntax error|\binvalid syntax|\bcannot read propert|\bmust (?:not be|be non-?) ?empty|\bcannot be empty",
    r"\b(?:is|was) unable to (?:fetch|access|connect|reach|retrieve|load|process) |\(background on this error at",
    r"\b(?:path|file) (?:\S+ )?is (?:not )?a directory",
    r"\ban error occurred|\b(?-i:E(?:CONN[A-Z]+|NOTFOUND|TIMEDOUT|NOENT|ACCES))\b|\bis not an? (?:valid|absolute)\b",
    r"[.!] please (?:try again|retry|narrow|fix|modify|correct)|\bmust stop using|\bis not supported (?:by|in) this",
    r"\bpermissions? to .{1,80}(?: denied|(?:not|n't) (?:been )?granted)|\b(?:was|is) blocked(?: by|\.? for) ",
    r"\bhook error:|\btool (?:use|call|execution) (?:was )?(?:rejected|denied|blocked)",
    r"\bcan only be (?:used|called) (?:after|when|once)",
    # The tool itself is switched off or gone. That something else is disabled may be the answer.
    r"^(?:\S+ ){0,3}(?:client|tool|integration|connector|api) (?:\S+ )?is "
    r"(?:not (?:configured|enabled|initiali[sz]ed)|currently disabled|disabled (?:by|in|for)\b)",
    r"\b(?:not enabled|disabled) (?:in|for) this (?:\w+ )?(?:session|deployment)",
    r"\b(?:this tool|the tool you (?:\w+ ){1,3})\s?(?:no longer exists|is no longer available)",
    r"权限不足|不能为空|格式不正确|格式错误|参数错误|过于频繁|请稍后[再重]试|拒绝访问|未授权|(?:请求|连接|执行|响应)超时"
    r"|服务.{0,4}不可用",
)
# Phrases that an article or an answer may use too.
_ORDINARY = (
    r"\bnot found\b|\b(?:does ?n[o']t|do not|don't) exist|\bcould not be (?:found|\w+ed)\b"
    r"|\bis not in (?:the|our) database",
    r"\bis not (?:defined|recogni[sz]ed|permitted|allowed|supported)\b|\bfailed (?:to|with|due|because)\b",
    r"\binsufficient (?:funds|balance)|\bis not configured\b",
    r"不存在|超时|失败[，,]|异常[，,]|错误[，,]|不可用|余额不足|库存不足|不合法|被拒绝|已过期|繁忙|未找到|找不到"
    r"|已用[完尽]",
)
# From a tool that acts, these say that it did not. From one that looks things up, they may be the answer.
_NOT_DONE = (
    r"\bcan(?:not|'t) be \w+ed\b|\b(?:card|payment|charge|transaction) (?:was |has been )?declined|\bnot enough \w",
    r"\b(?:failed|was unsuccessful)(?:[.!]|$)|\binsufficient \w|无法(?:取消|退|修改|完成|处理)|^sorry\b|\bis invalid\b",
    r"\bno changes were made\. \w|\bnot the owner\b|\balready (?:booked|taken|in use|exists)\b"
    r"|\bis not (?:available|eligible)",
    r"^(?:[^\s.]+ ){1,4}(?:(?:is|are) not enabled|(?:should|must) ?n[o']t be (?:included|provided|specified|set)\b)",
    r"^(?:[^\s.]+ ){1,4}(?:(?:is|are) required\.?$"
    r"|(?:\d+ )?out of (?:range|bounds)|should be (?:in \S+ format|one of)"
    r"|must be (?:an? |between|one of|greater|less|positive|at (?:least|most)|in ))",
)
TECHNICAL_COMPLAINT = anywhere(*_TECHNICAL)
COMPLAINT = anywhere(*_TECHNICAL, *_ORDINARY)
COMPLAINTS = (*_TECHNICAL, *_ORDINARY, *_NOT_DONE)
COMPLAINT_OF_ACTION = anywhere(*COMPLAINTS)
# These subjects show that a text reports a software failure and is not an article.
SOFTWARE_SUBJECT = any_of(
    r"\b(?:file|directory|folder|path|page|document|url|id|index|collection|tool|request|query|search|api|resource"
    r"|message|ticket|issue|user|channel|thread|element|logs?|pods?|container|namespace)\b|^\W*(?:\w+ )?not found|/\w",
    r"文件|页面|目录|请求|查询|搜索|接口|文档|^未找到|^找不到",
)
REASSURANCE = any_of(
    r"^(?:ok|done|success|fixed|created|updated|saved|sent|deleted|added|showing|results?|note|tip|warning|yes)\b",
    r"^found\b(?!.{0,60}\bbut\b)|^no (?:results|matches)\b",
    r"^(?:how|why|what)\b|\b(?:is returned|occurs|happens) when|^(?:\S+ ){1,3}(?:created|opened|sent|saved|updated):",
    r"(?<!un)(?<!not )successful|\bsucceeded"
    r"|\b(?:has|have) been (?!exceed|reach|exhaust|den|block|revok|reject)\w+ed\b(?! since)",
    r"\b(?:no|0|zero|without) (?:\w+ )?(?:error|failure)|(?<!not )(?<!be )\b(?:added|saved|written) to\b",
    r"\b(?:0|none) failed|^[^.!]*\bif\b|\bmeans\b|null hypothesis"
    r"|\b(?:falling back|fell back|using cached|using (?:the )?default)",
    r"^\W*\d{4}-\d\d-\d\d|^\W*\d\d:\d\d|^\d+[.、] ?\D",
    r"(?<![不未])成功|已完成|已创建|已发送|[无没未](?![知法效]).{0,3}(?:异常|错误|失败|超时)|^(?:共|找到|发现|检测到)"
    r"|如果",
)
EMPTY = any_of(
    r"^(?:error|errors|exception|failure|failed|错误|异常|失败)\s*[:：]\s*(?:none|null"
    r"|nil|false|0|\[\]|n/a|无)\s*(?:$|[\n,，])",
    r"^(?:sorry,? )?(?:(?:i|we) )?(?:could ?n[o']t|can ?not|can't|unable to|d(?:o|id) ?n[o']t) find "
    r"(?:any|match|information|relevant)",
    # With a plural and no article, it is a search that found nothing.
    r"^(?:could ?n[o']t|unable to) find (?-i:[a-z]+(?: [a-z]+)?[^su\W]s)(?: (?:for|in|matching|between)\b|\.?$)",
    r"^no (?:\w+ ){0,2}(?:results?|matches|data) (?:were |was )?(?:found|returned)",
    r"^(?:未找到|找不到|没有找到|未查询到).{0,12}(?:相关|匹配|符合|任何|结果)",
)
# An empty result in the form of an error. Only the query may follow: anything more could be a cause.
NONE_FOUND = re.compile(
    r"(?:error: )?(?:no (?:\w+ ){0,2}?(?P<things>[a-z]+[^su\W]s|data)(?: (?:were |was )?(?:found|returned|matched))"
    r"|no results|\w+ (?:has|did) ?n[o']t return(?:ed)? any results)"
    r"(?: (?:for|matching) (?!.*\b(?:id|because|due to)\b)[^.,;\n]{1,200})?\.?",
    re.IGNORECASE,
)
# From a tool that searches a page, this is an empty result. From one that edits it, the edit was not made.
NOT_ON_PAGE = any_of(r"[^\n:]{0,100} (?:was )?not found (?:on|in) (?:this |the )?(?:current )?(?:page|text|document)")
BLUNT = any_of(
    r"error|fail|invalid|denied|exceed|sorry|unavailable|not available|try again|missing|required|expired|forbidden",
    r"unauthori|illegal|not.?found|错误|失败|异常|无效|不足|抱歉|禁用|超限|有误|非法|缺少|上限",
    r"over_\w*limit|over_?quota|no_?match|mismatch|not_available|too_frequent|不支持|不允许|不能|无法|超过|频繁|未登录",
)
