"""Refits the routers' risk of a wrong first candidate, from their stored decisions and the verdicts that followed."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
from msgspec import Struct, to_builtins

from rca.model.deployment import Deployment
from rca.model.time import time_of
from rca.remediation.database import Database
from rca.remediation.policy.changes import end_change, made_in, make_change
from rca.remediation.tables import digest, policy_changes
from rca.storage.engine import Engine
from rca.storage.measures import GUESSED
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import sql

Floats = npt.NDArray[np.float64]

_EVERY = timedelta(hours=1)
_HISTORY = timedelta(days=14)
_MOST_DECISIONS = 5000
_FEWEST_OF_EACH = 30
_HELD_BACK = 0.3
_UNCHANGED = (0.0, 1.0, 0.0, 0.0)
"""The coefficients that give the router's own estimate."""
_DOUBT = 1.5
"""How far a coefficient or an offset may be expected to move, so that a few decisions move it only a little."""
# Feedback names the right tool. Without it, the tools that the model used count, unless they or the task failed it.
_RIGHT_TOOLS = f"""if(countIf(expected_tool != '') > 0, groupUniqArrayIf(toString(expected_tool), expected_tool != ''),
    groupUniqArrayIf(toString(tool), outcome = 'ok' AND NOT {GUESSED} AND ifNull(task_success, true)))"""


class Judged(NamedTuple):
    """A decision whose right tool is known."""

    features: Sequence[float]
    first: str
    wrong: bool


class RiskModel(Struct):
    """The fields of the policy that adjust the risk."""

    risk: Sequence[float] = _UNCHANGED
    risk_offsets: dict[str, float] = {}

    def losses(self, decisions: Sequence[Judged]) -> Floats:
        odds = _signs(decisions) @ self.risk + [self.risk_offsets.get(one.first, 0) for one in decisions]
        return np.asarray(np.logaddexp(0, odds) - odds * [one.wrong for one in decisions])


class RiskFitter:
    def __init__(self, engine: Engine, database: Database) -> None:
        self._engine, self._database = engine, database
        self._last: datetime | None = None

    def refit(self, now: datetime, even_if_early: bool) -> None:
        if even_if_early or self._last is None or abs(now - self._last) >= _EVERY:
            self._last = now
            for deployment, history in _histories(self._engine, now).items():
                self._refit(deployment, history)

    def _refit(self, deployment: Deployment, history: list[tuple[datetime, Judged]]) -> None:
        own = {"kind": "risk", **made_in(deployment)}
        earlier = self._database.rows(policy_changes.select().filter_by(**own))
        # The decisions from before an undo would only give the same model again.
        undone = [change.ended_at for change in earlier if change.state == "undone"]
        decisions = [one for time, one in history if all(time > at for at in undone)]
        in_force = next((RiskModel(**change.content) for change in earlier if change.state == "active"), RiskModel())
        if not (better := better_model(decisions, in_force)):
            return
        with self._database.changing() as transaction:
            # Another process may have refitted meanwhile, or a person undone.
            if any(change not in earlier for change in transaction.rows(policy_changes, **own)):
                return
            for change in earlier:
                if change.state == "active":
                    end_change(transaction, change)
                    # Every change is read for each poll of the policy, and this one's numbers are of no more use.
                    transaction.change(policy_changes, change.id, content={})
            key, summary = digest("risk", deployment, len(earlier)), f"Refit the risk from {len(decisions)} decisions"
            make_change(transaction, key, "risk", "", "", summary, content=to_builtins(better), **made_in(deployment))


def _histories(engine: Engine, now: datetime) -> dict[Deployment, list[tuple[datetime, Judged]]]:
    """Oldest first."""
    recent = Selection(now - _HISTORY, now)
    if not engine.finds(*recent.only("notEmpty(risk_features)").select("1", view="decisions")):
        return {}
    decisions = recent.only(f"length(risk_features) = {len(_UNCHANGED) - 1} AND notEmpty(candidates)").select(
        "service, environment, time, trace_id, span_id, risk_features, candidates[1] AS best",
        then=f"ORDER BY time DESC LIMIT {_MOST_DECISIONS} BY {', '.join(BY_DEPLOYMENT)}",
        view="decisions",
    )
    governed = recent.only("trace_id GLOBAL IN (SELECT trace_id FROM ($decisions))", decisions=decisions).select(
        f"{_RIGHT_TOOLS} AS right_tools", by=["trace_id", "decision_span_id AS governing"]
    )
    query = sql(
        """SELECT service, environment, arraySort(groupArray((toUnixTimestamp64Nano(time), risk_features, best,
            NOT has(right_tools, best))))
        FROM ($decisions) AS made GLOBAL JOIN ($governed) AS used
            ON made.trace_id = used.trace_id AND span_id = governing
        WHERE notEmpty(right_tools) GROUP BY service, environment""",
        decisions=decisions,
        governed=governed,
    )
    return {
        Deployment(service, environment): [(time_of(int(time)), Judged(*rest)) for time, *rest in known]
        for service, environment, known in engine.rows(*query)
    }


def better_model(decisions: Sequence[Judged], in_force: RiskModel) -> RiskModel | None:
    """A fit to all the decisions, if one to the older ones is clearly better on the newer ones."""
    wrong = sum(one.wrong for one in decisions)
    if min(wrong, len(decisions) - wrong) < _FEWEST_OF_EACH:
        return None
    cut = round(len(decisions) * (1 - _HELD_BACK))
    gains = in_force.losses(decisions[cut:]) - _fit(decisions[:cut]).losses(decisions[cut:])
    return _fit(decisions) if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) else None


def _fit(decisions: Sequence[Judged]) -> RiskModel:
    """A logistic regression with an offset for each first tool.

    Examples cannot show which tools are seldom wanted, and so are mostly wrong when they come first. Traffic can.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    signs, wrong = _signs(decisions), np.array([one.wrong for one in decisions])
    tools, firsts = np.unique([one.first for one in decisions], return_inverse=True)
    count = len(_UNCHANGED)

    def loss_and_slope(moves: Floats) -> tuple[float, Floats]:
        odds = signs @ (moves[:count] + _UNCHANGED) + moves[count:][firsts]
        errors, pull = expit(odds) - wrong, moves / _DOUBT**2
        loss = np.sum(np.logaddexp(0, odds) - wrong * odds) + moves @ pull / 2
        return loss, np.concatenate([errors @ signs, np.bincount(firsts, errors)]) + pull

    moves = minimize(loss_and_slope, np.zeros(count + len(tools)), jac=True, method="L-BFGS-B").x
    offsets = dict(zip(tools.tolist(), moves[count:].round(2).tolist(), strict=True))
    return RiskModel((moves[:count] + _UNCHANGED).round(4).tolist(), offsets)


def _signs(decisions: Sequence[Judged]) -> Floats:
    return np.array([[1.0, *one.features] for one in decisions])
