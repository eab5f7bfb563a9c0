"""The style sheet and scripts, all served from here."""

import gzip
import re
import zlib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from fastapi import APIRouter, Request, Response

from rca.model.errors import NotFound
from rca.shipped import DASHBOARDS

router = APIRouter(include_in_schema=False)

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, Path]:
    plotly = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    return {path.name: path for path in (*(DASHBOARDS / "static").iterdir(), plotly) if path.suffix in _MEDIA_TYPES}


@cache
def asset_url(name: str) -> str:
    """The URL changes with the content, so browsers may keep each version for good."""
    return f"/static/{name}?v={zlib.crc32(_files()[name].read_bytes()):x}"


@cache
def plotly_style_ids() -> list[str]:
    """The ids of the style elements that Plotly adds unless they exist; the one for its maps varies by release."""
    found = re.findall(rb'getElementById\("([0-9a-f]{64})"\)', _files()["plotly.min.js"].read_bytes())
    return ["plotly.js-style-global", *(name.decode() for name in found)]


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name].read_bytes(), 3)


@router.get("/static/{name}")
def asset(request: Request, name: str) -> Response:
    path = _files().get(name)
    if path is None:
        raise NotFound("There is no such file. Reload the page.")
    headers = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers["Content-Encoding"] = "gzip"
        return Response(_compressed(name), media_type=_MEDIA_TYPES[path.suffix], headers=headers)
    return Response(path.read_bytes(), media_type=_MEDIA_TYPES[path.suffix], headers=headers)
