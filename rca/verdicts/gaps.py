"""The instrumentation that would settle a failure which the evidence leaves unattributed."""

GAPS = {
    "error_details": (
        "The call failed without saying how. Record the exception on the tool span, and turn off any redaction of "
        "tool errors in the framework."
    ),
    "arguments": (
        "The arguments were not recorded, so they could not be checked. Turn on content capture in the "
        "instrumentation (gen_ai.tool.call.arguments)."
    ),
    "input_schema": (
        "The tool's input schema is unknown, so bad arguments cannot be ruled out. Record the offered tools "
        "(gen_ai.tool.definitions), or register the tool with `rca tools register`."
    ),
    "upstream_spans": (
        "Nothing shows whether a dependency of the tool failed. Instrument its HTTP, RPC or database client, so that "
        "its requests appear under the tool span."
    ),
    "candidates": (
        "Another tool was expected, but nothing shows whether the model could choose it. Record the offered tools "
        "(gen_ai.tool.definitions) or the routing decision (rca.routing.candidates)."
    ),
    "rule": "No rule knows this error. Add one for its message to your rule folder (docs/reference/rules.md).",
}
