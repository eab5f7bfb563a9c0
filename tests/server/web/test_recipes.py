"""The guide and the empty overview show the recipes that tests/services runs."""

import html
import re
from pathlib import Path

from rca.server.web.recipes import RECIPES
from tests.running import running_service

GUIDE = Path(__file__).parents[3] / "docs/guides/connect-an-agent.md"


def missing_from(text):
    return [part for one in RECIPES for part in (one.framework, one.install, one.code, one.usage) if part not in text]


def test_the_guide_shows_every_recipe():
    assert missing_from(GUIDE.read_text(encoding="utf-8")) == []


def test_the_empty_overview_shows_every_recipe_and_asks_for_the_token(tmp_path):
    token = "an-admin-token-for-tests"
    with running_service(tmp_path / "data", env={"RCA_ADMIN_TOKENS": token}, token=token) as service:
        text = html.unescape(re.sub("<[^>]*>", "", service.http.get("/").text))
    assert missing_from(text) == []
    assert "OTEL_EXPORTER_OTLP_HEADERS" in text
    assert token not in text
