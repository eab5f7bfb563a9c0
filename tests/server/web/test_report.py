import re

from rca.model.time import END_OF_TIME, EPOCH
from rca.server.web.report import render
from rca.storage.selection import Selection
from tests.queries.test_calls import TIMEOUT, call
from tests.server.web.story import MARKUP

EVERYTHING = Selection(EPOCH, END_OF_TIME)


def test_the_report_stands_alone_with_text_as_text_and_personal_data_masked(engine, problems, store_rows):
    text = f"{MARKUP} ann@example.com"
    texts = dict.fromkeys(("error_message", "error_template", "evidence", "query", "arguments", "result"), text)
    failing = [call(n, tool=MARKUP, user_id="ann@example.com", **(TIMEOUT | texts)) for n in range(30)]
    store_rows([*failing, *(call(n, tool=MARKUP) for n in range(30, 300))])
    html = render(engine, problems, EVERYTHING)
    assert "30 of 300 calls failed" in re.sub("<[^>]*>", "", html)
    assert "2026-03-01 00:00 – 2026-03-01 05:00" in html
    assert "&lt;i id=planted&gt;" in html
    assert "default-src 'none'" in html
    for unwanted in ("<i id=planted", "ann@example.com", "<script", "href=", "src=", "url("):
        assert unwanted not in html


def test_a_report_of_nothing(engine, problems):
    assert "holds no tool calls" in render(engine, problems, EVERYTHING)
