"""Refits the routers' risk of a wrong first candidate, from their stored decisions and the verdicts that followed."""

from datetime import datetime, timedelta

import msgspec
import numpy as np
import numpy.typing as npt
import sqlalchemy as sa

from rca.model.deployment import Deployment
from rca.storage.engine import Engine
from rca.storage.measures import GUESSED
from rca.storage.selection import BY_DEPLOYMENT, Selection
from rca.storage.sql import sql
from rca.storage.state.checkpoints import get_checkpoint, set_checkpoint

Floats = npt.NDArray[np.float64]

_EVERY = timedelta(hours=1)
_HISTORY = timedelta(days=14)
_MOST_DECISIONS = 5000
_FEWEST_OF_EACH = 30
_HELD_BACK = 0.3
_UNCHANGED = np.array([0.0, 1.0, 0.0, 0.0])
"""The coefficients that give the router's own estimate."""
# Feedback names the right tool. Without it, the tools that the model used count, unless they or the task failed it.
_RIGHT_TOOLS = f"""if(countIf(expected_tool != '') > 0, groupUniqArrayIf(toString(expected_tool), expected_tool != ''),
    groupUniqArrayIf(toString(tool), outcome = 'ok' AND NOT {GUESSED} AND ifNull(task_success, true)))"""


def served_risk(state: sa.Engine, deployment: Deployment) -> list[float] | None:
    kept = get_checkpoint(state, _name(deployment))
    return msgspec.json.decode(kept, type=list[float]) if kept else None


class RiskFitter:
    def __init__(self, engine: Engine, state: sa.Engine) -> None:
        self._engine, self._state = engine, state
        self._last: datetime | None = None

    def refit(self, now: datetime, even_if_early: bool) -> None:
        if even_if_early or self._last is None or abs(now - self._last) >= _EVERY:
            self._last = now
            _refit(self._engine, self._state, now)


def _refit(engine: Engine, state: sa.Engine, now: datetime) -> None:
    recent = Selection(now - _HISTORY, now)
    decisions = recent.only(f"length(risk_features) = {len(_UNCHANGED) - 1} AND notEmpty(candidates)").select(
        "service, environment, time, trace_id, span_id, risk_features, candidates[1] AS best",
        then=f"ORDER BY time DESC LIMIT {_MOST_DECISIONS} BY {', '.join(BY_DEPLOYMENT)}",
        view="decisions",
    )
    if not engine.finds(*recent.only("notEmpty(risk_features)").select("1", view="decisions")):
        return
    governed = recent.only("trace_id GLOBAL IN (SELECT trace_id FROM ($decisions))", decisions=decisions).select(
        f"{_RIGHT_TOOLS} AS right_tools", by=["trace_id", "decision_span_id AS governing"]
    )
    query = sql(
        """SELECT service, environment, arraySort(groupArray((toUnixTimestamp64Nano(time), risk_features,
            NOT has(right_tools, best))))
        FROM ($decisions) AS made GLOBAL JOIN ($governed) AS used
            ON made.trace_id = used.trace_id AND span_id = governing
        WHERE notEmpty(right_tools) GROUP BY service, environment""",
        decisions=decisions,
        governed=governed,
    )
    for service, environment, known in engine.rows(*query):
        deployment = Deployment(service, environment)
        rows, wrong = (
            np.array([[1.0, *features] for _, features, _ in known]),
            np.array([one[2] for one in known], float),
        )
        in_force = np.array(served_risk(state, deployment) or _UNCHANGED)
        if (better := better_coefficients(rows, wrong, in_force)) is not None:
            with state.begin() as connection:
                set_checkpoint(connection, _name(deployment), msgspec.json.encode(better.round(4).tolist()).decode())


def better_coefficients(rows: Floats, wrong: Floats, in_force: Floats) -> Floats | None:
    """Fitted on the older decisions, and given only if they are clearly better on the newer ones."""
    from scipy.optimize import minimize

    if min(wrong.sum(), len(wrong) - wrong.sum()) < _FEWEST_OF_EACH:
        return None
    cut = round(len(wrong) * (1 - _HELD_BACK))

    def losses(coefficients: Floats, part: slice) -> Floats:
        log_odds = rows[part] @ coefficients
        return np.asarray(np.logaddexp(0, log_odds) - wrong[part] * log_odds)

    fitted = minimize(
        lambda tried: losses(tried, slice(cut)).sum() + np.square(tried - _UNCHANGED).sum() / 8, _UNCHANGED
    )
    gains = losses(in_force, slice(cut, None)) - losses(fitted.x, slice(cut, None))
    return np.asarray(fitted.x) if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) else None


def _name(deployment: Deployment) -> str:
    return f"risk {msgspec.json.encode([deployment.service, deployment.environment]).decode()}"
