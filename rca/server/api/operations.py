"""Status and erasure."""

import msgspec
from fastapi import APIRouter, Response

from rca.model.errors import BadInput
from rca.runtime.status import Status
from rca.server.dependencies import ServiceDep
from rca.server.replies import documented, reply

router = APIRouter(prefix="/api/v1", tags=["operations"])


class Erased(msgspec.Struct):
    traces: int


@router.get("/status", responses=documented(Status))
def status(service: ServiceDep) -> Response:
    """Exact distinct counts, and the work still to do."""
    return reply(service.status())


@router.delete("/users/{user_id:path}", responses=documented(Erased))
def erase_user(user_id: str, service: ServiceDep) -> Response:
    """Erases every trace of this user, with its feedback and the samples taken from it. It cannot be undone."""
    if not user_id:
        raise BadInput("Name the user to erase.")
    return reply(Erased(service.eraser.erase_user(user_id)))
