"""The registry of contracts: every version of every tool's, in the state database."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from msgspec import Struct
from msgspec.structs import asdict, replace

from rca.contracts.book import Contract, ContractBook, contract_of
from rca.contracts.files import FiledContract, checked_fields, contract_paths, read_contracts
from rca.contracts.versions import CODE, EVERYONE, ContractVersion, ToolHistory, fields_in_force, periods
from rca.model.deployment import Deployment, checked_deployment
from rca.model.errors import BadInput
from rca.model.time import END_OF_TIME, EPOCH, nanoseconds
from rca.storage.selection import Selection
from rca.storage.state.database import UtcDateTime, metadata
from rca.storage.state.dirty import Sweep, add_sweep
from rca.watching import FileWatcher

log = logging.getLogger(__name__)

VERSIONS = sa.Table(
    "contract_versions",
    metadata,
    sa.Column("tool", sa.String, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("effective_from", UtcDateTime, nullable=False),
    sa.Column("recorded_at", UtcDateTime, nullable=False),
    sa.Column("source", sa.String, nullable=False),
    sa.Column("fields", sa.JSON, nullable=False),
    sa.Column("service", sa.String, primary_key=True),
    sa.Column("environment", sa.String, primary_key=True),
)


class Registration(Struct, frozen=True):
    version: ContractVersion
    changed: bool
    since: datetime | None
    """From when calls have to be judged again; None for all of the tool's history."""
    spared: tuple[Deployment, ...] = ()
    """Those within its reach for whom it changes nothing, because they have their own contract."""


class ContractChange(Struct, frozen=True):
    tool: str
    version: int
    time: datetime
    fields: list[str]


class ContractRegistry:
    def __init__(self, state: sa.Engine) -> None:
        self._state = state
        self._book = 0, ContractBook()
        self._watcher = FileWatcher()
        self._refusals: dict[Path, str] = {}

    @property
    def problems(self) -> list[str]:
        return list(self._refusals.values())

    def put(
        self,
        tool: str,
        fields: dict[str, Any],
        effective_from: datetime | None = None,
        source: str = "api",
        deployment: Deployment = EVERYONE,
    ) -> Registration:
        while True:
            # An IntegrityError means that another process took this version number.
            with suppress(sa.exc.IntegrityError), self._state.begin() as connection:
                return register(connection, tool, fields, effective_from, source, deployment)

    def of(self, tool: str) -> ToolHistory:
        return ToolHistory(self._versions(tool))

    def histories(self, tool: str | None = None) -> dict[str, ToolHistory]:
        by_tool = groupby(self._versions(tool), key=lambda version: version.tool)
        return {name: ToolHistory(versions) for name, versions in by_tool}

    def history(self, tool: str, deployment: Deployment = EVERYONE) -> list[ContractVersion]:
        """The versions that make up the contract which covers the deployment."""
        return self.of(tool).covering(deployment)

    def in_force(self, tool: str, time: datetime, deployment: Deployment = EVERYONE) -> dict[str, Any]:
        return fields_in_force(self.history(tool, deployment), time)

    def changes(self, calls: Selection) -> list[ContractChange]:
        """The moments at which a field took a new value. Its first value is no change, since it covers the past."""
        found = {}
        for name, history in self.histories(calls.tool).items():
            places = {calls.narrowing(place) for place in history.places()}
            for place in sorted(place for place in places if place is not None):
                for earlier, later in pairwise(periods(history.covering(place))):
                    fields = sorted(field for field, value in later.fields.items() if earlier.fields[field] != value)
                    number, time = later.version.version, later.version.effective_from
                    if fields and calls.start <= time < calls.end:
                        found[name, later.version.deployment, number] = ContractChange(name, number, time, fields)
        return sorted(found.values(), key=lambda change: change.time)

    def book(self) -> ContractBook:
        # Versions are only ever added, so their number tells whether any process changed something.
        with self._state.connect() as connection:
            count = connection.execute(sa.select(sa.func.count()).select_from(VERSIONS)).scalar_one()
        if count != self._book[0]:
            versions = self._versions()
            self._book = len(versions), ContractBook(versions)
        return self._book[1]

    def load_folder(self, folder: Path | None) -> list[Registration]:
        """Register what changed in the folder's files. A bad file is left out and listed in `problems`."""
        paths = contract_paths(folder)
        self._refusals = {path: refusal for path, refusal in self._refusals.items() if path in paths}
        registrations = []
        for path in sorted(self._watcher.changed(paths).intersection(paths)):
            self._refusals.pop(path, None)
            try:
                for filed in read_contracts(path):
                    registrations += self._put_filed(filed, f"file {path.name}")
            except BadInput as error:
                self._refusals[path] = str(error)
                log.warning("Contract file refused: %s", error)
            except Exception:
                # The state database failed, so the next look must read the files again.
                self._watcher = FileWatcher()
                raise
        return registrations

    def _put_filed(self, filed: FiledContract, source: str) -> list[Registration]:
        own = [each for each in self.of(filed.tool).contracts.get(filed.deployment, ()) if each.source == source]
        if filed.effective_from is not None:
            own = [version for version in own if version.effective_from == filed.effective_from]
        # An unchanged file must not undo, at every start, what was registered through the API since.
        if own and own[-1].fields == filed.fields:
            return []
        registration = self.put(filed.tool, filed.fields, filed.effective_from, source, filed.deployment)
        return [registration] if registration.changed else []

    def _versions(self, tool: str | None = None) -> list[ContractVersion]:
        with self._state.connect() as connection:
            return _read_versions(connection, tool)


def register(
    connection: sa.Connection,
    tool: str,
    fields: dict[str, Any],
    effective_from: datetime | None,
    source: str,
    deployment: Deployment = EVERYONE,
) -> Registration:
    """Registering what is already in force makes no version, so agents may register at every start.

    A new version and the sweep that judges its calls again are both stored in the caller's transaction.
    """
    fields, place = checked_fields(tool, fields), checked_deployment(deployment.service, deployment.environment)
    if effective_from is not None and not EPOCH <= effective_from < END_OF_TIME:
        raise BadInput(f"effective_from must be from the year {EPOCH.year} and before {END_OF_TIME.year}.")
    now, before = datetime.now(UTC), ToolHistory(_read_versions(connection, tool))
    own, start = before.contracts.get(place, []), effective_from or now
    version = ContractVersion(tool, len(own) + 1, start, now, source, fields, place.service, place.environment)
    if source == CODE:
        version = replace(version, fields=before.not_overruled(version))
    after = before.adding(version)
    old, new = before.covering(place), after.covering(place)
    if own and _first(old) == _first(new) and fields_in_force(old, start) == fields_in_force(new, start):
        return Registration(own[-1], False, None)
    registration, sweep = _consequences(before, after, version)
    connection.execute(VERSIONS.insert(), asdict(version))
    if sweep is not None:
        add_sweep(connection, sweep)
    return registration


def read_history(connection: sa.Connection, tool: str, deployment: Deployment = EVERYONE) -> list[ContractVersion]:
    return ToolHistory(_read_versions(connection, tool)).covering(deployment)


def _read_versions(connection: sa.Connection, tool: str | None) -> list[ContractVersion]:
    query = sa.select(VERSIONS).order_by(VERSIONS.c.tool)
    rows = connection.execute(query if tool is None else query.where(VERSIONS.c.tool == tool))
    return [ContractVersion(*row) for row in rows]


def _consequences(
    before: ToolHistory, after: ToolHistory, version: ContractVersion
) -> tuple[Registration, Sweep | None]:
    """Whose calls a new version changes, and from when."""
    histories = {place: (before.covering(place), after.covering(place)) for place in after.places()}
    changed = [place for place, (old, new) in histories.items() if _timeline(old) != _timeline(new)]
    # A service that takes over what was registered for everyone changes the others' contracts too.
    reach = version.deployment if all(version.deployment in place.widening for place in changed) else EVERYONE
    touched = {wider for place in changed for wider in place.widening}
    overlapping = {wider for place in histories if reach in place.widening for wider in place.widening}
    spared = tuple(sorted(overlapping.intersection(after.contracts).difference(touched, reach.widening)))
    is_later = all(_first(old) == _first(new) for old, new in histories.values())
    since = version.effective_from if is_later else None
    spares_past = all(_judged_by(_first(old)) == _judged_by(_first(new)) for old, new in histories.values())
    sweep = Sweep(version.tool, nanoseconds(version.effective_from) if spares_past else 0, reach=reach, spared=spared)
    judges_alike = all(_timeline(old, _judged_by) == _timeline(new, _judged_by) for old, new in histories.values())
    return Registration(version, True, since, spared), None if judges_alike else sweep


def _judged_by(fields: dict[str, Any]) -> Contract:
    """No verdict depends on a description."""
    return contract_of(fields | {"description": None})


def _first(history: list[ContractVersion]) -> dict[str, Any]:
    return periods(history)[0].fields if history else {}


def _timeline(history: list[ContractVersion], view: Callable[[dict[str, Any]], object] = dict) -> list[object]:
    steps = pairwise((period.version.effective_from, view(period.fields)) for period in periods(history))
    return [view(_first(history)), *(later for earlier, later in steps if earlier[1] != later[1])]
