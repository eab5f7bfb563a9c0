"""`rca serve`, `rca demo` and `rca mcp`."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rca.cli.remote import Url, connect

Data = Annotated[Path | None, typer.Option(help="The data folder.", show_default="./rca-data")]
Port = Annotated[int | None, typer.Option(help="For OTLP/HTTP, the API and the pages.", show_default="4318")]
GrpcPort = Annotated[int | None, typer.Option(help="For OTLP/gRPC; 0 turns it off.", show_default="4317")]
Config = Annotated[Path | None, typer.Option(envvar="RCA_CONFIG", help="A YAML file of settings.")]
Rules = Annotated[Path | None, typer.Option(help="A folder with your own rules and contracts.")]


def serve(
    data: Data = None,
    host: Annotated[
        str | None, typer.Option(help="Beyond loopback, tokens are needed.", show_default="127.0.0.1")
    ] = None,
    port: Port = None,
    grpc_port: GrpcPort = None,
    config: Config = None,
    rules: Rules = None,
    roles: Annotated[str | None, typer.Option(help="Some of receiver,worker,api.", show_default="all")] = None,
    no_schedule: Annotated[bool, typer.Option("--no-schedule", help="Run detectors only by hand.")] = False,
) -> None:
    """Receive traces, attribute their tool calls, and serve the API and the pages."""
    from rca.settings import load_settings

    settings = load_settings(
        config,
        data=data,
        host=host,
        port=port,
        grpc_port=grpc_port,
        rules=rules,
        roles=roles,
        schedule=False if no_schedule else None,
    )

    @contextmanager
    def announce() -> Iterator[None]:
        typer.echo(f"toolrca is ready at {settings.public_url} (data in {settings.data})")
        if "receiver" in settings.roles:
            typer.echo(f"Connect an agent: export OTEL_EXPORTER_OTLP_ENDPOINT={settings.public_url}")
            typer.echo("                  export OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf")
        yield

    from rca.server import process

    process.serve(settings, announce)


def demo(
    port: Port = None,
    grpc_port: Annotated[int, typer.Option(help="For OTLP/gRPC; 0 turns it off.")] = 0,
    seed: Annotated[int, typer.Option(help="The simulator's seed.")] = 7,
) -> None:
    """Serve a throw-away folder, filled with simulated traffic."""
    from rca.demo import traffic
    from rca.server import process
    from rca.settings import local_settings

    with tempfile.TemporaryDirectory(prefix="rca-demo-") as folder:
        settings = local_settings(Path(folder), port=port, grpc_port=grpc_port, schedule=False)

        @contextmanager
        def simulate() -> Iterator[None]:
            stop = threading.Event()
            threading.Thread(target=traffic.run, args=(settings.public_url, stop, seed), daemon=True).start()
            typer.echo(f"Open {settings.public_url}. The traffic is simulated, and nothing is kept. Ctrl-C stops.")
            yield
            stop.set()

        process.serve(settings, simulate)


def mcp(url: Url = None) -> None:
    """Answer a coding agent's questions about failures: a read-only MCP server on standard input and output."""
    from rca.cli.mcp_server import build_server

    build_server(connect(url)).run("stdio")
