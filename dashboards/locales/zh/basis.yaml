Basis: 判定依据
Person: 人工
Structure: 结构
Wording: 措辞
Guess: 推测
This is a guess.: 这是推测的结果。
'{count} guessed': '{count} 次为推测'
'Guessed, since no rule knew the error: {failures} ({share}).': 没有规则识别该错误，只能推测：{failures}（{share}）。
'{share} of failures come from a value that the user or the prompt gave.': '{share} 的失败源于用户或提示词给出的值。'
The call to {tool} failed on a value that the user or the prompt gave.: '{tool} 调用失败，原因是用户或提示词给出的值有误。'
