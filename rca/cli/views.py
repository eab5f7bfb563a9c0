"""`rca trace` and `rca heatmap`."""

from typing import Annotated

import typer

from rca.cli.remote import AsJson, Url, Where, api_path, connect, print_json

Start = Annotated[str | None, typer.Option("--from", help="RFC 3339, included.")]
End = Annotated[str | None, typer.Option("--to", help="RFC 3339, excluded. Default: now.")]
Last = Annotated[str | None, typer.Option(help="The range's length without --from: 15m, 24h (default), 7d.")]
Tool = Annotated[str | None, typer.Option(help="Only this tool's calls.")]


def trace(
    trace_id: Annotated[str, typer.Argument(metavar="ID", help="A trace id in any case, or a traceparent.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show a trace's spans as a tree, and the verdict on each call."""
    reply = connect(url).get(api_path("traces", trace_id))
    if as_json:
        print_json(reply)
    else:
        from rca.cli.views_trace import print_trace

        print_trace(reply)


def heatmap(
    start: Start = None,
    end: End = None,
    last: Last = None,
    tool: Tool = None,
    where: Where = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Show failures by layer, fault type and scope."""
    reply = connect(url).get("/api/v1/heatmap", from_=start, to=end, last=last, tool=tool, where=where)
    if as_json:
        print_json(reply)
        return
    from rca.cli.views_heatmap import print_heatmap

    print_heatmap(reply)
    if not reply["calls"]:
        typer.echo(f"The range was {reply['from']} to {reply['to']}. Widen it with --last 30d or --from.")
