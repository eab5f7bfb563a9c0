# The taxonomy, states and other names, and counted nouns.
Model: 模型
Routing: 路由
Tool: 工具
External: 外部依赖
Input: 输入
Unattributed: 未归因
Semantic mismatch: 语义不匹配
Parameter error: 参数错误
Timeout: 超时
Schema mismatch: 结构不匹配
Business logic: 业务逻辑
Unavailable: 不可用
One user: 单个用户
A segment: 部分用户
Everyone: 全局
OK: 成功
Failed: 失败
Interrupted: 已中断
Unknown: 未知
Unset: 未设置
Error: 错误
Failure spike: 失败率突增
Latency regression: 延迟上升
Schema drift: 结构漂移
Preference skew: 选择偏斜
Dormant rule: 休眠规则
Open: 待处理
Acknowledged: 已确认
Resolved: 已解决
Opened: 已开启
Updated: 已更新
Reopened: 已重新开启
Silenced: 已静默
Accepted: 已接受
Closed: 已关闭
Won't fix: 不予处理
Due: 待执行
Awaiting approval: 等待审批
Done: 已完成
Cancelled: 已取消
Skipped: 已跳过
Freeze: 冻结
Weights: 权重
Fallback: 降级
Risk: 风险
Running: 进行中
Promoted: 已推广
Rolled back: 已回滚
Expired: 已到期
Active: 生效中
Undone: 已撤销
Suspected dormant: 疑似休眠
Kept: 已保留
Snoozed: 已暂缓
Retired: 已停用
Unseen: 未出现
Better: 更好
Worse: 更差
Undecided: 尚无结论
Schema update: Schema 更新
Incident: 故障
Preference review: 选择偏好复核
Rule review: 规则复核
Added: 新增
Removed: 移除
Type changed: 类型变化
Service: 服务
Environment: 环境
Model name: 模型名称
User segment: 用户分群
Region: 区域
Service version: 服务版本
Intent: 意图
User: 用户
Text: 文本
Slower than (ms): 慢于（毫秒）
Template: 错误模板
Gap: 埋点缺口
Candidate: 候选
Down weighted: 已降权
Replaced: 已替换
Near miss: 差一点入选
Agent: 智能体
System: 系统
Assistant: 助手
Description: 描述
Timeout ms: 超时（毫秒）
Checks: 业务检查
'{count} requests': '{count} 次请求'
'{count} users': '{count} 位用户'
'{count} failures': '{count} 次失败'
'{count} traces': '{count} 条链路'
'{count} tokens': '{count} 个 token'
'{count} spans': '{count} 个 span'
'{count} hours': '{count} 小时'
'{count} calls': '{count} 次调用'
'{count} samples': '{count} 个样本'
'{count} firings': 触发 {count} 次
'{count} findings': '{count} 项发现'
'{count} days': '{count} 天'
'{count} routing rules': '{count} 条路由规则'
'{count} experiments': '{count} 个实验'
'{count} tickets': '{count} 张工单'
'{count} tools': '{count} 个工具'
'{count} warnings': '{count} 条警告'
'{count} incidents': '{count} 起故障'
'{count} evaluations': 评估 {count} 次
Acknowledgement withdrawn: 确认已撤回
Ticket accepted: 工单已接受
Ticket closed: 工单已关闭
Ticket reopened: 工单已重新开启
Policy changed: 策略已变更
Step done: 步骤已完成
Step skipped: 步骤已跳过
Step failed: 步骤失败
Step approved: 步骤已批准
Step rejected: 步骤已驳回
Approval asked: 已请求批准
Rule kept: 规则已保留
Rule snoozed: 规则已暂缓
Rule retired: 规则已停用
Rule no longer kept: 规则不再保留
Rule no longer snoozed: 规则不再暂缓
Rule no longer retired: 规则不再停用
Passed: 通过
Weighted: 已调权
# The language's own name, on the button that switches to it.
EN: 中文
