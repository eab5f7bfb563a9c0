# The parts of the one-sentence answer.
"There are no {calls} in this range": "此时间范围内没有 {calls}"
"No failures in {count} {calls}": "{count} 次 {calls}均未失败"
"Nothing slower than {ms} ms in {count} {calls}": "{count} 次 {calls}均未超过 {ms} 毫秒"
"Since {start}, ": "自 {start} 起，"
"From {start} to {end}, ": "{start} 至 {end} 期间，"
"{rate} of {calls} {verb}": "{rate} 的 {calls}{verb}"
"{failures} of {count} {calls} ({rate}) {verb}": "{count} 次 {calls}中有 {failures} 次（{rate}）{verb}"
"{tool} calls": "{tool} 调用"
tool calls: 工具调用
"calls to {count} tools": "{count} 个工具的调用"
fail: 失败
"take over {ms} ms": "耗时超过 {ms} 毫秒"
time out upstream: 因上游超时而失败
upstream timeouts: 上游超时
find their upstream unavailable: 因上游不可用而失败
an unavailable upstream: 上游不可用
get an unreadable upstream reply: 因上游响应无法解析而失败
unreadable upstream replies: 上游响应无法解析
get a bad value from the user or the prompt: 因用户或提示词给出的值有误而失败
bad values from the user or the prompt: 用户或提示词给出的值有误
get bad arguments from the model: 因模型传错参数而失败
bad arguments from the model: 模型传错参数
are the model's wrong choice: 属于模型选错工具
wrong choices by the model: 模型选错工具
are misrouted: 属于路由错误
routing faults: 路由错误
fail in the tool's own logic: 因工具自身的业务逻辑而失败
the tool's own logic: 工具自身的业务逻辑
time out: 超时
timeouts: 超时
find the tool unavailable: 因工具不可用而失败
an unavailable tool: 工具不可用
break their schema: 不符合 Schema
schema mismatches: 结果不符合 Schema
have bad arguments: 因参数错误而失败
bad arguments: 参数错误
go to the wrong tool: 选错了工具
wrong tools: 选错工具
fail on business logic: 因业务逻辑而失败
business logic: 业务逻辑
" (usually {rate})": "（平时为 {rate}）"
", mostly from {fault}": "，主要原因是{fault}"
"only {cohort}": "仅影响 {cohort}"
"mostly {cohort}": "主要影响 {cohort}"
"above all {cohort}": "受影响最重的是 {cohort}"
" ({rate} of their calls)": "（占其调用的 {rate}）"
" ({rate} of their {tool} calls)": "（占其 {tool} 调用的 {rate}）"
"{calls} in {deployment}": "{calls}（{deployment}）"
"{calls} by {cohort}": "{calls}（来自 {cohort}）"
"this equally fits {cohort}": "同样符合的还有 {cohort}"
this is new: 这是新出现的情况
"this is not new ({rate} in the period before)": "这不是新情况（上一时段为 {rate}）"
"they already stood out before ({rate})": "该人群此前已高于其他人（{rate}）"
1 person: 共 1 人
"{count} people": "共 {count} 人"
"{people} affected": "{people}受影响"
"it coincides with {changes}": "与{changes} 在时间上吻合"
"version {value}": "版本 {value}"
"tool version {value}": "工具版本 {value}"
"prompt version {value}": "提示词版本 {value}"
"the switch to model {value}": "切换到模型 {value}"
"contract version {value}": "契约版本 {value}"
"policy version {value}": "策略版本 {value}"
"user {user}": "用户 {user}"
"{segment} users": "{segment} 用户"
"of service {service}": "服务 {service} 的"
"of agent {agent}": "智能体 {agent} 的"
"in {region}": "{region} 的"
"in {environment}": "{environment} 环境的"
"on version {version}": "使用版本 {version} 的"
"on tool version {tool_version}": "使用工具版本 {tool_version} 的"
"on prompt version {prompt_version}": "使用提示词版本 {prompt_version} 的"
"on model {model}": "使用模型 {model} 的"
"with intent {intent}": "意图为 {intent} 的"
"with {name} {value}": "{name} 为 {value} 的"
everyone: 所有用户
users: 用户
", ": "，"
" and ": "、"
"; ": "；"
".": "。"
"{users} {user} {segment} {service} {agent} {region} {environment} {version} {tool_version} {prompt_version} {model} {intent} {others}": "{others} {intent} {model} {prompt_version} {tool_version} {version} {agent} {service} {environment} {region} {segment} {user} {users}"
