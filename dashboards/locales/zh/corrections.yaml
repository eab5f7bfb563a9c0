Corrections: 人工修正
'{count} corrections': '{count} 条修正'
'{corrections} in force.': '{corrections}正在生效。'
No verdict has been corrected.: 还没有修正过任何判定。
Open a call on its trace page and choose “Correct this verdict”. A correction outranks every rule.: 在链路页打开一次调用，选择“修正此判定”。修正优先于所有规则。
Download those for all like calls as a rule file: 将适用于同类调用的修正下载为规则文件
Original verdict: 原判定
Corrected to: 修正为
Covers: 适用范围
Take back: 撤回
All calls like it: 所有同类调用
This call only: 仅此次调用
Corrected at {time}.: 修正于 {time}。
This correction gives a training triplet.: 此修正会生成一条训练三元组。
This correction gives no training triplet. That needs the user’s request, and a semantic mismatch that is the model’s or the router’s fault.: 此修正不会生成训练三元组。生成三元组需要记录用户的请求，且故障是模型或路由造成的语义不匹配。
The right tool gives a training triplet only for a semantic mismatch that is the model’s or the router’s fault.: 只有模型或路由造成的语义不匹配，才会根据正确的工具生成训练三元组。
See the correction that covers this call: 查看适用于此次调用的修正
In this trace: 本链路中的工具
Other tools: 其他工具
'Also correct this tool’s past and future calls like it:': 同时修正该工具过去和将来的同类调用：
Count them: 统计数量
This also changes {calls} already stored, of which {failures} count as failed so far.: 这还会改变已存储的 {calls}，其中 {failures} 次目前计为失败。
No other stored call is like it.: 已存储的调用中没有其他同类调用。
