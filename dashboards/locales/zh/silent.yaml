Model errors: 模型错误
'{turns} ended because the model gave no reply.': '{turns}因模型未能回复而中止。'
Rate limit: 限流
Provider overloaded or down: 模型服务过载或不可用
Context limit: 上下文超限
Other model error: 其他模型错误
This turn ended on the model provider’s rate limit.: 本轮对话因模型服务限流而中止。
This turn ended because the model provider was overloaded or down.: 本轮对话因模型服务过载或不可用而中止。
This turn ended on the model’s context limit.: 本轮对话因超出模型的上下文长度而中止。
This turn ended because the request to the model failed.: 本轮对话因模型请求失败而中止。
Problems with no failed call: 没有失败调用的问题
'Turns that ended with no reply: {kind}': 未得到回复的对话：{kind}
Repeats of the same call, with the same result: 重复相同的调用，得到相同的结果
'{calls} repeated an earlier one and gained nothing.': '{calls}重复了之前的调用，且一无所获。'
Repeat: 重复
Repeated: 无效重复
Never made good: 始终未补救
What the user was then told: 用户随后得到的回答
Kind: 类别
'{count} suspicions': '{count} 条疑点'
What the judge suspects: 评审模型发现的疑点
The agent called {tool}, where {expected} was the right tool.: 智能体调用了 {tool}，而正确的工具应为 {expected}。
'The answer claims what did not happen: “{claim}”': 回答声称了并未发生的事：“{claim}”
Confirmed: 已确认
Dismissed: 已排除
Confirm: 确认
Dismiss: 排除
'The judge has raised {suspicions}.': 评审模型提出了 {suspicions}。
Each is a guess until a person confirms it on its trace’s page.: 在有人于链路页面确认之前，每条都只是推测。
The judge is off. Set judge_url and judge_model to turn it on.: 评审模型未启用。设置 judge_url 和 judge_model 即可启用。
No failed call is an open problem.: 没有由失败调用构成的待处理问题。
