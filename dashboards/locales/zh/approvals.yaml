Waiting for an answer: 等待答复
Edited at approval: 审批时已修改
Denied: 已拒绝
Not run: 未执行
Answered in a later trace: 已在后续链路中答复
This trace answers calls that an earlier one asked for.: 此链路答复了先前链路发起的调用。
Open the earlier trace that lists the calls answered here: 打开列出这些调用的先前链路
