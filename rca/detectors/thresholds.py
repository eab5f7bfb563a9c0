"""Reads detectors.yaml. A subject's own thresholds outrank the general ones, which outrank a detector's defaults."""

from pathlib import Path
from typing import Any

import msgspec

from rca.detectors.protocol import SubjectThresholds
from rca.detectors.registry import DETECTORS
from rca.model.errors import BadInput
from rca.shipped import RULES
from rca.yaml_files import read_yaml

FILE_NAME = "detectors.yaml"


def load_thresholds(user_file: Path | None) -> dict[str, SubjectThresholds[Any]]:
    """Every detector's thresholds, by its name."""
    path = user_file or RULES / FILE_NAME
    settings = _overlay(_read(RULES / FILE_NAME), _read(path))
    groups = {group: settings.pop(group, None) for group in ("tools", "routing_rules")}
    thresholds = {name: SubjectThresholds(general, {}) for name, general in _sections(settings, f"{path}").items()}
    for group, subjects in groups.items():
        if not isinstance(subjects, dict | None):
            raise BadInput(f"{path}: `{group}` must map each name to its thresholds")
        for subject, written in (subjects or {}).items():
            for name, own in _sections(_overlay(settings, written), f"{path}, {group}.{subject}").items():
                if DETECTORS[name].about == group:
                    thresholds[name].own[str(subject)] = own
    return thresholds


def _read(path: Path) -> dict[str, Any]:
    settings = read_yaml(path, switches=("enabled",)).content
    if not isinstance(settings, dict | None):
        raise BadInput(f"{path} must map detector names to their thresholds; see docs/reference/detectors.md")
    return settings or {}


def _overlay(base: Any, over: Any) -> Any:
    """A key that is written without a value keeps the value of `base`."""
    if isinstance(base, dict) and isinstance(over, dict):
        return base | {key: _overlay(base.get(key), value) for key, value in over.items()}
    return base if over is None else over


def _sections(settings: Any, place: str) -> dict[str, Any]:
    sections = [(name, detector.thresholds) for name, detector in DETECTORS.items()]
    file = msgspec.defstruct("Sections", sections, forbid_unknown_fields=True)
    defaults = {name: msgspec.to_builtins(section()) for name, section in sections}
    try:
        return msgspec.structs.asdict(msgspec.convert(_overlay(defaults, settings), file, strict=False))
    except msgspec.ValidationError as error:
        raise BadInput(f"{place}: {error}; docs/reference/detectors.md lists the thresholds") from error
