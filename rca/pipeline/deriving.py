"""The pure, CPU-heavy step: from bytes or stored spans to rows. It can run in another process."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import chain

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from rca.assembly.assembler import assemble_in_session
from rca.assembly.conversation import conversation
from rca.assembly.signals.evaluations import read_evaluations
from rca.contracts.book import ContractBook
from rca.ingest.cleaning import clean
from rca.ingest.otlp.payload import Payload, admit_either, decode
from rca.model.calls import Correction, Feedback, Lessons, Offer, Trace
from rca.model.deployment import Deployment
from rca.model.rows import DecisionRow, DefinitionRow, TraceRow
from rca.model.sessions import Links, LooseEndRow, LooseEnds, digest_of
from rca.model.spans import STATUS_ERROR, Span
from rca.model.text import to_json
from rca.model.time import HOUR_NS
from rca.pipeline.isolation import isolate, reason_of
from rca.pipeline.waiting import LONGEST_WAIT_SECONDS, SHORTEST_WAIT_SECONDS, awaits_parent, has_root
from rca.storage.arrow import TableFile, to_array, to_table
from rca.storage.span_rows import by_trace, spans_of, trace_minutes
from rca.verdicts.facts.choices import feedback_of
from rca.verdicts.facts.corrections import apply_lessons
from rca.verdicts.facts.extraction import extract, offer_id
from rca.verdicts.facts.record import Facts
from rca.verdicts.repeats import note_repeats

_MAX_TOKENS = 1 << 40
_BYTES_OF_A_LONG_HISTORY = 3000
_SPANS_OF_A_RUSH = 2000
"""Where a batch has so many, rows of an unfinished trace would be replaced almost as soon as they were written."""


class DerivingOptions(msgspec.Struct, frozen=True):
    """All that a trace's rows depend on besides its spans."""

    contracts: ContractBook
    dimensions: tuple[str, ...]
    max_spans: int
    lessons: Lessons = {}
    feedback: Mapping[str, Sequence[Feedback]] = {}
    corrections: Mapping[str, Sequence[Correction]] = {}
    arrivals: Mapping[str, Mapping[str, int]] = {}
    """When each span first arrived, by trace and span id, so that a late call does not take a known call's key."""
    links: Mapping[str, Links] = {}


class Derived(msgspec.Struct):
    facts: pa.Table
    traces: pa.Table
    """With one more column, `patience`: the seconds that these spans may wait for the rest of their trace."""
    decisions: pa.Table
    definitions: pa.Table
    problems: dict[str, str]
    """Why a trace's calls are missing or incomplete, by trace id."""
    loose_ends: list[LooseEndRow] = []

    @classmethod
    def joined(cls, parts: Sequence["Derived"]) -> "Derived":
        return cls(
            pa.concat_tables(part.facts for part in parts),
            pa.concat_tables(part.traces for part in parts),
            pa.concat_tables(part.decisions for part in parts),
            pa.concat_tables(part.definitions for part in parts),
            {trace_id: reason for part in parts for trace_id, reason in part.problems.items()},
            [row for part in parts for row in part.loose_ends],
        )

    def without(self, trace_ids: Collection[str]) -> "Derived":
        if not trace_ids:
            return self
        others = ~pc.field("trace_id").isin(list(trace_ids))
        facts, traces, decisions = (table.filter(others) for table in (self.facts, self.traces, self.decisions))
        loose_ends = [row for row in self.loose_ends if row.trace_id not in trace_ids]
        return Derived(facts, traces, decisions, self.definitions, self.problems, loose_ends)


class Prepared(msgspec.Struct):
    spans: TableFile
    derived: Derived
    """Computed from this batch alone, so final only for a trace that has no other spans and no feedback."""
    refused: list[tuple[Payload, str]]
    underived: set[str] = set()
    """The traces of which the batch has only log records, or whose other spans are about to come."""


def prepare(load: Callable[[], list[Payload]], admitted: bool, options: DerivingOptions) -> Prepared:
    """Decodes, cleans and derives one batch. A request that cannot be read is refused, and the others go on."""

    def read(group: list[Payload]) -> tuple[list[Span], pa.Table]:
        spans = decode(group if admitted else [admit_either(one.encoding, one.body).payload for one in group])
        return spans, clean(spans)

    parts, failures = isolate(load(), read)
    spans, tables = zip(*parts or [read([])], strict=True)
    traces = by_trace(list(chain(*spans)))
    if sum(map(len, spans)) >= _SPANS_OF_A_RUSH:
        traces = {trace_id: own for trace_id, own in traces.items() if not awaits_parent(own)}
    derived = derive(list(traces.values()), options)
    refused = [(payload, reason_of(error)) for payload, error in failures]
    underived = {span.trace_id for span in chain(*spans)} - traces.keys()
    table = pa.concat_tables(tables)
    if table.nbytes > table.num_rows * _BYTES_OF_A_LONG_HISTORY:
        # A turn mostly repeats the one before it in its own trace, and compresses best beside it.
        table = table.sort_by("trace_id")
    return Prepared(TableFile(table), derived, refused, underived)


def prepare_batch(load: Callable[[], list[Payload]], admitted: bool, options: DerivingOptions) -> list[Prepared]:
    """A batch in one part. One that is tried again comes back in several."""
    return [prepare(load, admitted, options)]


def derive_stored(stored: pa.Table, options: DerivingOptions) -> tuple[Derived, pa.Table]:
    """The rows of traces read back from storage, and the minutes in which their earlier rows can be."""
    spans = spans_of(stored)
    earlier = trace_minutes((span.trace_id, time_ns) for span in spans for time_ns in (span.start_ns, span.end_ns))
    arrivals: dict[str, dict[str, int]] = defaultdict(dict)
    for span, arrival in zip(spans, stored["arrival"].to_pylist(), strict=True):
        arrivals[span.trace_id].setdefault(span.span_id, arrival)
    return derive(list(by_trace(spans).values()), msgspec.structs.replace(options, arrivals=arrivals)), earlier


def derive(traces: list[list[Span]], options: DerivingOptions) -> Derived:
    """A trace that cannot be assembled keeps its spans and costs the others nothing."""
    parts, failures = isolate(traces, lambda group: _derive(group, options))
    for spans, error in failures:
        bare = _trace_row(spans, Trace(spans[0].trace_id, []), None)
        problem = f"Its calls could not be assembled. {reason_of(error)}"
        parts.append(_tables([], [bare], [0], [], {}, {bare.trace_id: problem}))
    return Derived.joined(parts)


def _derive(traces: list[list[Span]], options: DerivingOptions) -> Derived:
    facts: list[Facts] = []
    trace_rows, patience, decision_rows, loose_ends = [], [], [], []
    problems: dict[str, str] = {}
    offers: dict[tuple[str, int, Deployment], tuple[int, Offer]] = {}
    # Assembling them all first is a tenth faster than going back and forth between the two steps.
    for spans, (trace, ends) in [(spans, _assembled(spans, options)) for spans in traces]:
        trace_id = trace.trace_id
        if len(spans) > (most := options.max_spans):
            problems[trace_id] = f"It has over {most} spans (max_spans_per_trace); later calls are left out."
        feedback = [*read_evaluations(spans, trace), *options.feedback.get(trace_id, ())]
        messages = partial(conversation, spans if len(spans) <= most else ())
        rows = extract(trace, options.contracts, feedback, options.corrections.get(trace_id, ()), messages)
        if options.lessons:
            apply_lessons(rows, trace, options.lessons)
        note_repeats(rows, trace.calls)
        facts += rows
        success = feedback_of(trace, feedback).task_success if feedback else trace.task_success
        trace_rows.append(_trace_row(spans, trace, success))
        patience.append(0 if has_root(spans) else _patience(spans, trace, rows, options.contracts))
        if ends is not None:
            loose_ends.append(_loose_end_row(trace_rows[-1], ends, options.links.get(trace_id)))
        if trace.decisions:
            decision_rows += _decision_rows(trace)
        for call in trace.calls:
            if call.offer is not None:
                key = (offer_id(call.offer), call.time_ns // HOUR_NS, call.deployment)
                if key not in offers or call.time_ns < offers[key][0]:
                    offers[key] = (call.time_ns, call.offer)
    derived = _tables(facts, trace_rows, patience, decision_rows, offers, problems)
    return msgspec.structs.replace(derived, loose_ends=loose_ends)


def _patience(spans: list[Span], trace: Trace, facts: list[Facts], contracts: ContractBook) -> int:
    """A failure must show soon, also one that is recorded only in the history of the next request."""
    may_have_failed = (
        any(one.suspect for one in facts)
        or any(span.status == STATUS_ERROR for span in spans)
        or any(one.suspect for one in extract(Trace(trace.trace_id, list(trace.earlier_results)), contracts))
    )
    return SHORTEST_WAIT_SECONDS if may_have_failed else LONGEST_WAIT_SECONDS


def _loose_end_row(trace: TraceRow, ends: LooseEnds, links: Links | None) -> LooseEndRow:
    return LooseEndRow(
        trace.session_id,
        trace.trace_id,
        trace.time_ns,
        trace.environment,
        awaits=bool(ends.open_calls),
        answers=bool(ends.answers),
        linked=digest_of(links),
        ends=msgspec.json.encode(ends).decode(),
    )


def _assembled(spans: list[Span], options: DerivingOptions) -> tuple[Trace, LooseEnds | None]:
    if len(spans) > options.max_spans:
        spans = sorted(spans, key=lambda span: (span.start_ns, span.span_id))[: options.max_spans]
    trace_id = spans[0].trace_id
    return assemble_in_session(spans, options.dimensions, options.arrivals.get(trace_id), options.links.get(trace_id))


def _tables(
    facts: list[Facts],
    traces: list[TraceRow],
    patience: list[int],
    decisions: list[DecisionRow],
    offers: dict[tuple[str, int, Deployment], tuple[int, Offer]],
    problems: dict[str, str],
) -> Derived:
    definitions = [
        DefinitionRow(
            identity,
            tool.name,
            time_ns,
            tool.description,
            tool.input_schema,
            tool.output_schema,
            at.service,
            at.environment,
        )
        for (identity, _, at), (time_ns, offer) in offers.items()
        for tool in offer.tools.values()
    ]
    return Derived(
        to_table(facts, Facts),
        to_table(traces, TraceRow).append_column("patience", to_array(patience, pa.int64())),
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
    row = TraceRow(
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
        trace.deployment.service,
        trace.deployment.environment,
        query=trace.query[:200],
    )
    if error := trace.model_error:
        row.model_error, row.model_error_message, row.dimensions = error.kind, error.message, to_json(error.dimensions)
    return row


def _decision_rows(trace: Trace) -> list[DecisionRow]:
    return [
        DecisionRow(
            trace.trace_id,
            decision.span_id,
            decision.time_ns,
            trace.user_id,
            decision.deployment.service,
            decision.candidates,
            decision.rules_evaluated,
            decision.rules_fired,
            decision.blocked,
            decision.experiment,
            decision.variant,
            decision.deployment.environment,
            decision.risk_features,
        )
        for decision in trace.decisions
    ]
