"""The report of `rca analyze`: one HTML file with no script, which asks nothing of any host."""

import base64
import hashlib
from contextvars import copy_context
from datetime import UTC

from markupsafe import Markup

from rca.queries.calls import first_calls
from rca.queries.exports import masked_call, masked_overview
from rca.queries.facets import extent
from rca.queries.overview import overview
from rca.queries.priorities.problems import Problems
from rca.server.web.rendering import templates
from rca.server.web.switch import IN_FORCE, Switch
from rca.shipped import DASHBOARDS
from rca.storage.engine import Engine
from rca.storage.selection import Selection

_MOST_PROBLEMS = 15
_MOST_FAILURES = 200


def render(engine: Engine, problems: Problems, calls: Selection) -> str:
    """A report gets passed around, so personal data in it is masked."""
    calls = extent(engine, calls) or calls
    style = (DASHBOARDS / "static" / "console.css").read_text(encoding="utf-8")
    summary, context = overview(engine, problems.listed, calls, _MOST_PROBLEMS, apart=True), copy_context()
    context.run(IN_FORCE.set, Switch(known=sorted({tool.deployment for tool in summary.tools if tool.deployment})))
    return context.run(
        templates("en", UTC).get_template("report.html").render,
        overview=masked_overview(summary),
        failures=[masked_call(call) for call in first_calls(engine, calls.only("failed"), _MOST_FAILURES)],
        calls=calls,
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
