import re
from pathlib import Path

import pytest

from rca.model.errors import BadInput
from rca.settings import Settings, load_settings, local_settings


def test_flags_outrank_variables_which_outrank_the_file(tmp_path, monkeypatch):
    config = tmp_path / "rca.yaml"
    config.write_text("port: 1\r\ngrpc_port: 1\r\nmax_inbox_mb: 1\r\n", encoding="utf-8-sig")
    monkeypatch.setenv("RCA_PORT", "2")
    monkeypatch.setenv("RCA_GRPC_PORT", "2")
    monkeypatch.setenv("RCA_DIMENSIONS", "tenant.id, plan")
    settings = load_settings(config, port=3, host=None)
    assert (settings.port, settings.grpc_port, settings.max_inbox_mb) == (3, 2, 1)
    assert settings.dimensions == ["tenant.id", "plan"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("host: 0.0.0.0", "needs tokens"),
        ('admin_tokens: [""]', "admin_tokens: an entry is blank"),
        ('read_tokens: [hunter2, " "]', "read_tokens: an entry is blank"),
        ("prot: 1", "prot: there is no such setting"),
        ("port: many", "port: Input should be a valid integer"),
        ("roles: worker", "set clickhouse_url and state_url"),
        ("clickhouse_url: tcp://app:hunter2@db", "must look like"),
        ("port: 1\nadmin_tokens: [hunter2\nhost: a", "rca.yaml:3"),
    ],
)
def test_bad_settings_name_the_cause_and_no_secret(tmp_path, text, cause):
    (tmp_path / "rca.yaml").write_text(text)
    with pytest.raises(BadInput, match=cause) as refused:
        load_settings(tmp_path / "rca.yaml")
    assert "hunter2" not in str(refused.value)


def test_a_throw_away_service_never_uses_the_real_storage(tmp_path, monkeypatch):
    monkeypatch.setenv("RCA_CLICKHOUSE_URL", "https://db.example")
    assert load_settings().clickhouse_url is not None
    assert local_settings(tmp_path).clickhouse_url is None


def test_the_reference_page_lists_exactly_the_settings():
    page = (Path(__file__).parents[1] / "docs/reference/settings.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == set(Settings.model_fields)
