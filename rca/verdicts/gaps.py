"""The instrumentation that would settle a failure which the evidence leaves unattributed."""

from msgspec import Struct


class Gap(Struct, frozen=True):
    english: str
    chinese: str


GAPS = {
    "error_details": Gap(
        "The call failed without saying how. Record the exception on the tool span, and turn off any redaction of "
        "tool errors in the framework.",
        "调用失败了，但没有记录原因。请在工具 span 上记录异常，并关闭框架对工具错误的隐藏。",
    ),
    "arguments": Gap(
        "The arguments were not recorded, so they could not be checked. Turn on content capture in the "
        "instrumentation (gen_ai.tool.call.arguments).",
        "没有记录调用参数，因此无法校验。请在埋点中开启内容采集（gen_ai.tool.call.arguments）。",
    ),
    "input_schema": Gap(
        "The tool's input schema is unknown, so bad arguments cannot be ruled out. Record the offered tools "
        "(gen_ai.tool.definitions), or register the tool with `rca tools register`.",
        "不知道该工具的输入 schema，因此无法排除参数错误。请记录提供给模型的工具（gen_ai.tool.definitions），"
        "或用 `rca tools register` 注册该工具。",
    ),
    "upstream_spans": Gap(
        "Nothing shows whether a dependency of the tool failed. Instrument its HTTP, RPC or database client, so that "
        "its requests appear under the tool span.",
        "无法判断是否是工具的依赖出了问题。请为它的 HTTP、RPC 或数据库客户端加上埋点，使请求出现在工具 span 之下。",
    ),
    "candidates": Gap(
        "Another tool was expected, but nothing shows whether the model could choose it. Record the offered tools "
        "(gen_ai.tool.definitions) or the routing decision (rca.routing.candidates).",
        "本应调用另一个工具，但无法判断模型当时能否选到它。请记录提供给模型的工具（gen_ai.tool.definitions）"
        "或路由决策（rca.routing.candidates）。",
    ),
    "rule": Gap(
        "No rule knows this error. Add one for its message to your rule folder (docs/reference/rules.md).",
        "没有规则能识别这个错误。请在规则目录中为这条消息添加一条规则（见 docs/reference/rules.md）。",
    ),
}
