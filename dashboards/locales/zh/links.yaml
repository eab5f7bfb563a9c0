"No failure is recorded in {calls}, but the outcome of {count} is unknown.": "{calls}中没有记录到失败，但其中 {count} 次结果未知。"
"{calls} of unknown outcome": "{calls}结果未知"
Show the whole session: 查看整个会话
This session has no traces.: 此会话没有链路。
This trace is still being processed.: 此链路仍在处理中。
Previous turn: 上一轮
Next turn: 下一轮
This range is fixed.: 此时间范围是固定的。
Follow live traffic: 查看实时流量
those in an earlier cohort: 已计入前面人群的调用
Stored by: 存储截至
Except: 不含
" ({count} in all)": （总计 {count} 人）
" ({count} counting other failures)": （计入其他失败则为 {count} 人）
