"""Opens ClickHouse and the state database as the settings say, at this release's format."""

from contextlib import ExitStack

import msgspec
import sqlalchemy as sa

from rca.model.errors import RcaError, Unavailable
from rca.settings import MEGABYTE, Settings
from rca.storage.deletion import Shard
from rca.storage.engine import Engine, open_embedded, open_server
from rca.storage.schema import migrate
from rca.storage.state.database import migration_turn, open_state


class Stores(msgspec.Struct):
    engine: Engine
    shards: list[Shard]
    state: sa.Engine


def open_stores(settings: Settings, closing: ExitStack) -> Stores:
    try:
        state = open_state(settings.state_url)
    except ModuleNotFoundError:
        raise RcaError('PostgreSQL needs its driver: pip install ".[postgres]" in the checkout.') from None
    except sa.exc.DBAPIError as error:
        raise Unavailable(f"Cannot open the state database: {error.orig}") from None
    closing.callback(state.dispose)

    limits = (settings.query_seconds, settings.query_memory_mb * MEGABYTE)
    urls = [url.get_secret_value() for url in (settings.clickhouse_url, *settings.clickhouse_nodes) if url]
    engines = [open_server(url, settings.clickhouse_ca_file, *limits) for url in urls]
    engine, *shards = engines or [open_embedded(settings.data / "engine", *limits)]
    for opened in (engine, *shards):
        closing.callback(opened.close)
    with migration_turn(state):
        migrate(engine, settings.clickhouse_cluster, shards)
    return Stores(engine, [Shard(shard, "_local") for shard in shards] or [Shard(engine)], state)
