"""Which builds are still right. A build holds the roll-ups of a day or a week, and is named after the rows it read."""

import secrets
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from rca.storage.engine import Engine
from rca.storage.selection import Selection

_LENGTHS = (1, 7)
_DAY = "toRelativeDayNum(toStartOfHour(time))"


class Period(NamedTuple):
    """Some days as they are stored. Any write or deletion changes their number of rows or the sum of the versions."""

    first_day: int
    length: int
    rows: int
    versions: int

    @property
    def days(self) -> range:
        return range(self.first_day, self.first_day + self.length)

    def new_build(self) -> str:
        # The last part keeps a build that was cut short, or another process's, apart from this one.
        return ":".join(map(str, [*self, secrets.token_hex(4)]))

    @classmethod
    def read_by(cls, build: str) -> "Period":
        return cls(*map(int, build.split(":")[:-1]))


def stored_periods(engine: Engine) -> set[Period]:
    totals: dict[tuple[int, int], tuple[int, int]] = {}
    # In this form the projection `hours` answers, and no call is read.
    for day, rows, versions in engine.rows(*Selection().select("count(), sum(version)", by=[_DAY], view="call_rows")):
        for key in ((day - day % length, length) for length in _LENGTHS):
            before = totals.get(key, (0, 0))
            totals[key] = before[0] + rows, before[1] + versions
    return {Period(*key, *sums) for key, sums in totals.items()}


def complete_builds(engine: Engine) -> list[str]:
    return [build for (build,) in engine.rows("SELECT build FROM rollup_builds ORDER BY build")]


def outdated(builds: Iterable[str], periods: Collection[Period]) -> set[str]:
    return {build for build in builds if Period.read_by(build) not in periods}


def rolled_up(engine: Engine, calls: Selection) -> Selection:
    """The same calls, to be read from roll-ups wherever those give the same answer. Use it at once; do not keep it."""
    if calls.builds or calls.end - calls.start < timedelta(days=2) or not (builds := complete_builds(engine)):
        return calls
    periods = stored_periods(engine)
    return replace(calls, builds={read.days: build for build in builds if (read := Period.read_by(build)) in periods})
