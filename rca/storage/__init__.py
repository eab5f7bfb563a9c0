"""ClickHouse and the state database: connections, migrations, and the selection through which calls are read."""
