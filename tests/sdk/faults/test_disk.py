"""A disk that takes no more: writes are refused with the cause, reads go on, and all is well again once there is room."""

import resource
import sqlite3
from contextlib import closing, contextmanager

import pytest

from faultkit import Api, crash, numbered_words, read_until_message, run_body
from harness import bash, script

pytestmark = pytest.mark.sqlite


@pytest.fixture
def api(server, model):
    with Api(server.url, model) as client:
        yield client


@contextmanager
def full_disk(server, room=0):
    """No file of the server's, its log included, can be written beyond its first `room` bytes."""
    before = resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (room, before[1]))
    yield
    resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, before)


def assert_sound(server):
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_writes_are_refused_and_reads_go_on(server, api, thread):
    turn = api.play(thread, {"text": "kept"})
    item = {"namespace": ["notes"], "key": "k", "value": {"a": 1}, "ttl": 60}
    api.ok("PUT", "/store/items", item)

    with full_disk(server):
        for method, path, body in [
            ("POST", "/threads", {}),
            ("POST", f"/threads/{thread}/runs", run_body("hello")),
            ("POST", f"/threads/{thread}/state", {"values": {"title": "lost"}}),
            ("PUT", "/store/items", item | {"value": {"a": 2}}),
            ("DELETE", f"/threads/{thread}", None),
        ]:
            response = api.request(method, path, json=body)
            assert response.status_code == 503 and "disk is full" in response.json()["detail"], (path, response.text)
        assert api.contents(thread) == [turn.text, "kept"] and api.values(thread)["title"] != "lost"
        assert [found["status"] for found in api.ok("POST", "/threads/search", {})] == ["idle"]
        assert api.ok("GET", "/store/items", params={"namespace": "notes", "key": "k"})["value"] == {"a": 1}

    api.assert_usable(thread)
    assert_sound(server)


def test_a_run_that_cannot_be_saved_fails_starts_no_command_and_frees_its_thread(gated_api, reply_gate):
    server, api, thread = gated_api.process, gated_api, gated_api.new_thread()
    text = script({"tokens": 20} | bash("echo ran > /mnt/user-data/workspace/ran"))
    with api.streaming(thread, text, stream_resumable=True) as (run, events):
        read_until_message(events, "w0")
        with full_disk(server):
            reply_gate.open()
            (error,) = [event.data for event in events if event.name == "error"]
            assert error["error"] == "StorageError" and "disk is full" in error["message"]
            assert "disk is full" in api.get(f"/threads/{thread}/runs/{run}/join").text

    assert api.outcome(thread, run) == "error"
    assert api.contents(thread)[0] == text
    assert api.shell(thread, "ls | wc -l") == "0"
    api.assert_usable(thread)
    assert_sound(server)


def test_a_server_stops_on_a_full_disk_and_its_run_resumes(gated_api, reply_gate):
    server, api, thread = gated_api.process, gated_api, gated_api.new_thread()
    text = script({"tokens": 10})
    with api.streaming(thread, text) as (run, events):
        read_until_message(events, "w0")
        resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (0, 0))
        reply_gate.open()
        assert "error" in [event.name for event in events]
    server.stop()
    assert server.child.returncode == 0

    server.start()
    assert api.outcome(thread, run) == "success"
    assert api.contents(thread) == [text, numbered_words(10)]


def test_what_was_acknowledged_while_the_disk_filled_survives_a_crash(server, api):
    kept = []
    with full_disk(server, room=2_000_000):
        while (response := api.post("/threads", json={"metadata": {"padding": "x" * 50_000}})).is_success:
            kept.append(response.json()["thread_id"])
    assert kept and response.status_code == 503
    kept.append(api.new_thread())
    crash(server)

    assert {found["thread_id"] for found in api.ok("POST", "/threads/search", {"limit": 1000})} == set(kept)
    assert_sound(server)


def test_an_upload_that_does_not_fit_leaves_nothing(server, api, thread):
    with full_disk(server, room=100_000):
        response = api.post(f"/api/threads/{thread}/uploads", files={"files": ("big.bin", bytes(200_000))})

    assert response.status_code == 507 and "big.bin" in response.json()["detail"]
    assert [path for path in (server.cwd / ".deer-flow/threads").rglob("*") if path.is_file()] == []
