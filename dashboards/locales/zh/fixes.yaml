Fix: 修复
Proposed fix: 建议的修复
Make a ticket: 创建工单
Proposed input schema: 建议的输入 Schema
The recorded calls imply no particular fix.: 已记录的调用不足以得出具体的修复方案。
'There is no tool {tool}; the model means {meant}. Accept {tool} as another name for it, and look for the wrong name in your prompts and descriptions.': '不存在工具 {tool}，模型想用的是 {meant}。请把 {tool} 设为它的别名，并在提示词和描述中查找这个错误的名称。'
'After {count} of the latest {failures} failures, its next call was to {meant} and succeeded.': '最近 {failures} 次失败中有 {count} 次，模型随后调用了 {meant} 并成功。'
'The model wrote {written} for the parameter {meant} in {count} of the latest {failures} failed calls.': '最近 {failures} 次失败的调用中有 {count} 次，模型把参数 {meant} 写成了 {written}。'
Accept that name too, or give the right one in the tool's description.: 请同时接受该名称，或在工具描述中写明正确的名称。
Say in each description when to use the other tool.: 请在两个工具的描述中分别说明何时应使用另一个。
'The model chose {tool} where {other} was expected, in {count} of {failures} failed calls.': '{failures} 次失败的调用中有 {count} 次，本应使用 {other}，模型却选了 {tool}。'
'After {count} of the latest {failures} failures of {tool}, the same values worked with {other}.': '{tool} 最近 {failures} 次失败中有 {count} 次，同样的值交给 {other} 后成功了。'
'Of the {count} calls that ran for longer and succeeded, nine in ten were done by then.': '运行更久并成功的 {count} 次调用中，九成在此时限内完成。'
'{near} of {good} good calls ended in its last quarter, so the others were probably slow and not stuck. By that trend, nine in ten of them would finish.': '{good} 次成功的调用中有 {near} 次在时限的最后四分之一内结束，因此被中止的调用多半只是慢，而不是卡住。按此趋势，其中九成可以完成。'
'Raise the deadline from {limit} to {wanted}. It cut off {failures} calls.': '请把时限从 {limit} 提高到 {wanted}。它中止了 {failures} 次调用。'
'Retry inside {tool}, after a short wait, if the request is safe to repeat.': '如果请求可以安全地重复，请在 {tool} 内部稍等后重试。'
'Never made good: {count} of {failures} failures.': '{failures} 次失败中有 {count} 次始终未被弥补。'
'The same call was made again after {retried} of the latest {failures} failures, and {cured} then succeeded.': '最近 {failures} 次失败中有 {retried} 次重试了同样的调用，其中 {cured} 次成功。'
'Make {tool} wait and retry when it meets the rate limit. The limit refused {failures} calls.': '请让 {tool} 在遇到限流时等待后重试。限流拒绝了 {failures} 次调用。'
'Keep it to {rate}, the limit that the error states.': '请控制在错误信息给出的限额 {rate} 以内。'
'The errors ask for a wait of up to {wait} s.': '错误信息要求最多等待 {wait} 秒。'
'Keep it to {rate} calls a minute: {count} of {total} refusals came in minutes that had more.': '请控制在每分钟 {rate} 次以内：{total} 次拒绝中有 {count} 次发生在超过该值的分钟内。'
'Offer the model the registered input schema. It rejects the latest {count} failed calls.': '请把已登记的输入 Schema 提供给模型。它会拦下最近 {count} 次失败的调用。'
'It would have stopped {stopped} of {failed} failed calls and none of {good} good ones.': '它本可拦下 {failed} 次失败调用中的 {stopped} 次，且不会拦下 {good} 次成功调用中的任何一次。'
'It would have stopped {stopped} of {failed} failed calls. There is no good call to test it on.': '它本可拦下 {failed} 次失败调用中的 {stopped} 次。目前没有成功的调用可供检验。'
'The arguments of {count} more good calls were not recorded whole.': '另有 {count} 次成功调用的参数没有完整记录。'
No error states this rule. It follows from how the calls differ, so check it against the tool.: 错误信息没有给出这条规则。它由调用之间的差异推出，请对照工具核实。
It allows more than the error lists, because other values have succeeded.: 它允许的值比错误信息列出的多，因为其他值也成功过。
No input schema is recorded, so the patch starts from an empty one. Merge it into the tool's own.: 没有记录到输入 Schema，因此补丁基于空 Schema。请把它合并到工具自己的 Schema 中。
'Make {name} required.': '请把 {name} 设为必填。'
'Give {name} the type {type}.': '请把 {name} 的类型设为 {type}。'
'Add this enum to {name}: {values}.': '请为 {name} 添加枚举：{values}。'
'Add this range to {name}: {limits}.': '请为 {name} 添加范围：{limits}。'
'Add the pattern {pattern} to {name}.': '请为 {name} 添加正则 {pattern}。'
'Some fixes are still being worked out, and may be missing or old. Reload to see them.': '部分修复建议仍在计算中，可能缺失或已过时。刷新页面即可查看。'
See the problem: 查看问题
Accepting registers this schema. Change the tool’s own definition too, since that is what the model reads.: 接受后将登记此 Schema。请同时修改工具自身的定义，模型读取的正是它。
