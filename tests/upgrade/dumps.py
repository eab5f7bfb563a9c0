"""Dumps of a ClickHouse and a PostgreSQL server, made and restored with the servers' own means."""

import json
import subprocess

import httpx

from tests.services.delivery_servers import conda_programs

DATABASE = "toolrca"


def server_settings(clickhouse, state_url):
    return {"RCA_CLICKHOUSE_URL": f"{clickhouse.url}/{DATABASE}", "RCA_STATE_URL": state_url}


def dump(clickhouse, state_url, folder):
    _run_postgresql("pg_dump", "--no-owner", "--file", folder / "postgresql.sql", state_url)
    listing = f"""SELECT name, create_table_query AS statement, engine LIKE '%View' AS is_view FROM system.tables
        WHERE database = '{DATABASE}' ORDER BY is_view, name FORMAT JSON"""
    tables = json.loads(_query(clickhouse, listing))["data"]
    (folder / "clickhouse").mkdir()
    (folder / "clickhouse" / "tables.json").write_text(json.dumps(tables, indent=1))
    for table in tables:
        if not table["is_view"]:
            rows = _query(clickhouse, f"SELECT * FROM {DATABASE}.{table['name']} FORMAT Native")
            (folder / "clickhouse" / f"{table['name']}.native").write_bytes(rows)


def restore(clickhouse, state_url, folder):
    _run_postgresql("psql", "--no-psqlrc", "--set", "ON_ERROR_STOP=1", "--file", folder / "postgresql.sql", state_url)
    _query(clickhouse, f"CREATE DATABASE {DATABASE}")
    # The views are listed last, so that a materialized one does not copy the restored rows a second time.
    for table in json.loads((folder / "clickhouse" / "tables.json").read_text()):
        _query(clickhouse, table["statement"])
        if not table["is_view"] and (rows := (folder / "clickhouse" / f"{table['name']}.native").read_bytes()):
            _query(clickhouse, f"INSERT INTO {DATABASE}.{table['name']} FORMAT Native", rows)


def _query(clickhouse, query, content=b""):
    reply = httpx.post(clickhouse.url, params={"query": query}, content=content, timeout=120)
    assert reply.is_success, reply.text
    return reply.content


def _run_postgresql(program, *arguments):
    programs = conda_programs("postgresql", "postgres", "postgresql")
    subprocess.run([programs / program, *arguments], check=True, stdout=subprocess.DEVNULL)
