"""Reads a server's database directly, for a test that must know what the API does not show."""

import sqlite3
from contextlib import closing
from typing import Any

import postgres
from harness import Process


def stored_rows(server: Process, select: str) -> list[Any]:
    if uri := server.env.get("DATABASE_URI"):
        return postgres.query(uri, select)
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db")) as database:
        return database.execute(select).fetchall()
