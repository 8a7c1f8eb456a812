"""The server recovers by itself from trouble with its database."""

import sqlite3
import time
from contextlib import closing

import pytest

from harness import script
from loadkit import new_thread, post, turn, within

pytestmark = [pytest.mark.timeout(180), pytest.mark.sqlite]


def test_a_run_outlasts_another_process_holding_the_database(serve, connect):
    """A run whose database is locked for nearly half a minute waits, and then succeeds."""
    server = serve()
    api = connect(server)
    thread = new_thread(api)
    run = post(api, f"/threads/{thread}/runs", turn(script({"text": "a b c", "wait_ms": 3000})))["run_id"]
    time.sleep(1)
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db", isolation_level=None, timeout=30)) as database:
        database.execute("BEGIN IMMEDIATE")
        time.sleep(27)
    assert within(60, lambda: api.get(f"/threads/{thread}").json()["status"] != "busy")
    assert api.get(f"/threads/{thread}/runs/{run}").json()["status"] == "success"
