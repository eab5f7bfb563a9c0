"""`rca tools`: register contracts with the running service, and read them back."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from rca.cli.remote import AsJson, Url, Where, connect, plain, print_json
from rca.model.deployment import Deployment

app = typer.Typer(no_args_is_help=True, help="Register and read the tools' contracts.", rich_markup_mode=None)

Service = Annotated[str | None, typer.Option(help="The agent's service.name.", show_default=False)]
Environment = Annotated[str | None, typer.Option(help="The agent's deployment.environment.name.", show_default=False)]


@app.command()
def register(
    files: Annotated[
        list[Path], typer.Argument(help="Contract YAML, an MCP tools/list reply or an OpenAI tools array.")
    ],
    effective_from: Annotated[
        str | None, typer.Option(help="When changed fields began to apply, as RFC 3339. Default: now.")
    ] = None,
    service: Service = None,
    environment: Environment = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Register the contracts in files. Nothing is sent unless every file is valid.

    A service or an environment that a file names outranks the option. With neither, a contract covers whoever has none.
    """
    from rca.contracts.files import read_contracts

    contracts = [contract for path in files for contract in read_contracts(path)]
    replies = []
    with connect(url) as client:
        for contract in contracts:
            since = contract.effective_from.isoformat() if contract.effective_from else effective_from
            reply = client.register(
                contract.tool,
                {**contract.fields, "effective_from": since},
                contract.deployment.service or service,
                contract.deployment.environment or environment,
            )
            replies.append(reply)
            if not as_json:
                note = "registered" if reply["changed"] else "unchanged"
                whose = f" for {label}" if (label := _label(reply)) else ""
                typer.echo(plain(f"{contract.tool}{whose}: version {reply['version']}, {note}"))
                if others := ", ".join(map(_label, reply["unaffected"])):
                    typer.echo(plain(f"  It changes nothing for those with their own contract: {others}."))
    if as_json:
        print_json({"items": replies})
    elif not contracts:
        typer.echo("The files name no tools.")


@app.command("list")
def list_tools(
    service: Service = None,
    environment: Environment = None,
    where: Where = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the tools that are registered or were seen in traces."""
    reply = connect(url).get("/api/v1/tools", service=service, environment=environment, where=where)
    if as_json:
        print_json(reply)
        return
    if not reply["items"]:
        typer.echo("No tools yet. Send traces, or run `rca tools register FILE`.")
    several = len({_label(item) for item in reply["items"]} - {""}) > 1
    counts = Counter(item["name"] for item in reply["items"])
    names = [
        f"{item['name']} in {_label(item)}" if _label(item) and (several or counts[item["name"]] > 1) else item["name"]
        for item in reply["items"]
    ]
    width = max(map(len, names), default=0)
    for name, item in zip(names, reply["items"], strict=True):
        origin = f"version {item['version']}" if item["registered"] else "from traces"
        description = " ".join(item["description"].split())[:70]
        typer.echo(plain(f"{name:{width}}  {origin:11}  {description}"))


@app.command()
def show(name: str, service: Service = None, environment: Environment = None, url: Url = None) -> None:
    """Print a tool's contract, its versions and the definitions seen in traces, as JSON."""
    print_json(connect(url).contract(name, service, environment))


def _label(item: dict[str, Any]) -> str:
    return Deployment(item["service"], item["environment"]).label
