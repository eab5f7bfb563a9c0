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
        ("prot: 1", "prot: there is no such setting; did you mean port"),
        ("port: 1\nretention-days: 1", "rca.yaml:2: .* did you mean retention_days"),
        ("RCA_ADMIN_TOKEN: hunter2", "did you mean admin_tokens"),
        ("admin_tokens: [hunter2]\nadmin_tokens: []", "rca.yaml:2: `admin_tokens` is given twice"),
        ("admin_tokens: !hunter2", "in quotes"),
        ("admin_tokens: *hunter2", "in quotes"),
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


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("ADMIN_TOKEN", "ADMIN_TOKENS"),
        ("INGEST_TOKEN", "INGEST_TOKENS"),
        ("TOKENS", "ADMIN_TOKENS"),
        ("TOKENS_READ", "READ_TOKENS"),
        ("ADMIN_TOKENS_FILE", "ADMIN_TOKENS"),
        ("RETENTION_DAY", "RETENTION_DAYS"),
        ("RETENTION", "RETENTION_DAYS"),
        ("RETENTION_HOURS", "RETENTION_DAYS"),
        ("RETENSION_DAYS", "RETENTION_DAYS"),
        ("CLICK_HOUSE_URL", "CLICKHOUSE_URL"),
        ("STATE_URI", "STATE_URL"),
        ("KAFKA_BROKER", "KAFKA_BROKERS"),
        ("DATA_DIR", "DATA"),
        ("PROT", "PORT"),
        ("CONFIG_FILE", "CONFIG"),
    ],
)
def test_a_misspelt_variable_stops_the_start(monkeypatch, written, meant):
    monkeypatch.setenv(f"RCA_{written}", "hunter2")
    with pytest.raises(BadInput, match=rf"RCA_{written} is not a setting; did you mean RCA_{meant}\?") as refused:
        load_settings()
    assert "hunter2" not in str(refused.value)


def test_variables_of_other_programs_change_nothing(tmp_path, monkeypatch):
    before = load_settings(), local_settings(tmp_path)
    ours = ("URL", "TOKEN", "SDK_CACHE", "MODEL_API_KEY", "CHECKER_API_KEY")
    for name in (*ours, "VERSION", "IMAGE_TAG", "GITHUB_TOKEN", "SLACK_URL", "LOG_LEVEL", "CLICKHOUSE_PASSWORD"):
        monkeypatch.setenv(f"RCA_{name}", "x")
    for service in ("RCA", "RCA_GRPC", "RCA_API", "RCA_CLICKHOUSE", "RCA_KAFKA"):
        links = {"PORT": "tcp://127.0.0.1:80", "PORT_80_TCP": "tcp://127.0.0.1:80", "PORT_80_TCP_PORT": "80"}
        for name, value in (links | {"SERVICE_HOST": "127.0.0.1", "SERVICE_PORT": "80"}).items():
            monkeypatch.setenv(f"{service}_{name}", value)
    assert (load_settings(), local_settings(tmp_path)) == before


def test_a_near_miss_that_is_put_to_use_is_no_mistake(tmp_path, monkeypatch):
    variables = {"ADMIN_TOKEN": "a", "ADMIN_TOKENS": "a", "INGEST_TOKEN": "i", "DATA_DIR": "d", "READ_TOKEN": "theirs"}
    for name, value in variables.items():
        monkeypatch.setenv(f"RCA_{name}", value)
    config = tmp_path / "rca.yaml"
    config.write_text("ingest_tokens: [i]\ndestinations: {git: {type: github, token: '${RCA_READ_TOKEN}'}}")
    assert load_settings(config, data="d").has_tokens
    monkeypatch.setenv("RCA_INGEST_TOKEN", "another")
    with pytest.raises(BadInput, match="RCA_INGEST_TOKENS"):
        load_settings(config, data="d")


def test_the_file_means_what_it_says(tmp_path):
    config = tmp_path / "rca.yaml"
    config.write_text(
        "schedule: off\nmax_inbox_mb: 1e3\nadmin_tokens: [0123]\nkafka_group: 2026-05-01\n"
        "kafka_options: {ssl_check_hostname: no}\ndestinations: {jira: {project: NO, automatic: no}}"
    )
    settings = load_settings(config)
    assert (settings.schedule, settings.max_inbox_mb, settings.kafka_group) == (False, 1000, "2026-05-01")
    assert settings.admin_tokens[0].get_secret_value() == "0123"
    assert settings.kafka_options == {"ssl_check_hostname": False}
    assert settings.destinations == {"jira": {"project": "NO", "automatic": False}}
