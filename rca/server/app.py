"""The web application: the routes of this process's roles, behind the guard."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.openapi.utils import get_openapi

import rca
from rca.runtime.service import Service
from rca.server import health
from rca.server.access import Access
from rca.server.errors import handle_errors
from rca.server.reading_queue import ReadingQueue
from rca.server.receivers import otlp_http
from rca.server.replies import add_record_schemas
from rca.server.selection import refuse_unapplied_filters
from rca.server.web import assets

_ERROR_SCHEMA = {"type": "object", "properties": {"detail": {"type": "string"}}, "required": ["detail"]}


def create_app(service: Service) -> FastAPI:
    # FastAPI's own documentation pages load scripts from another host.
    app = FastAPI(title="toolrca", version=rca.__version__, docs_url=None, redoc_url=None)
    app.state.service = service
    roles = service.settings.roles
    if "receiver" in roles:
        app.include_router(otlp_http.router)
    strict = [Depends(refuse_unapplied_filters)]
    app.include_router(health.router, dependencies=strict)
    if "api" in roles:
        app.include_router(assets.router)
        for router in _routers("rca.server.api"):
            app.include_router(router, dependencies=strict)
        for router in _routers("rca.server.web.pages"):
            app.include_router(router)
    handle_errors(app)
    app.add_middleware(ReadingQueue, on_reading=service.worker.hurry)
    app.add_middleware(Access, settings=service.settings, state=service.state)
    app.openapi = lambda: _openapi(app)  # type: ignore[method-assign]
    return app


def _routers(package: str) -> Iterator[APIRouter]:
    for module in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        yield import_module(module.name).router


def _openapi(app: FastAPI) -> dict[str, Any]:
    if app.openapi_schema is None:
        document = get_openapi(title=app.title, version=app.version, routes=app.routes)
        components = document.setdefault("components", {})
        schemas = components.setdefault("schemas", {})
        add_record_schemas(document)
        schemas["Error"] = _ERROR_SCHEMA
        for replaced in ("HTTPValidationError", "ValidationError"):
            schemas.pop(replaced, None)
        components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}, {}]
        content = {"application/json": {"schema": {"$ref": "#/components/schemas/Error"}}}
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)
                operation["responses"]["4XX"] = {"description": "Refused; `detail` says why", "content": content}
                operation["responses"]["503"] = {"description": "Try again later", "content": content}
        app.openapi_schema = document
    return app.openapi_schema
