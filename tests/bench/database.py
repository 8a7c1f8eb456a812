#!/usr/bin/env python3
"""Measures the load of one turn on PostgreSQL with its default settings. docs/deployment.md sizes a cluster from these figures.

    ANTLER_BIN=target/release/antler database.py [--statements]
"""

import asyncio
import sys
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from bench import LIST_FILES, Client, Figures, Server, connected, print_table, repeat, tool_turn

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "sdk"))
import harness  # noqa: E402
import postgres  # noqa: E402

TURNS = 1000
CLIENTS = 8
WRITE_FILE = harness.call("write_file", description="note", path="/mnt/user-data/workspace/note", content="hello")
COUNTERS = {
    "statements": "SELECT sum(calls) FROM public.pg_stat_statements",
    "commits": "SELECT coalesce(sum(calls), 0) FROM public.pg_stat_statements WHERE query = 'COMMIT'",
    "write-ahead log, KB": "SELECT (pg_current_wal_insert_lsn() - '0/0') / 1000",
    "tables and indexes, KB": "SELECT pg_database_size(current_database()) / 1000.0",
}


async def web_turn(client: Client) -> object:
    """A turn as web apps request it: with a resumable stream, a tool that has side effects, and a slow model."""
    steps = WRITE_FILE | {"wait_ms": 50}, LIST_FILES | {"wait_ms": 50}, {"tokens": 100, "wait_ms": 50}
    return await client.turn(await client.thread(), *steps, modes=["values", "messages-tuple", "updates", "custom"], stream_resumable=True)


async def measure(turn: Callable[[Client], Awaitable[object]], model_url: str) -> Figures:
    settings = {"shared_preload_libraries": "pg_stat_statements"}
    with tempfile.TemporaryDirectory() as home, postgres.Server(**settings) as database:
        uri = database.new_database()
        postgres.query(uri, "CREATE EXTENSION pg_stat_statements SCHEMA public")
        with harness.antler(home, model_url, env={"DATABASE_URI": uri}) as node:
            async with connected(Server(node.url, [node.child.pid])) as client:
                await repeat(lambda: turn(client), CLIENTS, 600, 100)
                before = {name: float(postgres.query(uri, sql)[0][0]) for name, sql in COUNTERS.items()}
                cpu = (processes := Server("", [database.child.pid])).cpu_ms()
                turns = len(await repeat(lambda: turn(client), CLIENTS, 600, TURNS))
                cpu = processes.cpu_ms() - cpu
        figures = {name: (float(postgres.query(uri, sql)[0][0]) - before[name]) / turns for name, sql in COUNTERS.items()}
        if "--statements" in sys.argv:
            costliest = "SELECT calls, round(total_exec_time), left(query, 110) FROM public.pg_stat_statements ORDER BY 2 DESC LIMIT 20"
            for row in postgres.query(uri, costliest):
                print(*(" ".join(cell.split()) for cell in row), sep="\t", file=sys.stderr)
    return figures | {"PostgreSQL's CPU, ms": cpu / turns}


async def main() -> None:
    with tempfile.TemporaryDirectory() as folder, harness.scripted_model(folder, "--no-record") as model:
        print_table({"standard turn": await measure(tool_turn, model.url), "web turn": await measure(web_turn, model.url)})


if __name__ == "__main__":
    asyncio.run(main())
