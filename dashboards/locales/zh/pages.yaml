# The text of the pages, by its English.
Overview: 总览
Incidents: 故障
Calls: 调用
Tools: 工具
Tickets: 工单
Rules: 规则
Experiments: 实验
Search: 搜索
Trace id, session, user, tool or error: 链路 ID、会话、用户、工具或错误
Switch between light and dark: 切换浅色与深色
Times are in {zone}.: 时区：{zone}。
failed here: 在此失败
Not recorded: 未记录
Query: 用户请求
Candidates: 候选
Offered: 已提供
Blocked: 已拦截
Rules fired: 触发的规则
Experiment: 实验
Model's choice: 模型的选择
Expected: 应选
Execution: 执行
Returned a result: 已返回结果
Ended: 已结束
Schema score: 结构得分
Answer: 回答
Task succeeded: 任务成功
Task failed: 任务失败
Score: 得分
How the router decided: 路由的决策过程
Status: 状态
Detail: 详情
Corrected: 已人工修正
Recovered: 已恢复
Retry loop: 重试循环
Rule: 规则
Field: 字段
Calls like this: 同类调用
Arguments: 参数
Result (cut): 结果（已截断）
Result: 结果
Stack trace: 堆栈
Schema: Schema
Input schema: 输入 schema
Output schema: 输出 schema
Correct this verdict: 修正此判定
Outcome: 调用结果
Layer: 层级
Fault type: 故障类型
The right tool, if another: 正确的工具（如另有其他）
Save the correction: 保存修正
'Yes': 是
All: 全部
No message: 无错误信息
No calls match this range and these filters.: 没有符合此时间范围和筛选条件的调用。
'{calls} failed.': '{calls}失败。'
No failures in {calls}.: '{calls}中没有失败。'
'{failures} of {calls} failed.': '{calls}中有 {failures} 次失败。'
In the tool, error, query or arguments: 在工具、错误、请求或参数中查找
Apply: 应用
Download CSV: 下载 CSV
Time: 时间
Verdict: 判定
Error or arguments: 错误或参数
Duration: 耗时
Look at the last 30 days: 查看最近 30 天
Clear the filters: 清除筛选
← and → choose a time, Enter opens its calls, and + zooms in.: 用 ← 和 → 选择时间，Enter 查看调用，+ 放大。
Click for the calls. Drag to zoom.: 点击查看调用，拖动可缩放。
Failures over time: 失败趋势
Calls over time: 调用量趋势
Latency (ms): 延迟（毫秒）
That was not found.: 未找到该内容。
That could not be done.: 无法完成此操作。
'{experiments} running.': '{experiments}正在进行。'
No experiment is running.: 没有正在进行的实验。
? When the model favours a tool that is not the best, a workflow freezes its weight and tests new weights on a small share of users.
: 当模型偏爱一个并非最佳的工具时，工作流会冻结它的权重，并在少量用户上测试新的权重。
Promote: 推广
Roll back: 回滚
Success with today's weights: 现有权重的成功率
Success with the new weights: 新权重的成功率
Difference, in points: 差值（百分点）
between {low} and {high}: 介于 {low} 与 {high} 之间
Reading: 结论
There is no reading until both arms have traffic.: 两组都有流量后才会得出结论。
New weights: 新权重
Share of users: 用户占比
Period: 时间段
See the finding: 查看发现
Changes of policy: 策略变更
Agents are served version {number}.: 智能体当前使用第 {number} 版。
Undo: 撤销
'{failures} of {calls} failed ({rate}).': '{calls}中有 {failures} 次失败（{rate}）。'
'{failures} of {calls} failed: {rate}, up from {baseline}.': '{calls}中有 {failures} 次失败：失败率由 {baseline} 升至 {rate}。'
'{failures} of {calls} failed: {rate}, against {baseline} in the period before.': '{calls}中有 {failures} 次失败：失败率 {rate}，上一时段为 {baseline}。'
"{share} of failures are the model's fault.": 其中 {share} 的责任在模型。
"{share} of failures are the router's fault.": 其中 {share} 的责任在路由。
"{share} of failures are the tool's own fault.": 其中 {share} 的责任在工具自身。
"{share} of failures are a dependency's fault.": 其中 {share} 的责任在外部依赖。
Whose fault: 责任归属
Scope: 影响范围
'Unattributed for lack of evidence: {failures}.': 因证据不足而未归因：{failures}。
Who is affected: 受影响的人群
Cohort: 人群
Others: 其他人
New: 新出现
Not new: 此前已有
Rate: 失败率
Baseline: 基线
Users: 用户数
'{confidence} confidence': 置信度 {confidence}
No user or segment fails more than the rest.: 没有失败率明显偏高的用户或分群。
Latest trace: 最近的链路
Instrumentation gaps: 埋点缺口
Users affected: 受影响用户
Above its baseline: 高于基线
What changed: 发生了什么变化
Share of contested decisions: 多候选决策中的占比
Why it may not be the best: 为何它可能不是最佳选择
Rivals: 竞争工具
Last fired: 上次触发
Never: 从未
Evaluations since: 此后的评估次数
Keep, snooze or retire it: 保留、暂缓或停用
'The input schema of {tool} changed: {fields}.': '{tool} 的输入 schema 发生了变化：{fields}。'
'The results of {tool} changed shape: {fields}.': '{tool} 的返回结构发生了变化：{fields}。'
The model takes {tool} in {share} of contested decisions, though it may not be the best.: 在多候选决策中，模型有 {share} 选择了 {tool}，但它可能并非最佳。
The routing rule {rule} has not fired for {days} days.: 路由规则 {rule} 已有 {days} 天未触发。
Since {time}: 始于 {time}
Resolved {time}: 解决于 {time}
Silenced until {time}: 静默至 {time}
Episode {number}: 第 {number} 次发生
Reopen: 重新开启
Acknowledge: 确认
Resolve: 标记为已解决
End the silence: 取消静默
Silence for: 静默
Workflow: 工作流
Ticket: 工单
Dry run: 试运行
"Approve step {number}": 批准第 {number} 步
Retry: 重试
No workflow has answered this finding.: 还没有工作流处理这项发现。
History: 历史
The detector's evidence: 检测器的证据
Change: 变化
First seen: 首次出现
Breaking: 不兼容
Onset: 开始时间
'{host} is behind {tools}. Showing:': '{tools}依赖 {host}。当前显示：'
baseline {value}: 基线 {value}
Slow calls: 慢调用
over {limit}, of {calls}: 超过 {limit}，共 {calls}
Failure rate: 失败率
Failed calls: 失败的调用
'{failures} of {calls}': '{calls}中有 {failures} 次'
All failures: 全部失败
'{count} of them recovered fully': 其中 {count} 位的失败均已恢复
failures made up for later in the trace: 在链路后续步骤中得到弥补的失败
(was {value}): （原为 {value}）
Coincides with the onset: 与开始时间吻合
No change of version, model, prompt, contract or policy coincides with the onset.: 没有与开始时间吻合的版本、模型、提示词、契约或策略变更。
'{slow} of {calls} slow': '{calls}中有 {slow} 次较慢'
No user or segment is slower than the rest.: 没有明显更慢的用户或分群。
A failing call beside a similar good one: 失败调用与相似的成功调用对比
Open the failing trace: 打开失败的链路
Open the good trace: 打开成功的链路
No call of this tool succeeded in this range.: 此时间范围内该工具没有成功的调用。
Attributes that differ: 不同的属性
'{incidents} open, and {findings} to review.': '{incidents}待处理，另有 {findings}待复核。'
Nothing is open.: 没有待处理的事项。
Detectors watch for failure spikes, new problems, slower tools, schema drift, skewed choices and dormant routing rules.: 检测器持续关注失败率突增、新问题、延迟上升、结构漂移、选择偏斜和休眠的路由规则。
Open incidents: 待处理的故障
Other findings: 其他发现
'{spans} arrived, but no tool call is among them.': 已收到 {spans}，但其中没有工具调用。
No traces have arrived yet.: 还没有收到链路。
'{users} affected': '{users}受影响'
No open incidents: 没有待处理的故障
'{findings} to review': '{findings}待复核'
Ingest is {lag} behind: 数据接入延迟 {lag}
Ingest is up to date: 数据接入无积压
Simulated traffic: 模拟流量
All {count}: 全部 {count} 项
Tool health: 工具健康度
The stored calls lie between {start} and {end}.: 已存储的调用位于 {start} 至 {end} 之间。
Show all of them: 全部显示
Connect an agent: 接入智能体
Or load traces that you already have: 或导入已有的链路
Or look around on simulated traffic: 或用模拟流量体验
'Stored: {spans}, {calls}.': 已存储：{spans}，{calls}。
(unnamed): （未命名）
Copy: 复制
Empty: 空
'{first}–{last} of {total}': 第 {first}–{last} 条，共 {total} 条
Tool call report: 工具调用报告
The input holds no tool calls.: 输入中没有工具调用。
the latest {count}: 最近 {count} 条
Trace: 链路
Credentials and personal data in this report are masked.: 本报告中的凭据和个人数据已脱敏。
Routing rules: 路由规则
'{dormant} of {rules} may be dormant.': '{rules}中有 {dormant} 条疑似休眠。'
No routing rule looks dormant.: 没有疑似休眠的路由规则。
? A rule that is evaluated but never fires is worth a look. Retiring it records the decision; remove it from the agent's rule file too.
: 一直被评估却从不触发的规则值得检查。停用只记录决定，请同时把它从智能体的规则文件中删除。
'{firings} in {evaluations}': '{evaluations}，{firings}'
Owner: 负责人
Snoozed until {time}: 暂缓至 {time}
Keep: 保留
Snooze {days}: 暂缓 {days}
Retire: 停用
No routing rules are known.: 还没有已知的路由规则。
Rules appear once a router records them in the span attribute {attribute}. The SDK's router does so.: 路由器把规则记录到 span 属性 {attribute} 后，它们就会出现在这里。SDK 的路由器会自动记录。
“{text}” names more than one thing.: “{text}”对应多个对象。
Choose the one you mean.: 请选择其中一个。
Nothing matches “{text}”.: 没有与“{text}”匹配的内容。
No span of that trace has arrived. It may have been sampled out, or its exporter may not have flushed yet.: 还没有收到该链路的任何 span。它可能未被采样，或导出器尚未发送。
? Sessions, users and tools must match exactly. Other text is looked for in errors, and within the time range also in queries and arguments.
: 会话、用户和工具需完全匹配。其他文本会在错误信息中查找，在所选时间范围内还会查找请求和参数。
Session: 会话
'{failures} of {calls} failed in this session.': 此会话的 {calls}中有 {failures} 次失败。
Older traces are left out; narrow the range to see them.: 更早的链路未列出，缩小时间范围即可查看。
Tokens: Token 数
This session has no traces in this range.: 此会话在该时间范围内没有链路。
Compatible: 兼容
Accept the schema: 接受此 schema
"Of the latest responses, {count} would still fail, for a reason other than these changes.": "最近的响应中仍有 {count} 个会失败，原因与这些变化无关。"
Not all of them fit here. See them all as JSON: 此处未能全部显示。以 JSON 查看全部
Close: 关闭
See the contract: 查看契约
Proposed output schema: 建议的输出 schema
The ticket's text: 工单正文
with personal data masked: 个人数据已脱敏
'{tickets} open.': '{tickets}待处理。'
No ticket is open.: 没有待处理的工单。
A workflow opens a ticket when a detector finds something. Accepting a schema ticket updates the tool's contract.: 检测器有所发现时，工作流会创建工单。接受 schema 工单会更新该工具的契约。
Routing weight frozen: 路由权重已冻结
Open findings: 待处理的发现
Chosen when this tool was one of several candidates: 此工具作为候选之一时，模型的选择
Share: 占比
No call in this range records a choice between this tool and another.: 此时间范围内没有在此工具与其他工具之间做选择的记录。
Contract history: 契约历史
Nothing is set, so calls are judged by the definition they were offered.: 未设置任何内容，因此按提供给调用的定义来判定。
applies from {time}: 自 {time} 起生效
First seen {first}, and last in the hour from {last}: 首次见于 {first}，最近见于 {last} 起的一小时内
No tool was called in this session.: 此会话没有调用任何工具。
Version {number}: 第 {number} 版
? No contract is registered, so calls are judged by the definition they were offered. Register one to check results and deadlines too.
: 尚未注册契约，调用按当时提供给模型的定义来判定。注册后还可以校验结果和时限。
From a YAML file, an MCP tool list or an OpenAI tools array: 来源可以是 YAML 文件、MCP 工具列表或 OpenAI tools 数组
Remove this filter: 移除此筛选
Filter: 筛选
Time range: 时间范围
From: 从
To: 到
Use my time zone: 使用本地时区
Use UTC: 使用 UTC
'{failing} of {tools} had failures.': '{tools}中有 {failing} 个出现失败。'
The baseline is the failure rate in the equal period before.: 基线是上一个等长时段的失败率。
Cut from {size} bytes: 已截断，原为 {size} 字节
'The call to {tool} failed, and the model is at fault: {kind}.': '{tool} 调用失败，责任在模型：{kind}。'
'The call to {tool} failed, and routing is at fault: {kind}.': '{tool} 调用失败，责任在路由：{kind}。'
'The call to {tool} failed, and the tool itself is at fault: {kind}.': '{tool} 调用失败，责任在工具自身：{kind}。'
'The call to {tool} failed, and an external dependency is at fault: {kind}.': '{tool} 调用失败，责任在外部依赖：{kind}。'
The call to {tool} failed, and the evidence does not say whose fault it is.: '{tool} 调用失败，现有证据无法判断责任归属。'
This trace holds no tool call.: 此链路中没有工具调用。
Spans: Span 瀑布图
A span below failed: 下级 span 失败
Its parent has not arrived: 其父 span 尚未到达
Orphan: 缺少父级
Span: Span
Start: 开始
'{input} in, {output} out': 输入 {input}，输出 {output}
Linked trace: 关联链路
Event: 事件
Resource: 资源
Conversation: 对话
No messages were recorded. Turn on message content in the agent's instrumentation to see them.: 没有记录消息。请在智能体的埋点中开启消息内容采集。
Last seen {time}: 最近出现于 {time}
See the proposed schema: 查看建议的 schema
Sign out: 退出登录
Similarity: 相似度
Weight: 权重
Rules in force: 生效中的规则
A routing decision that led to no call: 未产生调用的路由决策
This page will show them when they do.: 收到后，本页会自动显示。
No failed call names its user. Set the span attribute {attribute} to see who is affected.: 失败的调用都没有记录用户。设置 span 属性 {attribute} 后即可看到受影响的人群。
across {tools}: 涉及 {tools}
