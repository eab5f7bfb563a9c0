from unittest.mock import Mock

import sqlalchemy as sa

from rca.server.health import metrics


def test_metrics_are_served_while_the_state_database_is_down(tmp_path):
    service = Mock(state=sa.create_engine(f"sqlite:///{tmp_path}/gone/state.db"))
    service.worker = Mock(stalled=False, lag_seconds=0)
    service.intake.inbox.size.return_value = service.aside.count.return_value = 0
    service.leases.buckets.return_value = frozenset()
    service.failing.return_value = {}
    assert b"rca_storage_up 0.0" in metrics(service).body
