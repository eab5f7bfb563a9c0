"""Joins what a digest says to where it goes."""

from collections.abc import Mapping
from datetime import datetime
from urllib.parse import urlencode

from rca.model.errors import NotFound
from rca.model.time import rfc3339
from rca.queries.facets import known_deployments
from rca.queries.priorities.digest import Digest, weekly_digest
from rca.queries.priorities.problems import Problems
from rca.remediation.audience import reached
from rca.remediation.destinations.base import Destination
from rca.storage.engine import Engine


class DigestWriter:
    def __init__(self, engine: Engine, problems: Problems, destinations: Mapping[str, Destination], url: str) -> None:
        self._engine, self._problems, self._destinations, self._url = engine, problems, destinations, url

    def preview(self, name: str | None, end: datetime) -> Digest:
        if name and name not in self._destinations:
            known = ", ".join(self._destinations) or "none"
            raise NotFound(f"There is no destination {name[:60]!r}. The settings have: {known}.")
        return self._digest(self._destinations[name] if name else None, end)

    def write(self, destination: Destination, end: datetime) -> tuple[str, str, str] | None:
        digest = self._digest(destination, end)
        link = f"{self._url}/problems?{urlencode({'from': rfc3339(digest.start), 'to': rfc3339(end)}, safe=':')}"
        return (digest.title, digest.body, link) if digest.calls else None

    def _digest(self, destination: Destination | None, end: datetime) -> Digest:
        deployments = reached(known_deployments(self._engine), destination.where if destination else [])
        return weekly_digest(self._engine, self._problems, deployments, end)
