"""What each release wrote to ClickHouse and PostgreSQL servers opens under the current code."""

import pytest

from tests.running import new_database
from tests.services.delivery_servers import running_postgresql
from tests.services.storage_servers import running_clickhouse
from tests.upgrade import dumps
from tests.upgrade.checks import UpgradeChecks, upgraded
from tests.upgrade.deployment import read_recording, releases, unpack


@pytest.fixture(scope="module", params=releases(), ids=lambda release: release.name)
def upgrade(request, tmp_path_factory):
    release, folder = request.param, tmp_path_factory.mktemp("upgrade")
    unpack(release, "servers", folder)
    with running_clickhouse(folder) as (clickhouse,), running_postgresql() as postgresql:
        state_url = new_database(postgresql)
        dumps.restore(clickhouse, state_url, folder)
        settings = dumps.server_settings(clickhouse, state_url)
        with upgraded(release, read_recording(release, "servers"), folder / "data", settings) as running:
            yield running


class TestServers(UpgradeChecks):
    pass
