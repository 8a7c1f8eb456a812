"""Folders that belong to no thread are swept, and no others."""

import os
import sqlite3
import time
import uuid
from contextlib import closing

import pytest

from harness import bash, script
from loadkit import finish, folder, new_thread, turn, within

pytestmark = pytest.mark.timeout(180)

TWO_MONTHS = 60 * 24 * 3600


def upload(api, thread):
    assert api.post(f"/api/threads/{thread}/uploads", files={"files": ("a.txt", b"text")}).is_success


def backdate(top):
    for path in (top, *top.rglob("*")):
        os.utime(path, (time.time() - TWO_MONTHS,) * 2)


def test_only_old_uploads_whose_thread_never_came_are_swept(serve, connect):
    server = serve()
    api = connect(server)
    abandoned, recent, created_later, from_deerflow = (str(uuid.uuid4()) for _ in range(4))
    (folder(server, from_deerflow) / "user-data/uploads").mkdir(parents=True)
    for thread in (abandoned, recent, created_later, from_deerflow):
        upload(api, thread)
    new_thread(api, thread_id=created_later)
    server.stop()
    for thread in (abandoned, created_later, from_deerflow):
        backdate(folder(server, thread))
    # A removal that a crash interrupted. The sweep finishes these last.
    half_removed = folder(server, f".deleted-{uuid.uuid4()}")
    (half_removed / "user-data").mkdir(parents=True)

    server.start()

    assert within(30, lambda: not half_removed.exists())
    assert {path.name for path in half_removed.parent.iterdir()} == {recent, created_later, from_deerflow}


@pytest.mark.sqlite
def test_a_deletion_that_a_crash_interrupted_is_finished_unless_the_id_is_in_use_again(serve, connect):
    server = serve()
    api = connect(server)
    deleted, created_again, uploaded_to_again = (new_thread(api) for _ in range(3))
    for thread in (created_again, uploaded_to_again):
        assert api.delete(f"/threads/{thread}").is_success
    upload(api, uploaded_to_again)
    for thread in (deleted, new_thread(api, thread_id=created_again)):
        assert finish(api, thread, turn(script(bash("echo x > note")))) == "success"
    server.stop()
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db", isolation_level=None)) as database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("DELETE FROM threads WHERE thread_id = ?", (uuid.UUID(deleted).bytes,))
        assert database.execute("UPDATE deleted_threads SET deleted_at = deleted_at - 120000000").rowcount == 3

        server.start()

        assert within(30, lambda: not database.execute("SELECT * FROM deleted_threads").fetchall())
    assert [folder(server, thread).exists() for thread in (deleted, created_again, uploaded_to_again)] == [False, True, True]
