"""The words of the one-sentence answer, in each language."""

from msgspec import Struct

from rca.model.errors import BadInput


class SentenceWording(Struct, frozen=True, kw_only=True):
    no_calls: str
    no_failures: str
    none_slow: str
    since: str
    between: str
    main: str
    counted: str
    calls_of_tool: str
    calls_of_all: str
    fail: str
    slow: str
    faults: dict[str, tuple[str, str]]
    """By `layer/fault_type`, else by `fault_type`: what the calls do, and what such failures are called."""
    usually: str
    mostly_fault: str
    only: str
    mostly: str
    worst: str
    cohort_rate: str
    cohort_of_tool: str
    people: tuple[str, str]
    affected: str
    coincides: str
    changes: dict[str, str]
    attributes: dict[str, str]
    """In the order in which they are said."""
    other_attribute: str
    everyone: str
    anyone: str
    comma: str
    conjunction: str
    semicolon: str
    stop: str


ENGLISH = SentenceWording(
    no_calls="There are no {calls} in this range",
    no_failures="No failures in {count} {calls}",
    none_slow="Nothing slower than {ms} ms in {count} {calls}",
    since="Since {start}, ",
    between="From {start} to {end}, ",
    main="{rate} of {calls} {verb}",
    counted="{failures} of {count} {calls} ({rate}) {verb}",
    calls_of_tool="{tool} calls",
    calls_of_all="tool calls",
    fail="fail",
    slow="take over {ms} ms",
    faults={
        "external/timeout": ("time out upstream", "upstream timeouts"),
        "external/unavailable": ("find their upstream unavailable", "an unavailable upstream"),
        "external/schema_mismatch": ("get an unreadable upstream reply", "unreadable upstream replies"),
        "llm/parameter_error": ("get bad arguments from the model", "bad arguments from the model"),
        "llm/semantic_mismatch": ("are the model's wrong choice", "wrong choices by the model"),
        "routing/semantic_mismatch": ("are misrouted", "routing faults"),
        "tool/business_logic": ("fail in the tool's own logic", "the tool's own logic"),
        "timeout": ("time out", "timeouts"),
        "unavailable": ("find the tool unavailable", "an unavailable tool"),
        "schema_mismatch": ("break their schema", "schema mismatches"),
        "parameter_error": ("have bad arguments", "bad arguments"),
        "semantic_mismatch": ("go to the wrong tool", "wrong tools"),
        "business_logic": ("fail on business logic", "business logic"),
    },
    usually=" (usually {rate})",
    mostly_fault=", mostly from {fault}",
    only="only {cohort}",
    mostly="mostly {cohort}",
    worst="above all {cohort}",
    cohort_rate=" ({rate} of their calls)",
    cohort_of_tool=" ({rate} of their {tool} calls)",
    people=("1 person", "{count} people"),
    affected="{people} affected",
    coincides="it coincides with {changes}",
    changes={
        "service.version": "version {value}",
        "rca.tool.version": "tool version {value}",
        "rca.prompt.version": "prompt version {value}",
        "gen_ai.request.model": "the switch to model {value}",
        "contract": "contract version {value}",
        "policy": "policy version {value}",
    },
    attributes={
        "user.id": "user {value}",
        "user.segment": "{value} users",
        "service.name": "of service {value}",
        "gen_ai.agent.name": "of agent {value}",
        "cloud.region": "in {value}",
        "deployment.environment.name": "in {value}",
        "service.version": "on version {value}",
        "rca.tool.version": "on tool version {value}",
        "rca.prompt.version": "on prompt version {value}",
        "gen_ai.request.model": "on model {value}",
        "rca.intent": "with intent {value}",
    },
    other_attribute="with {name} {value}",
    everyone="everyone",
    anyone="users",
    comma=", ",
    conjunction=" and ",
    semicolon="; ",
    stop=".",
)

CHINESE = SentenceWording(
    no_calls="此时间范围内没有 {calls}",
    no_failures="{count} 次 {calls}均未失败",
    none_slow="{count} 次 {calls}均未超过 {ms} 毫秒",
    since="自 {start} 起，",
    between="{start} 至 {end} 期间，",
    main="{rate} 的 {calls}{verb}",
    counted="{count} 次 {calls}中有 {failures} 次（{rate}）{verb}",
    calls_of_tool="{tool} 调用",
    calls_of_all="工具调用",
    fail="失败",
    slow="耗时超过 {ms} 毫秒",
    faults={
        "external/timeout": ("因上游超时而失败", "上游超时"),
        "external/unavailable": ("因上游不可用而失败", "上游不可用"),
        "external/schema_mismatch": ("因上游响应无法解析而失败", "上游响应无法解析"),
        "llm/parameter_error": ("因模型传错参数而失败", "模型传错参数"),
        "llm/semantic_mismatch": ("属于模型选错工具", "模型选错工具"),
        "routing/semantic_mismatch": ("属于路由错误", "路由错误"),
        "tool/business_logic": ("因工具自身的业务逻辑而失败", "工具自身的业务逻辑"),
        "timeout": ("超时", "超时"),
        "unavailable": ("因工具不可用而失败", "工具不可用"),
        "schema_mismatch": ("不符合 Schema", "结果不符合 Schema"),
        "parameter_error": ("因参数错误而失败", "参数错误"),
        "semantic_mismatch": ("选错了工具", "选错工具"),
        "business_logic": ("因业务逻辑而失败", "业务逻辑"),
    },
    usually="（平时为 {rate}）",
    mostly_fault="，主要原因是{fault}",
    only="仅影响 {cohort}",
    mostly="主要影响 {cohort}",
    worst="受影响最重的是 {cohort}",
    cohort_rate="（占其调用的 {rate}）",
    cohort_of_tool="（占其 {tool} 调用的 {rate}）",
    people=("共 1 人", "共 {count} 人"),
    affected="{people}受影响",
    coincides="与{changes} 在时间上吻合",
    changes={
        "service.version": "版本 {value}",
        "rca.tool.version": "工具版本 {value}",
        "rca.prompt.version": "提示词版本 {value}",
        "gen_ai.request.model": "切换到模型 {value}",
        "contract": "契约版本 {value}",
        "policy": "策略版本 {value}",
    },
    attributes={
        "rca.intent": "意图为 {value} 的",
        "gen_ai.request.model": "使用模型 {value} 的",
        "rca.prompt.version": "使用提示词版本 {value} 的",
        "rca.tool.version": "使用工具版本 {value} 的",
        "service.version": "使用版本 {value} 的",
        "gen_ai.agent.name": "智能体 {value} 的",
        "service.name": "服务 {value} 的",
        "deployment.environment.name": "{value} 环境的",
        "cloud.region": "{value} 的",
        "user.segment": "{value} 用户",
        "user.id": "用户 {value}",
    },
    other_attribute="{name} 为 {value} 的",
    everyone="所有用户",
    anyone="用户",
    comma="，",
    conjunction="、",
    semicolon="；",
    stop="。",
)

WORDINGS = {"en": ENGLISH, "zh": CHINESE}


def wording_of(language: str) -> SentenceWording:
    """`language` may carry a region, as in zh-CN."""
    wording = WORDINGS.get(language.lower().replace("_", "-").partition("-")[0])
    if wording is None:
        raise BadInput(f"There is no wording in {language!r}; use one of {', '.join(WORDINGS)}.")
    return wording
