"""Checks and saves people's corrections, and takes them back."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa
from msgspec.structs import replace

from rca.contracts.registry import ContractRegistry
from rca.model.calls import CORRECTED, Correction, Feedback, Verdict
from rca.model.deployment import Deployment
from rca.model.errors import BadInput, NotFound
from rca.queries.corrections import call_in, keys_of, likeness, saved_for, tool_choices
from rca.queries.lookups.traces import TraceReading, read_trace, trace_id_in
from rca.spelling import near_miss
from rca.storage.engine import Engine
from rca.storage.state import feedback, suspicions
from rca.storage.state.corrections import replace_correction, saved_corrections


@dataclass
class Corrector:
    engine: Engine
    state: sa.Engine
    contracts: ContractRegistry
    wake_worker: Callable[[], None]

    def save(self, given: Correction, all_like_it: bool = False, only_known_tools: bool = False) -> str:
        """It replaces the call's earlier correction. Returns the trace's id."""
        if given.outcome != "failed" and (given.layer or given.fault_type):
            raise BadInput(
                "Only a failed call has a layer and a fault type. Leave them out, or make the outcome `failed`."
            )
        if bool(given.layer) != bool(given.fault_type):
            raise BadInput("Give both the layer and the fault type, or neither to leave the failure unattributed.")
        reading = read_trace(self.engine, given.trace_id)
        call = call_in(reading, given.call_key)
        like = likeness(call) if all_like_it else None
        if all_like_it and like is None:
            raise BadInput("No call is like this one, which has no error text and no result. Leave out `all_like_it`.")
        if all_like_it and given.outcome == "unknown":
            raise BadInput("The outcome `unknown` teaches nothing about other calls. Leave out `all_like_it`.")
        keys = keys_of(reading.assembled, call.call_key)
        earlier = saved_for(saved_corrections(self.state, call.trace_id), keys)
        # Once a call is corrected, its row no longer shows what the rules said.
        shown = (
            None
            if call.rule == CORRECTED
            else Verdict(call.outcome, call.layer, call.fault_type, call.rule, call.basis)
        )
        correction = replace(
            given,
            trace_id=call.trace_id,
            call_key=call.call_key,
            expected_tool=self._checked_tool((given.expected_tool or "").strip(), reading, only_known_tools),
            tool=call.tool,
            deployment=Deployment.of(call.dimensions),
            original=earlier.correction.original if earlier else shown,
            like=like,
        )
        replace_correction(self.state, call.trace_id, keys, correction)
        self.wake_worker()
        return call.trace_id

    def take_back(self, pasted_id: str, call_key: str) -> str:
        """Returns the trace's id."""
        trace_id, keys = trace_id_in(pasted_id) or "", [call_key]
        # A correction can outlast its trace by as long as it was made after it.
        with suppress(NotFound):
            reading = read_trace(self.engine, pasted_id)
            keys += keys_of(reading.assembled, call_in(reading, call_key).call_key)
        if not replace_correction(self.state, trace_id, keys, None):
            raise NotFound(
                f"Call {call_key[:80]!r} of trace {pasted_id[:80]!r} has no correction of its own. "
                "GET /api/v1/corrections lists those that can be taken back."
            )
        suspicions.reopen(self.state, trace_id, keys)
        self.wake_worker()
        return trace_id

    def answer_suspicion(self, suspicion_id: str, state: suspicions.State) -> suspicions.Suspicion:
        """Confirming is the only way from the judge to a verdict or a reward. Any other state undoes it."""
        found = suspicions.find(self.state, suspicion_id)
        failed_task = Feedback(found.trace_id, task_success=False)
        if state == "confirmed" and found.state != state:
            if found.call_key:
                verdict = "failed", "llm", "semantic_mismatch", found.expected_tool
                self.save(Correction(found.trace_id, found.call_key, *verdict, "The judge suspected a wrong tool."))
            else:
                feedback.add_note(self.state, failed_task)
        elif found.state == "confirmed" and found.state != state:
            if found.call_key:
                self.take_back(found.trace_id, found.call_key)
            else:
                feedback.take_back_note(self.state, failed_task)
        suspicions.set_state(self.state, suspicion_id, state)
        self.wake_worker()
        return suspicions.find(self.state, suspicion_id)

    def _checked_tool(self, name: str, reading: TraceReading, only_known: bool) -> str | None:
        """A program may name a tool that no trace has shown, unless that is surely a slip for one that they have."""
        if not name:
            return None
        choices = tool_choices(self.engine, self.contracts, reading)
        known = [*choices.of_trace, *choices.others]
        meant = None if name in known else near_miss(name, known)
        if meant or (only_known and name not in known):
            raise BadInput(
                f"This service has no tool {name[:80]!r}. {f'Did you mean {meant!r}? ' if meant else ''}"
                "If it does exist, register it with PUT /api/v1/tools/NAME."
            )
        return name
