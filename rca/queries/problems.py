"""What to fix first: the problems of a range, with their history, what people said of them, and their fixes."""

from rca.analysis.fixes.proposing import Fixes
from rca.analysis.problems.ranking import ranked_problems
from rca.analysis.problems.records import Problem
from rca.contracts.registry import ContractRegistry
from rca.storage.engine import Engine
from rca.storage.selection import Selection


class Problems:
    def __init__(self, engine: Engine, contracts: ContractRegistry) -> None:
        self._engine, self._contracts = engine, contracts
        self.fixes = Fixes(engine, contracts)

    def listed(self, calls: Selection, limit: int) -> list[Problem]:
        found = ranked_problems(self._engine, calls, limit)
        self._add_fixes(calls, found)
        return found

    def _add_fixes(self, calls: Selection, problems: list[Problem]) -> None:
        """Sets `fix` on those of the problems for which the calls imply one."""
        self.fixes.add_to(problems, calls)
