"""A timeline for detector tests: store calls at given times, run as of a time, and see what is open."""

import itertools
import json
from datetime import UTC, datetime, timedelta

import msgspec

from rca.contracts.registry import ContractRegistry
from rca.contracts.shapes import shape_of
from rca.detectors.registry import DETECTORS, read_evidence
from rca.detectors.run import Detectors
from rca.model.deployment import Deployment
from rca.model.findings import OpenFinding
from rca.model.rows import CallRow, DecisionRow, DefinitionRow
from rca.model.time import nanoseconds

NOW = datetime(2026, 3, 18, 12, 0, tzinfo=UTC)
MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def spread(count, start, end=NOW):
    """Evenly spaced times in (start, end)."""
    return [start + (end - start) * (number + 0.5) / count for number in range(count)]


def error(template, **fields):
    """The fields of a failure with this error."""
    return {"error_template": template, "error_message": template} | fields


class Timeline:
    def __init__(self, engine, state, store_rows, folder=None):
        self.contracts = ContractRegistry(state)
        self.folder = folder
        self.detectors = Detectors(engine, self.contracts, folder, lambda: self.marks)
        self.open, self.registered, self.marks = {}, {}, {}
        self._store, self._rows, self._ids = store_rows, [], itertools.count(1)

    def trace_id(self):
        return f"{next(self._ids):032x}"

    def call(self, time, tool="lookup", **fields):
        trace_id = self.trace_id()
        fields = {"trace_id": trace_id, "call_key": "c0", "outcome": "ok", "user_id": f"u{trace_id[-2:]}"} | fields
        if fields["outcome"] == "failed":
            fields = {"layer": "tool", "fault_type": "business_logic"} | fields
        self._rows.append(CallRow(time_ns=nanoseconds(time), tool=tool, **fields))

    def calls(self, count, start, end=NOW, failing=0.0, failure=None, **fields):
        """Exactly the share `failing` of them fail, evenly spaced."""
        for number, time in enumerate(spread(count, start, end)):
            fails = int((number + 1) * failing + 1e-9) > int(number * failing + 1e-9)
            self.call(time, **fields | ({"outcome": "failed"} | (failure or {}) if fails else {}))

    def responses(self, results, start, end=NOW, **fields):
        for result, time in zip(results, spread(len(results), start, end), strict=True):
            self.call(time, result=json.dumps(result), result_shape=shape_of(result), **fields)

    def offer(self, time, schema, tool="lookup", output_schema=None, deployment=None):
        text, output = json.dumps(schema), json.dumps(output_schema) if output_schema else ""
        names = msgspec.structs.astuple(deployment) if deployment else ()
        self._rows.append(DefinitionRow(f"{tool}{text}{output}", tool, nanoseconds(time), "", text, output, *names))

    def decisions(self, count, start, end=NOW, evaluated=(), fired=(), service="agent", environment=""):
        rules = {"rules_evaluated": list(evaluated), "rules_fired": list(fired), "service": service}
        rules["environment"] = environment
        self._rows += [
            DecisionRow(self.trace_id(), "s", nanoseconds(time), **rules) for time in spread(count, start, end)
        ]

    def declare(self, schema, tool="lookup", effective_from=None):
        self.contracts.put(tool, {"output_schema": schema}, effective_from)

    def configure(self, text):
        (self.folder / "detectors.yaml").write_text(text)

    def run(self, now=NOW, only=DETECTORS):
        """The reports. Findings open and close as they do in the service, their evidence passing through JSON."""
        if self._rows:
            self._store(self._rows)
            self._rows = []
        reports = []
        for name in only:
            registered = {(rule, Deployment()): since for rule, since in self.registered.items()}
            detection = self.detectors.detect(name, now, list(self.open.values()), registered)
            for key in detection.recovered:
                del self.open[key]
            for report in detection.reports:
                evidence = read_evidence(name, json.loads(msgspec.json.encode(report.evidence)))
                assert evidence == report.evidence
                found = OpenFinding(name, report.fingerprint, report.subject, evidence, report.deployments)
                self.open[report.key] = found
            reports += detection.reports
        return reports
