"""How a route gets the running service."""

from typing import Annotated

from fastapi import Depends, Request

from rca.runtime.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]
