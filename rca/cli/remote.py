"""What the commands that talk to a running service share."""

import json
import re
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import msgspec
import typer

if TYPE_CHECKING:
    from rca.client import Client

Url = Annotated[
    str | None,
    typer.Option("--url", help="The service's URL. Default: RCA_URL, else http://127.0.0.1:4318.", show_default=False),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Where = Annotated[
    list[str] | None,
    typer.Option(help="attribute=value or attribute!=value, such as service.name=billing. It can be repeated."),
]

# Control characters, and the ones that reorder the text around them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def connect(url: str | None) -> "Client":
    from rca.client import Client

    return Client(url)


def api_path(*parts: str) -> str:
    return "/api/v1/" + "/".join(quote(part, safe="") for part in parts)


def print_json(value: Any, indent: int | None = 2) -> None:
    text = json.dumps(value, indent=indent, ensure_ascii=False, default=msgspec.to_builtins)
    print(_ACTIVE.sub(lambda match: f"\\u{ord(match[0]):04x}", text))


def print_result(value: Any, as_json: bool, *lines: str) -> None:
    """Print the value as JSON, or else the lines that say it in words."""
    if as_json:
        print_json(value)
    else:
        typer.echo(plain("\n".join(lines)))


def plain(text: str) -> str:
    """Spell out the characters that a terminal would obey. Give the result to Rich as `Text`, never as markup."""
    return _ACTIVE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
