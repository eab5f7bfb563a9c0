"""Where the SDK's spans go, and the attributes of the task in progress."""

from collections.abc import Mapping
from contextvars import ContextVar
from types import MappingProxyType
from typing import Any

from opentelemetry import trace

SCOPE = "rca_sdk"
RECORDED_CHARACTERS = 60_000
CUT = "…[cut]"
"""The service does not validate a value that ends with this."""

task_attributes: ContextVar[Mapping[str, str]] = ContextVar("rca_task_attributes", default=MappingProxyType({}))

_provider: trace.TracerProvider | None = None
_tracer = trace.get_tracer(SCOPE)


def use_provider(provider: trace.TracerProvider | None) -> None:
    """Send the SDK's spans to `provider`; None means the global one, even if it is set later."""
    global _provider, _tracer
    _provider, _tracer = provider, trace.get_tracer(SCOPE, tracer_provider=provider)


def tracer() -> trace.Tracer:
    return _tracer


def resource_attributes() -> Mapping[str, Any]:
    resource = getattr(_provider or trace.get_tracer_provider(), "resource", None)
    return resource.attributes if resource else {}


def deployment() -> dict[str, str] | None:
    """The service and the environment that this process's spans name. None until it has a tracer provider."""
    if isinstance(_provider or trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return None
    attributes = resource_attributes()
    environment = attributes.get("deployment.environment.name") or attributes.get("deployment.environment")
    return {"service": str(attributes.get("service.name") or ""), "environment": str(environment or "")}


def recordable(text: str) -> str:
    """Text that an exporter can carry."""
    if len(text) > RECORDED_CHARACTERS:
        text = text[:RECORDED_CHARACTERS] + CUT
    return encodable(text)


def encodable(text: str) -> str:
    """Replaces lone surrogates, which protobuf and the validators refuse."""
    return text if text.isascii() else text.encode(errors="replace").decode()
