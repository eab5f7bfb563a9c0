"""Builds calls by hand and takes them through extraction and the judge."""

import json

from rca.contracts.book import ContractBook
from rca.model.calls import Call, Error, Offer, ToolDefinition, Trace, UpstreamRequest
from rca.storage.arrow import to_table
from rca.verdicts.facts.extraction import extract
from rca.verdicts.facts.record import Facts


def as_text(value):
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def call(tool="lookup", arguments=None, result=None, error=None, error_type="", **fields):
    errors = (Error(error_type, error or ""),) if error is not None or error_type else ()
    defaults = {"call_key": "", "time_ns": 0, "ended": True, "turn": -1, "errors": errors}
    return Call(tool=tool, arguments=as_text(arguments), result=as_text(result), **defaults | fields)


def trace_of(*calls, **fields):
    for number, one in enumerate(calls):
        one.call_key = one.call_key or f"k{number}"
        one.turn = number if one.turn < 0 else one.turn
    return Trace("t1", list(calls), **fields)


def offer(*names, complete=True):
    return Offer({name: ToolDefinition(name) for name in names}, complete)


def request(status=0, error=None, order=0, target="/a"):
    return UpstreamRequest(
        f"s{order}", "api.example.com", status, error and Error(message=error), target, order, order + 1
    )


def verdicts(judge, *calls, book=None, feedback=(), corrections=(), **fields):
    facts = extract(trace_of(*calls, **fields), book or ContractBook(), feedback, corrections)
    return judge.judge(to_table(facts, Facts)).to_pylist()


def label(verdict):
    return f"{verdict['layer']}/{verdict['fault_type']}" if verdict["layer"] else verdict["outcome"]
