"""The policy that agents poll, its changes and its experiments."""

from fastapi import APIRouter, Response

from rca.remediation.records import Experiment, Policy, PolicyChange
from rca.server.api.findings import Limit
from rca.server.dependencies import ServiceDep
from rca.server.deployments import DeploymentsDep
from rca.server.replies import Listing, documented, reply

router = APIRouter(prefix="/api/v1", tags=["policy"])


@router.get("/policy", responses=documented(Policy))
def get_policy(service: ServiceDep, where: DeploymentsDep) -> Response:
    """The policy of one service and environment. Without them, that of every service in production."""
    return reply(service.policy.current(where))


@router.get("/policy/changes", responses=documented(Listing[PolicyChange]))
def list_policy_changes(service: ServiceDep, where: DeploymentsDep, limit: Limit = 1000) -> Response:
    return reply(Listing(service.policy.changes(limit, where)))


@router.post("/policy/changes/{change_id}/undo", responses=documented(PolicyChange))
def undo_policy_change(service: ServiceDep, change_id: str) -> Response:
    return reply(service.policy.undo(change_id))


@router.get("/experiments", responses=documented(Listing[Experiment]))
def list_experiments(service: ServiceDep, where: DeploymentsDep, limit: Limit = 1000) -> Response:
    return reply(Listing(service.experiments.items(limit, where)))


@router.get("/experiments/{experiment_id}", responses=documented(Experiment))
def get_experiment(service: ServiceDep, experiment_id: str) -> Response:
    return reply(service.experiments.get(experiment_id))


@router.post("/experiments/{experiment_id}/promote", responses=documented(Experiment))
def promote_experiment(service: ServiceDep, experiment_id: str) -> Response:
    return reply(service.experiments.end(experiment_id, "promoted"))


@router.post("/experiments/{experiment_id}/roll-back", responses=documented(Experiment))
def roll_back_experiment(service: ServiceDep, experiment_id: str) -> Response:
    return reply(service.experiments.end(experiment_id, "rolled_back"))
