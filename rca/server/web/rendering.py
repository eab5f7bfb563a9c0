"""The template environment, for the pages and the report."""

from datetime import timedelta, tzinfo
from functools import lru_cache, partial

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from rca.analysis.sentence import describe_change, describe_cohort, nearest_minute
from rca.analysis.translation import translate
from rca.model.deployment import ENVIRONMENT, SERVICE, Deployment
from rca.model.taxonomy import BASES, FAULT_TYPES, LAYERS, OUTCOMES, SCOPES
from rca.queries.overview import grid_of
from rca.server.web.assets import asset_url, plotly_style_ids
from rca.server.web.charts import chart_json, spark_path
from rca.server.web.json_text import differences, highlighted, pretty
from rca.server.web.switch import switch_in_force
from rca.server.web.wording import Wording, dollars, duration, number, percent
from rca.shipped import DASHBOARDS
from rca.verdicts.gaps import GAPS


@lru_cache(maxsize=16)
def templates(language: str, zone: tzinfo) -> Environment:
    wording = Wording(language, zone)
    environment = Environment(
        loader=FileSystemLoader(DASHBOARDS / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "change": partial(describe_change, language=language),
        "cohort": partial(describe_cohort, language=language),
        "dated": wording.dated,
        "dollars": dollars,
        "duration": duration,
        "label": wording.label,
        "highlighted": highlighted,
        "minute": wording.minute,
        "moment": wording.moment,
        "nearest_minute": nearest_minute,
        "number": number,
        "percent": percent,
        "pretty": pretty,
        "spark_path": spark_path,
        "stored": wording.stored,
        "ticket_text": wording.ticket_text,
    }
    environment.globals |= {
        "t": wording.translate,
        "n": wording.counted,
        "language": language,
        "name_of_language": lambda code: translate(code, "EN"),
        "zone": str(zone),
        "href": lambda *parts, **params: switch_in_force().href(*parts, **params),
        "switch": switch_in_force,
        "Deployment": Deployment,
        "SWITCHED": (SERVICE, ENVIRONMENT),
        "asset": asset_url,
        "plotly_style_ids": plotly_style_ids,
        "chart_json": partial(chart_json, wording),
        "differences": differences,
        "grid_of": grid_of,
        "DAY": timedelta(days=1),
        "FIXES": {name: translate(language, fix) for name, fix in GAPS.items()},
        "OUTCOMES": OUTCOMES,
        "BASES": BASES,
        "LAYERS": LAYERS,
        "FAULT_TYPES": FAULT_TYPES,
        "SCOPES": SCOPES,
    }
    return environment
