"""One user neither delays another nor learns of their work, and outside text never changes what a log line means."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest

from agent.documentkit import excel
from harness import call, script
from loadkit import ALICE, BOB, MB, TWO_USERS, begin_request, finish, new_thread, post, turn

pytestmark = pytest.mark.timeout(180)


def test_one_users_slow_bodies_do_not_hold_up_another(serve, connect, cleanup):
    """A 300 KB message is served while another user has four large bodies that hardly move."""
    server = serve(TWO_USERS)
    for _ in range(4):
        cleanup.enter_context(begin_request(server, "/threads", {"x-api-key": ALICE, "Content-Length": 32 * MB}, b" " * 270_000))
    time.sleep(2)
    try:
        status = connect(server, BOB).post("/runs/wait", json=turn("x" * 300_000), timeout=15).status_code
    except httpx.TimeoutException:
        status = "no answer"
    assert status == 200


def test_one_user_leaves_a_converter_free_for_others(serve, connect):
    """Of the two conversions that may run at once, one user's documents take only one."""
    server = serve(TWO_USERS)
    api, process = connect(server, ALICE), psutil.Process(server.child.pid)
    workbook = excel(*([row, "text"] for row in range(3000)))
    files = [("files", (f"{number}.xlsx", workbook)) for number in range(4)]
    most_at_once = 0
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(api.post, f"/api/threads/{new_thread(api)}/uploads", files=files)
        while not upload.done():
            most_at_once = max(most_at_once, len(process.children()))
    assert [file["markdown_file"] for file in upload.result().json()["files"]] == [f"{number}.md" for number in range(4)]
    assert most_at_once == 1


def test_metrics_hold_no_words_of_a_conversation(serve, connect):
    """A name that a model gives to a tool that does not exist is not shown to other users."""
    server = serve(TWO_USERS)
    post(connect(server, ALICE), "/runs/wait", turn(script(call("acquire_acme_corp"))))
    assert connect(server, BOB).get("/metrics").text.count("acquire_acme_corp") == 0


def test_a_providers_error_stays_on_one_line_of_the_log(serve, connect):
    """Line breaks and terminal escapes in a provider's error are escaped in the log."""
    server = serve()
    api = connect(server)
    error = {"error": {"message": "bad input: x\n2026-01-01T00:00:00Z ERROR made up \x1b[31mred"}}
    assert finish(api, new_thread(api), turn(script({"fail": {"status": 400, "body": error}}))) == "error"
    server.stop()
    log = server.log.read_text()
    assert "\n2026-01-01T00:00:00Z" not in log and "\x1b[31mred" not in log


@pytest.mark.sqlite
def test_a_database_error_is_logged_and_not_sent(serve, connect):
    server = serve()
    api = connect(server)
    with closing(sqlite3.connect(server.cwd / ".deer-flow/antler.db", isolation_level=None, timeout=30)) as database:
        database.execute("CREATE TRIGGER reject BEFORE INSERT ON threads BEGIN SELECT RAISE(ABORT, 'internal detail'); END")
    call_tool = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "lead_agent", "arguments": turn("hi")["input"]}}
    created, called = api.post("/threads"), api.post("/mcp", json=call_tool)
    assert created.status_code == 503
    for response in (created, called):
        assert "the database failed" in response.text and "internal detail" not in response.text
    server.stop()
    assert "internal detail" in server.log.read_text()
