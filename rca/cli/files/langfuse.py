"""`rca import --langfuse`."""

import hashlib
import os
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
import typer

from rca.cli.remote import api_path, plain
from rca.model.errors import BadInput, RcaError
from rca.model.time import EPOCH, recorded_ns, time_of

if TYPE_CHECKING:
    from rca.client import Client
    from rca.ingest.files.langfuse_api import Position
    from rca.ingest.otlp.payload import Acceptance


def pull(
    url: str, since: str | None, outcome_names: list[str], client: "Client", send: Callable[["Acceptance"], None]
) -> int:
    """Sends what Langfuse has gained since the last pull, and returns how many scores became feedback."""
    from rca.ingest.files.langfuse_api import LangfuseApi, Position
    from rca.ingest.files.reading import requests_of

    public_key, secret_key = os.environ.get("LANGFUSE_PUBLIC_KEY"), os.environ.get("LANGFUSE_SECRET_KEY")
    if not (public_key and secret_key):
        raise BadInput("Set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY to the keys of the Langfuse project.")
    langfuse, now = LangfuseApi(url, public_key, secret_key), datetime.now(UTC)
    route = hashlib.sha256(f"{langfuse.url} {public_key} {client.url}".encode()).hexdigest()[:16]
    path = Path(typer.get_app_dir("toolrca"), f"langfuse-{route}.json")
    if since is not None:
        position = Position(time_of(recorded_ns(since, "--since") or 0), now)
        if position.start > now:
            raise BadInput(f"--since is {since!r}, which is in the future.")
    else:
        position = _load(path).resumed(now) if path.exists() else Position(EPOCH, now)
    scores = 0
    while True:
        for spans in langfuse.spans(position):
            for request, _ in requests_of(spans, 1.0):
                send(request)
            _save(path, position)
        for feedback in langfuse.feedback(position, outcome_names):
            client.post(api_path("feedback"), msgspec.to_builtins(feedback))
            scores += 1
        position.has_scores = True
        _save(path, position)
        if position.end >= now:
            break
        position = position.resumed(now)
    if langfuse.unused_scores:
        names = ", ".join(sorted(langfuse.unused_scores)[:20])
        advice = "If one of them says whether a trace's task succeeded, name it with --score, and give --since."
        typer.echo(plain(f"These scores were not taken as feedback: {names}. {advice}"), err=True)
    return scores


def _load(path: Path) -> "Position":
    from rca.ingest.files.langfuse_api import Position

    try:
        return msgspec.json.decode(path.read_bytes(), type=Position)
    except (OSError, msgspec.DecodeError) as error:
        raise RcaError(f"Cannot read where the last import stopped from {path}: {error}. Give --since.") from None


def _save(path: Path, position: "Position") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(msgspec.json.encode(position))
        draft.replace(path)
    except OSError as error:
        raise RcaError(f"Cannot note in {path} how far the import has got: {error.strerror}.") from None
