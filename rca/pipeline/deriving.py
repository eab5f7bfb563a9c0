"""The pure, CPU-heavy step: from bytes or stored spans to rows. It can run in another process."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import msgspec
import pyarrow as pa

from rca.assembly.assembler import assemble
from rca.contracts.book import ContractBook
from rca.ingest.cleaning import clean
from rca.ingest.otlp.payload import Payload, admit, decode
from rca.model.calls import Correction, Feedback, Offer, Trace
from rca.model.errors import BadInput, Unavailable
from rca.model.rows import DecisionRow, DefinitionRow, TraceRow
from rca.model.spans import Span
from rca.model.time import HOUR_NS
from rca.storage.arrow import TableFile, to_table
from rca.storage.span_rows import by_trace, places, spans_of
from rca.verdicts.facts.extraction import Facts, extract, feedback_of, offer_id

_MAX_TOKENS = 1 << 40
_TRACES_A_RUN = 100


class DerivingOptions(msgspec.Struct, frozen=True):
    """All that a trace's rows depend on besides its spans."""

    contracts: ContractBook
    dimensions: tuple[str, ...]
    max_spans: int
    feedback: Mapping[str, Sequence[Feedback]] = {}
    corrections: Mapping[str, Sequence[Correction]] = {}
    arrivals: Mapping[str, Mapping[str, int]] = {}
    """When each span of a trace first came, so that a late call does not take the key of a known one."""


class Derived(msgspec.Struct):
    facts: pa.Table
    traces: pa.Table
    decisions: pa.Table
    definitions: pa.Table
    problems: dict[str, str]
    """Why a trace's calls are missing or incomplete, by trace id."""

    @classmethod
    def joined(cls, parts: Sequence["Derived"]) -> "Derived":
        return cls(
            pa.concat_tables(part.facts for part in parts),
            pa.concat_tables(part.traces for part in parts),
            pa.concat_tables(part.decisions for part in parts),
            pa.concat_tables(part.definitions for part in parts),
            {trace_id: reason for part in parts for trace_id, reason in part.problems.items()},
        )

    def without(self, trace_ids: Collection[str]) -> "Derived":
        if not trace_ids:
            return self
        # Only the service's own process needs it, and the others start sooner without.
        import pyarrow.compute as pc

        others = ~pc.field("trace_id").isin(list(trace_ids))
        tables = (table.filter(others) for table in (self.facts, self.traces, self.decisions))
        facts, traces, decisions = tables
        return Derived(facts, traces, decisions, self.definitions, self.problems)


class Prepared(msgspec.Struct):
    spans: TableFile
    derived: Derived
    """Right for each trace that has no other spans and no feedback."""
    refused: list[tuple[Payload, str]]


def prepare(load: Callable[[], list[Payload]], admitted: bool, context: DerivingOptions) -> Prepared:
    payloads, refused = load(), []

    def read(group: list[Payload]) -> tuple[list[Span], pa.Table]:
        spans = decode(group if admitted else [admit(payload.encoding, payload.body).payload for payload in group])
        return spans, clean(spans)

    try:
        spans, table = read(payloads)
    except Exception:
        readable = []
        for payload in payloads:
            try:
                read([payload])
            except Exception as error:
                refused.append((payload, reason_of(error)))
            else:
                readable.append(payload)
        spans, table = read(readable)
    return Prepared(TableFile(table), derive(list(by_trace(spans).values()), context), refused)


def derive_stored(stored: pa.Table, context: DerivingOptions) -> tuple[Derived, pa.Table]:
    """The rows of traces read back from storage, and the places where their earlier rows can be."""
    spans = spans_of(stored)
    earlier = places((span.trace_id, time_ns) for span in spans for time_ns in (span.start_ns, span.end_ns))
    arrivals: dict[str, dict[str, int]] = defaultdict(dict)
    for span, arrival in zip(spans, stored["arrival"].to_pylist(), strict=True):
        arrivals[span.trace_id].setdefault(span.span_id, arrival)
    return derive(list(by_trace(spans).values()), msgspec.structs.replace(context, arrivals=arrivals)), earlier


def derive(traces: list[list[Span]], context: DerivingOptions) -> Derived:
    """A trace that cannot be assembled keeps its spans and costs the others nothing."""
    try:
        return _derive(traces, context)
    except Exception as error:
        if len(traces) > 1:
            half = len(traces) // 2
            return Derived.joined([derive(traces[:half], context), derive(traces[half:], context)])
        (spans,) = traces
        bare = _trace_row(spans, Trace(spans[0].trace_id, []), None)
        return _tables([], [bare], [], {}, {bare.trace_id: f"Its calls could not be assembled. {reason_of(error)}"})


def _derive(traces: list[list[Span]], context: DerivingOptions) -> Derived:
    facts: list[Facts] = []
    trace_rows, decision_rows = [], []
    problems: dict[str, str] = {}
    offers: dict[tuple[str, int], tuple[int, Offer]] = {}
    for spans, trace in _assembled(traces, context, problems):
        trace_id = trace.trace_id
        feedback = context.feedback.get(trace_id, ())
        facts += extract(trace, context.contracts, feedback, context.corrections.get(trace_id, ()))
        success = feedback_of(trace, feedback).task_success if feedback else trace.task_success
        trace_rows.append(_trace_row(spans, trace, success))
        if trace.decisions:
            decision_rows += _decision_rows(spans, trace)
        for call in trace.calls:
            if call.offer is not None:
                key = (offer_id(call.offer), call.time_ns // HOUR_NS)
                if key not in offers or call.time_ns < offers[key][0]:
                    offers[key] = (call.time_ns, call.offer)
    return _tables(facts, trace_rows, decision_rows, offers, problems)


def _assembled(
    traces: list[list[Span]], context: DerivingOptions, problems: dict[str, str]
) -> Iterator[tuple[list[Span], Trace]]:
    """A run of traces at a time, since going back and forth between the steps makes each of them slower."""
    for start in range(0, len(traces), _TRACES_A_RUN):
        run = []
        for spans in traces[start : start + _TRACES_A_RUN]:
            trace_id, assembled = spans[0].trace_id, spans
            if len(spans) > context.max_spans:
                assembled = sorted(spans, key=lambda span: (span.start_ns, span.span_id))[: context.max_spans]
                problems[trace_id] = (
                    f"It has over {context.max_spans} spans (max_spans_per_trace); later calls are left out."
                )
            run.append((spans, assemble(assembled, context.dimensions, context.arrivals.get(trace_id))))
        yield from run


def _tables(
    facts: list[Facts],
    traces: list[TraceRow],
    decisions: list[DecisionRow],
    offers: dict[tuple[str, int], tuple[int, Offer]],
    problems: dict[str, str],
) -> Derived:
    definitions = [
        DefinitionRow(identity, tool.name, time_ns, tool.description, tool.input_schema, tool.output_schema)
        for (identity, _), (time_ns, offer) in offers.items()
        for tool in offer.tools.values()
    ]
    return Derived(
        to_table(facts, Facts),
        to_table(traces, TraceRow),
        to_table(decisions, DecisionRow),
        to_table(definitions, DefinitionRow),
        problems,
    )


def _trace_row(spans: list[Span], trace: Trace, task_success: bool | None) -> TraceRow:
    first, end_ns = spans[0], 0
    for span in spans:
        if span.start_ns <= first.start_ns and (span.start_ns < first.start_ns or not span.parent_span_id):
            first = span
        if span.end_ns > end_ns:
            end_ns = span.end_ns
    return TraceRow(
        trace.trace_id,
        first.start_ns,
        first.name,
        (end_ns - first.start_ns) / 1e6,
        trace.user_id,
        trace.session_id,
        len(spans),
        len(trace.calls),
        trace.input_tokens if 0 <= trace.input_tokens < _MAX_TOKENS else 0,
        trace.output_tokens if 0 <= trace.output_tokens < _MAX_TOKENS else 0,
        task_success,
    )


def _decision_rows(spans: list[Span], trace: Trace) -> list[DecisionRow]:
    services = {span.span_id: span.resource.get("service.name", "") for span in spans}
    return [
        DecisionRow(
            trace.trace_id,
            decision.span_id,
            decision.time_ns,
            trace.user_id,
            str(services[decision.span_id]),
            decision.candidates,
            decision.rules_evaluated,
            decision.rules_fired,
            decision.blocked,
            decision.experiment,
            decision.variant,
        )
        for decision in trace.decisions
    ]


def reason_of(error: Exception) -> str:
    if isinstance(error, BadInput | Unavailable):
        return str(error)
    # The message could quote input that was never masked.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {frame.name} ({frame.filename}:{frame.lineno}). This is a fault in toolrca."
