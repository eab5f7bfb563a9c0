# The findings of the new_problem detector.
New problem: 新问题
What is new: 新出现的失败
Latest examples: 最近的例子
First seen at {time}: 首次出现于 {time}
'{failures} of {calls} failed in this way': '{calls}中有 {failures} 次这样失败'
'{count} tools have an error that they have not had before, in {failures} calls: {error}': '{count} 个工具出现了此前没有过的同一个错误，共 {failures} 次调用：{error}'
'{tool} has failed from its first call, in {failures} of {calls} calls with: {error}': '{tool} 从第一次调用起就在失败，{calls} 次调用中有 {failures} 次报错：{error}'
'{failures} of the last {calls} {tool} calls failed as none of the {earlier} before did: {error}': '{tool} 最近 {calls} 次调用中有 {failures} 次出现了此前 {earlier} 次调用都没有过的失败：{error}'
