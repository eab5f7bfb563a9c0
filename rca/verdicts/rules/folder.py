"""The rules in force: the shipped ones, and the last good version of each file in the user's folder."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from rca.model.errors import BadInput
from rca.verdicts.rules.condition import suggestion
from rca.verdicts.rules.files import SHIPPED, Rule, RuleFile, in_order, read_rules, rule_paths
from rca.watching import FileWatcher

# The text model does the work of these rules of 0.1.0. A file that disables one still loads.
_RETIRED = (
    "bad_syntax", "value_not_accepted", "alternatives_offered", "action_refused", "answer_incomplete", "value_blamed",
    "dependency_blamed", "other_value_advised", "expectation_not_met", "internals_exposed", "state_forbids",
)  # fmt: skip


@cache
def shipped_files() -> list[RuleFile]:
    return [read_rules(path) for path in rule_paths(SHIPPED)]


class RuleFolder:
    def __init__(self, list_paths: Callable[[], list[Path]], try_rule: Callable[[Rule], None]) -> None:
        """`try_rule` raises BadInput for a rule that the engine will not run."""
        self._list_paths, self._try_rule = list_paths, try_rule
        self._watcher = FileWatcher()
        self._files: dict[Path, RuleFile] = {}
        self.refusals: list[str] = []

    @property
    def rules(self) -> list[Rule]:
        return in_order(list(self._files.values()), shipped_files())

    def refresh(self) -> bool:
        """Read the files again if any changed; False if none did."""
        paths = self._list_paths()
        if not self._watcher.changed(paths):
            return False
        files: dict[Path, RuleFile] = {}
        refusals = []
        for path in paths:
            try:
                files[path] = self._read(path, files)
            except BadInput as error:
                kept = self._files.get(path)
                refusals.append(f"{error} (its earlier rules stay in force)" if kept else str(error))
                if kept:
                    files[path] = kept
        self._files, self.refusals = files, refusals
        return True

    def _read(self, path: Path, earlier: dict[Path, RuleFile]) -> RuleFile:
        file = read_rules(path)
        if file == self._files.get(path):
            return file
        taken = {rule.name: rule.source for other in earlier.values() for rule in other.rules}
        for rule in file.rules:
            if rule.name in taken:
                raise BadInput(f"{rule.source}: the name {rule.name} is taken by {taken[rule.name]}; rename one")
            self._try_rule(rule)
        shipped = [rule.name for other in shipped_files() for rule in other.rules]
        for name in file.disable:
            if name not in shipped and name not in _RETIRED:
                raise BadInput(f"{path}:{file.disable_line}: {name} is not a shipped rule{suggestion(name, shipped)}")
        return file
