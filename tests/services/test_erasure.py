"""Erasure on ClickHouse and PostgreSQL servers, judged by the files of their tables."""

from pathlib import Path

import psycopg

from rca.masking import stored_user_id
from rca.storage.rollups.building import FEWEST_ROWS
from tests.running import new_database, running_service, wait_for
from tests.runtime.test_erasing import CANARY, OTHER, USER, call, files_holding, fill, samples
from tests.services.delivery_servers import running_postgresql
from tests.services.storage_servers import running_clickhouse


def database_folder(state_url):
    with psycopg.connect(state_url, autocommit=True) as connection:
        connection.execute("CHECKPOINT")
        query = "SELECT current_setting('data_directory'), oid FROM pg_database WHERE datname = current_database()"
        folder, number = connection.execute(query).fetchone()
    return Path(folder, "base", str(number))


def test_an_erased_user_leaves_the_files_of_two_shards_and_of_postgresql(tmp_path):
    with running_clickhouse(tmp_path, 2) as servers, running_postgresql() as postgresql:
        state_url = new_database(postgresql)
        env = {
            "RCA_CLICKHOUSE_URL": servers[0].url,
            "RCA_CLICKHOUSE_CLUSTER": "shards",
            "RCA_CLICKHOUSE_NODES": ",".join(server.url for server in servers),
            "RCA_STATE_URL": state_url,
        }

        def holding(*texts):
            folders = (database_folder(state_url), *(server.folder for server in servers))
            return [files_holding(folder, *texts) for folder in folders]

        with running_service(tmp_path / "data", env=env) as service:
            own = fill(service)
            assert all(holding(CANARY))
            assert service.http.delete(f"/api/v1/users/{USER}").json() == {"traces": len(own)}
            assert holding(CANARY, stored_user_id(USER), *(span.trace_id for span in own)) == [set()] * 3
            assert samples(service) == {OTHER: 20}


def test_the_service_rolls_up_a_busy_day_and_erases_a_user_from_it(tmp_path):
    with running_service(tmp_path / "data") as service:
        tables, days_ago = service.data / "engine" / "data" / "rca", 3 * 24 * 60
        others = [call(number, "user-1", OTHER, days_ago, failed=number < 9) for number in range(1, 2 * FEWEST_ROWS)]
        service.send([call(0, USER, CANARY, days_ago, failed=True), *others])
        service.settle()
        wait_for(lambda: files_holding(tables / "rollup_failures", CANARY), "the roll-ups")
        assert files_holding(tables / "rollup_users", stored_user_id(USER))

        service.http.delete(f"/api/v1/users/{USER}").raise_for_status()
        assert not files_holding(service.data, CANARY, stored_user_id(USER))
        wait_for(lambda: files_holding(tables / "rollup_failures", OTHER), "the roll-ups of the others")
        heatmap = service.http.get("/api/v1/heatmap?last=7d").json()
        assert (heatmap["calls"], heatmap["failures"]) == (len(others), 8)
