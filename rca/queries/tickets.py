"""What a schema ticket would replace."""

from typing import Any

from rca.contracts.registry import ContractRegistry
from rca.remediation.records import Ticket


def schema_before(contracts: ContractRegistry, ticket: Ticket) -> Any:
    """The registered output schema that the proposal differs from; None if there was none."""
    versions = contracts.history(ticket.subject)
    schemas = [schema for version in versions if (schema := version.fields.get("output_schema"))]
    if ticket.proposed_schema in schemas:
        schemas = schemas[: schemas.index(ticket.proposed_schema)]
    return schemas[-1] if schemas else None
