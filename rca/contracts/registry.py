"""The registry of contracts: every version of every tool's, in the state database."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from rca.contracts.book import ContractBook, ContractVersion, periods
from rca.contracts.files import FiledContract, checked_fields, contract_paths, read_contracts
from rca.model.errors import BadInput
from rca.model.time import END_OF_TIME, EPOCH, nanoseconds
from rca.storage.dirty import Sweep, add_sweep
from rca.storage.state import UtcDateTime, metadata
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
)


CODE = "code"
"""The `source` of a contract that an agent's code registers, which it does at every start."""


class Registration(Struct, frozen=True):
    version: ContractVersion
    changed: bool
    since: datetime | None
    """From when calls have to be judged again; None for all of the tool's history."""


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
        self, tool: str, fields: dict[str, Any], effective_from: datetime | None = None, source: str = "api"
    ) -> Registration:
        while True:
            # An IntegrityError means that another process took this version number.
            with suppress(sa.exc.IntegrityError), self._state.begin() as connection:
                return register(connection, tool, fields, effective_from, source)

    def history(self, tool: str | None = None) -> list[ContractVersion]:
        with self._state.connect() as connection:
            return read_history(connection, tool)

    def in_force(self, tool: str, time: datetime) -> dict[str, Any]:
        return fields_in_force(self.history(tool), time)

    def changes(self, start: datetime, end: datetime, tool: str | None = None) -> list[ContractChange]:
        """The moments at which a field took a new value. Its first value is no change, since it covers the past."""
        by_tool: dict[str, list[ContractVersion]] = {}
        for version in self.history(tool):
            by_tool.setdefault(version.tool, []).append(version)
        found = []
        for name, history in by_tool.items():
            for earlier, later in pairwise(periods(history)):
                fields = sorted(field for field, value in later.fields.items() if earlier.fields[field] != value)
                if fields and start <= later.version.effective_from < end:
                    found.append(ContractChange(name, later.version.version, later.version.effective_from, fields))
        return sorted(found, key=lambda change: change.time)

    def book(self) -> ContractBook:
        # Versions are only ever added, so their number tells whether any process changed something.
        with self._state.connect() as connection:
            count = connection.execute(sa.select(sa.func.count()).select_from(VERSIONS)).scalar_one()
        if count != self._book[0]:
            versions = self.history()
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
        own = [version for version in self.history(filed.tool) if version.source == source]
        if filed.effective_from is not None:
            own = [version for version in own if version.effective_from == filed.effective_from]
        # An unchanged file must not undo, at every start, what was registered through the API since.
        if own and own[-1].fields == filed.fields:
            return []
        registration = self.put(filed.tool, filed.fields, filed.effective_from, source)
        return [registration] if registration.changed else []


def register(
    connection: sa.Connection, tool: str, fields: dict[str, Any], effective_from: datetime | None, source: str
) -> Registration:
    """Registering what is already in force makes no version, so agents may register at every start.

    A new version and the sweep that judges its calls again are both stored in the caller's transaction.
    """
    fields = checked_fields(tool, fields)
    if effective_from is not None and not EPOCH <= effective_from < END_OF_TIME:
        raise BadInput(f"effective_from must be from the year {EPOCH.year} and before {END_OF_TIME.year}.")
    now, history = datetime.now(UTC), read_history(connection, tool)
    given = _not_overruled(fields, history) if source == CODE else fields
    version = ContractVersion(tool, len(history) + 1, effective_from or now, now, source, given)
    before, after = fields_in_force(history, version.effective_from), [*history, version]
    if history and fields_in_force(after, version.effective_from) == before and _first(after) == _first(history):
        return Registration(history[-1], False, None)
    since = version.effective_from if _first(after) == _first(history) else None
    connection.execute(VERSIONS.insert(), msgspec.structs.asdict(version))
    add_sweep(connection, Sweep(tool, nanoseconds(since) if since else 0))
    return Registration(version, True, since)


def read_history(connection: sa.Connection, tool: str | None = None) -> list[ContractVersion]:
    query = sa.select(VERSIONS).order_by(VERSIONS.c.tool, VERSIONS.c.version)
    rows = connection.execute(query if tool is None else query.where(VERSIONS.c.tool == tool))
    return [ContractVersion(*row) for row in rows]


def _not_overruled(fields: dict[str, Any], history: list[ContractVersion]) -> dict[str, Any]:
    """Drops the values that an agent's code repeats although a ticket, a file or a person has since replaced them."""
    kept = {}
    for name, value in fields.items():
        earlier = [version for version in history if name in version.fields]
        if all(version.fields[name] != value for version in earlier) or earlier[-1].source == CODE:
            kept[name] = value
    return kept


def _first(history: list[ContractVersion]) -> dict[str, Any]:
    return periods(history)[0].fields if history else {}


def fields_in_force(history: list[ContractVersion], time: datetime) -> dict[str, Any]:
    begun = [period for period in periods(history)[1:] if period.version.effective_from <= time]
    return begun[-1].fields if begun else _first(history)
