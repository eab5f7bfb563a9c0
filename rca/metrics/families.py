"""The totals of calls and the unresolved findings, as Prometheus metric families."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import accumulate

import sqlalchemy as sa
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from rca.masking import mask_personal
from rca.metrics.counting import CallCounter, CallTotals
from rca.metrics.labels import LabelBook
from rca.metrics.tallies import BUCKET_SECONDS, NO_DURATION, CallKind
from rca.model.deployment import is_production
from rca.remediation.findings.scope import deployments_of
from rca.remediation.tables import findings

_VERDICT_LABELS, _TOOL_LABELS = CallKind._fields[:6], CallKind._fields[:3]
_BOUNDS = [*map(floatToGoString, BUCKET_SECONDS), "+Inf"]


def tool_families(counter: CallCounter, state: sa.Engine) -> list[Metric]:
    totals = counter.totals()
    families = [_findings(state), *(call_families(totals) if totals else ())]
    # With this, an alert rule leaves out the same environments as a workflow does.
    kinds = GaugeMetricFamily("rca_environment_is_production", "0 for one named like staging", labels=["environment"])
    for name in sorted({sample.labels["environment"] for family in families for sample in family.samples}):
        kinds.add_metric([name], is_production(name))
    return [*families, kinds]


def call_families(totals: CallTotals) -> Iterator[Metric]:
    counted: Counter[tuple[str, ...]] = Counter()
    revised: Counter[tuple[str, ...]] = Counter()
    for kind, amount in totals.counted.items():
        counted[kind[:6]] += amount.calls
        revised[kind[:6]] += totals.revised[kind]
    calls = CounterMetricFamily("rca_tool_calls", "Tool calls, each under its first verdict", labels=_VERDICT_LABELS)
    changes = GaugeMetricFamily(
        "rca_tool_calls_revised", "Calls that a verdict has gained or lost since", labels=_VERDICT_LABELS
    )
    for labels, count in sorted(counted.items()):
        calls.add_metric(labels, count)
        if revised[labels]:
            changes.add_metric(labels, revised[labels])
    yield from (calls, changes, _durations(totals))


def _durations(totals: CallTotals) -> Metric:
    buckets: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * len(_BOUNDS))
    microseconds: Counter[tuple[str, ...]] = Counter()
    for kind, amount in totals.counted.items():
        if kind.bucket != NO_DURATION:
            buckets[kind[:3]][kind.bucket] += amount.calls
            microseconds[kind[:3]] += amount.microseconds
    family = HistogramMetricFamily("rca_tool_call_duration_seconds", "How long tool calls ran", labels=_TOOL_LABELS)
    for labels, counts in sorted(buckets.items()):
        family.add_metric(labels, list(zip(_BOUNDS, accumulate(counts), strict=True)), microseconds[labels] / 1e6)
    return family


def _findings(state: sa.Engine) -> Metric:
    """A finding that covers several deployments shows in each, so that each team's alerts see it."""
    query = sa.select(*findings.c["detector", "subject", "deployments"]).where(findings.c.state != "resolved")
    with state.connect() as connection:
        rows = connection.execute(query.order_by(findings.c.opened_at, findings.c.id)).all()
    book = LabelBook()
    counts: Counter[tuple[str, ...]] = Counter()
    for row in rows:
        places = {book.label(deployment, mask_personal(row.subject)) for deployment in deployments_of(row)}
        counts.update((place.service, place.environment, row.detector, subject) for place, subject in places)
    labels = ("service", "environment", "detector", "subject")
    family = GaugeMetricFamily("rca_finding_open", "Findings that are open or acknowledged", labels=labels)
    for values, count in counts.items():
        family.add_metric(values, count)
    return family
