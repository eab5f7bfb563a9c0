"""Settings: flags, then RCA_* variables, then the config file."""

import ipaddress
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from rca.model.errors import BadInput
from rca.spelling import near_miss
from rca.yaml_files import read_yaml

Role = Literal["receiver", "worker", "api"]
MEGABYTE = 1 << 20

_PREFIX = "RCA_"
# Names that people try for a setting, though they are spelt too differently to be near misses.
_GUESSED_NAMES = dict.fromkeys(("tokens", "auth_token", "auth_tokens", "api_tokens"), "admin_tokens")
_SWITCHES = ("schedule", "automatic", "kafka_options.*")
# Kubernetes describes a service named `rca` or `rca-grpc` to every pod, with RCA_PORT=tcp://10.0.0.1:4318 and the like.
_SERVICE_LINK = re.compile(r"(tcp|udp|sctp)://\S+:\d+")


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _none_blank(secrets: list[SecretStr]) -> list[SecretStr]:
    if not all(secret.get_secret_value().strip() for secret in secrets):
        raise ValueError("an entry is blank; fill it in or remove it")
    return secrets


_LISTED = BeforeValidator(_split)
Names = Annotated[list[str], NoDecode, _LISTED]
Secrets = Annotated[list[SecretStr], NoDecode, _LISTED, AfterValidator(_none_blank)]


class Price(BaseModel, extra="forbid", allow_inf_nan=False):
    """A model's price in US dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class Settings(BaseSettings):
    """docs/reference/settings.md describes each field."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, extra="forbid")

    data: Path = Path("rca-data")
    host: str = "127.0.0.1"
    port: int = Field(4318, ge=1, le=65535)
    grpc_port: int = Field(4317, ge=0, le=65535)
    public_url: str = ""
    schedule: bool = True
    roles: Annotated[list[Role], NoDecode, _LISTED] = Field(["receiver", "worker", "api"], min_length=1)
    processes: int | None = Field(None, ge=0)
    rules: Path | None = None
    dimensions: Names = []
    destinations: dict[str, dict[str, Any]] = Field({}, repr=False)
    training: dict[str, Any] = Field({}, repr=False)
    prices: dict[str, Price] = {}
    retention_days: float | None = Field(None, gt=0)

    judge_url: str = Field("", pattern=r"^(https?://\S+)?$", repr=False)
    judge_model: str = ""
    judge_api_key: SecretStr | None = None
    judge_requests_per_hour: int = Field(60, gt=0)

    ingest_tokens: Secrets = []
    read_tokens: Secrets = []
    admin_tokens: Secrets = []

    state_url: str = Field("", repr=False)
    clickhouse_url: SecretStr | None = None
    clickhouse_ca_file: Path | None = None
    clickhouse_cluster: str = Field("", pattern=r"^[\w-]*$")
    clickhouse_nodes: Secrets = []
    otel_table: str = Field("", pattern=r"^(\w+(\.\w+)?)?$")

    kafka_brokers: Names = []
    kafka_topic: str = "otlp_spans"
    kafka_dead_letter_topic: str = "otlp_spans_dead"
    kafka_group: str = "toolrca"
    kafka_options: dict[str, Any] = Field({}, repr=False)

    max_request_mb: int = Field(64, gt=0)
    max_inbox_mb: int = Field(4096, gt=0)
    min_free_disk_mb: int = Field(256, ge=0)
    max_spans_per_trace: int = Field(100_000, gt=0)
    query_seconds: int = Field(60, gt=0)
    query_memory_mb: int = Field(4096, gt=0)

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        # `load_settings` puts the variables between the file and the flags.
        return (sources["init_settings"],)

    @property
    def has_tokens(self) -> bool:
        return bool(self.ingest_tokens or self.read_tokens or self.admin_tokens)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.data = self.data.expanduser().absolute()
        if not self.has_tokens and not is_loopback(self.host):
            raise ValueError(
                f"listening on {self.host} needs tokens: set RCA_ADMIN_TOKENS, RCA_INGEST_TOKENS and RCA_READ_TOKENS"
            )
        if self.rules and not self.rules.is_dir():
            raise ValueError(f"rules names {self.rules}, which is not a folder")
        if self.clickhouse_url and not self.clickhouse_url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("clickhouse_url must look like https://user:password@host:8443/database")
        if self.state_url and not self.state_url.startswith(("postgres", "sqlite:")):
            raise ValueError("state_url must look like postgresql://user:password@host/database")
        if len(set(self.roles)) < 3 and not (self.clickhouse_url and self.state_url):
            raise ValueError("separate roles share their storage: set clickhouse_url and state_url")
        if bool(self.clickhouse_cluster) != bool(self.clickhouse_nodes):
            raise ValueError("a sharded cluster needs both clickhouse_cluster and clickhouse_nodes")
        if (self.otel_table or self.clickhouse_cluster) and not self.clickhouse_url:
            raise ValueError("otel_table and clickhouse_cluster need clickhouse_url")
        if bool(self.judge_url) != bool(self.judge_model):
            raise ValueError("the judge needs both judge_url and judge_model")
        self.state_url = self.state_url or f"sqlite:///{self.data / 'state.db'}"
        self.public_url = self.public_url.rstrip("/") or f"http://127.0.0.1:{self.port}"
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """A flag that is None was not given."""
    written, given = _read_config(config) if config else {}, _given(flags)
    _refuse_misspelt_variables(written, {*given, *_variables(), *(["config"] if config else [])})
    try:
        variables = EnvSettingsSource(Settings)()
    except ValueError as error:
        raise BadInput(f"Bad settings: {error}. Its variable must hold JSON.") from None
    return _settings(written | {name: variables[name] for name in _variables() if name in variables} | given)


def local_settings(data: Path, **flags: object) -> Settings:
    """For a throw-away folder. Variables meant for the real service must not point it at real storage."""
    kept = {name: value for name, value in _variables().items() if name in ("port", "rules", "dimensions")}
    return _settings({**kept, "data": data, **_given(flags)})


def _given(flags: dict[str, object]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None}


def _variables() -> dict[str, str]:
    """The RCA_ variables that have a value, under the names that they would have as settings."""
    return {
        name[len(_PREFIX) :].lower(): value
        for name, value in os.environ.items()
        if name.upper().startswith(_PREFIX) and value
        if not (name.endswith("_PORT") and _SERVICE_LINK.fullmatch(value))
    }


def _refuse_misspelt_variables(written: dict[str, Any], given: set[str]) -> None:
    """Other programs share the prefix, so only a near miss is refused, and only if the setting would go without it."""
    names, variables = [*Settings.model_fields, "config"], _variables()
    destinations = f"{written.get('destinations')} {variables.get('destinations')}".lower()
    problems = [
        f"{_PREFIX}{name.upper()} is not a setting; did you mean {_PREFIX}{meant.upper()}?"
        for name, value in sorted(variables.items())
        if (meant := near_miss(name, names) or _GUESSED_NAMES.get(name)) and meant not in given
        if value not in _as_texts(written.get(meant)) and f"${{rca_{name}}}" not in destinations
    ]
    if problems:
        raise BadInput(f"Bad settings: {' '.join(problems)} Rename or unset it.")


def _as_texts(value: object) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _settings(values: dict[str, Any]) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        # Pydantic's own text quotes the input, which may be a secret.
        problems = (
            " ".join([*(f"{name}:" for name in problem["loc"]), problem["msg"].removeprefix("Value error, ")])
            for problem in error.errors()
        )
        raise BadInput(f"Bad settings: {'; '.join(problems)}. See docs/reference/settings.md.") from None


def _read_config(path: Path) -> dict[str, Any]:
    file = read_yaml(path, switches=_SWITCHES)
    if not isinstance(file.content, dict | None):
        raise BadInput(f"{path} must hold settings as `name: value` lines.")
    for name in file.content or ():
        if name not in Settings.model_fields:
            meant = near_miss(name.upper().removeprefix(_PREFIX), Settings.model_fields)
            mend = f"did you mean {meant}?" if meant else "docs/reference/settings.md lists them."
            raise BadInput(f"{path}:{file.line_of(name)}: {name}: there is no such setting; {mend}")
    return file.content or {}
