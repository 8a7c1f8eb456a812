"""Many runs, waiters and threads at once hold nobody up, and leave nothing behind."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import yaml

import harness
from faultkit import Api, at_once, eventually
from harness import AGENT, bash, say, script

FOR_EVER = {"text": "too late", "wait_ms": 600_000}


def test_a_hundred_runs_wait_for_their_model_side_by_side(server, model):
    text = script(FOR_EVER)
    with Api(server.url, model) as api:
        api.ok("POST", "/runs/batch", [{"assistant_id": AGENT, "input": say(text)}] * 100)
        eventually(lambda: len(model.agent_requests(text)) == 100, "all have asked the model")


def test_two_hundred_waiters_and_an_unfinished_upload_hold_nobody_up(server, model):
    half_sent, may_end = threading.Event(), threading.Event()

    def slow_form():
        yield b'--x\r\nContent-Disposition: form-data; name="files"; filename="large.bin"\r\n\r\n' + bytes(20_000_000)
        half_sent.set()
        may_end.wait(45)
        yield b"\r\n--x--\r\n"

    with Api(server.url, model) as api, ExitStack() as waiters, ThreadPoolExecutor() as pool:
        thread = api.new_thread()
        run = api.start_run(thread, script(FOR_EVER))
        for _ in range(200):
            waiter = waiters.enter_context(socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=45))
            waiter.sendall(f"GET /threads/{thread}/runs/{run}/join HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            assert waiter.recv(1024).startswith(b"HTTP/1.1 200")
        upload = pool.submit(api.post, f"/api/threads/{thread}/uploads", content=slow_form(), headers={"Content-Type": "multipart/form-data; boundary=x"})
        assert half_sent.wait(45)

        assert api.ok("GET", "/ok?check_db=1") == {"ok": True}
        api.assert_usable(api.new_thread())
        may_end.set()
        assert upload.result().json()["files"][0]["size"] == 20_000_000


def test_idle_threads_that_have_run_a_command_keep_no_process(tmp_path, provider_url, model):
    settings = yaml.safe_load(harness.CONFIG.read_text())
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings | {"sandbox": settings["sandbox"] | {"idle_timeout": 1}}))

    with harness.antler(tmp_path, provider_url, tmp_path / "config.yaml") as server, Api(server.url, model) as api:
        assert {turn.status for turn in at_once(20, lambda _: api.play(api.new_thread(), bash("true")))} == {"success"}
        eventually(lambda: not psutil.Process(server.child.pid).children(), "the server has no child")
