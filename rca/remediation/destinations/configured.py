"""Reads the `destinations` section of the settings."""

import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec

from rca.model.errors import BadInput
from rca.remediation.audience import Audience
from rca.remediation.destinations.alertmanager import Alertmanager
from rca.remediation.destinations.base import WEEKDAYS, Destination
from rca.remediation.destinations.feishu import Feishu
from rca.remediation.destinations.github import Gitea, GitHub
from rca.remediation.destinations.jira import Jira
from rca.remediation.destinations.kubeflow import Kubeflow
from rca.remediation.destinations.messages import Messages
from rca.remediation.destinations.pagerduty import PagerDuty
from rca.remediation.destinations.webhook import Webhook

KINDS: dict[str, type[Destination]] = {
    str(kind.__struct_config__.tag): kind
    for kind in (GitHub, Gitea, Jira, Messages, Feishu, Alertmanager, PagerDuty, Webhook, Kubeflow)
}

_SCHEDULE = re.compile(rf"({'|'.join(WEEKDAYS)})( ([01]?\d|2[0-3]):[0-5]\d)?", re.IGNORECASE | re.ASCII)
_VARIABLE = re.compile(r"\$\{(\w+)\}")


def read_destinations(section: Mapping[str, Mapping[str, Any]]) -> dict[str, Destination]:
    """No message quotes a value, since any of them may be a secret."""
    destinations = {}
    for name, keys in section.items():
        kind = KINDS.get(str(keys.get("type")))
        if kind is None:
            raise BadInput(f"destinations.{name} needs a `type`, one of {', '.join(KINDS)}.")
        try:
            expanded = {key: _expanded(value, nested=key == "where") for key, value in keys.items()}
            destinations[name] = msgspec.convert(expanded, kind, strict=False)
            Audience.of(destinations[name].where)
            _check_digest(destinations[name])
            # These addresses are shown as links on tickets.
            has_password = kind in (Jira, Kubeflow) and urlsplit(expanded["url"]).username
        except KeyError as missing:
            raise BadInput(f"destinations.{name} uses the environment variable {missing}. Set it.") from None
        except (msgspec.ValidationError, ValueError, BadInput) as error:
            raise BadInput(f"destinations.{name}: {error}. See docs/reference/workflows.md.") from None
        if has_password:
            raise BadInput(f"destinations.{name} has credentials in its url. Give them as `token`.")
    return destinations


def _check_digest(destination: Destination) -> None:
    if destination.digest and destination.STARTS_JOBS:
        raise BadInput("it starts jobs and tells nobody anything, so it cannot take a `digest`")
    if destination.digest and not _SCHEDULE.fullmatch(destination.digest):
        raise BadInput("`digest` is a day and, if you like, a time in UTC, such as `monday 09:00`")


def _expanded(value: Any, nested: bool) -> Any:
    if nested and isinstance(value, list):
        return [_expanded(item, nested) for item in value]
    if nested and isinstance(value, dict):
        return {key: _expanded(item, nested) for key, item in value.items()}
    return _VARIABLE.sub(lambda match: os.environ[match[1]], value) if isinstance(value, str) else value
