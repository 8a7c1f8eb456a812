"""One user cannot take all of a pool of the runtime."""

import json
import threading

import pytest

from loadkit import ALICE, BOB, TWO_USERS, post, respond, turn, within

pytestmark = pytest.mark.timeout(180)


def test_one_users_slow_webhooks_do_not_hold_up_anothers(serve, connect, mock, cleanup, tmp_path):
    received, release = [], threading.Event()

    def receive(request, _):
        received.append(request.path)
        if request.path == "/alice":
            release.wait(120)
        respond(request, 200, "text/plain")

    url = mock(receive)
    cleanup.callback(release.set)
    project = {"graphs": {"lead_agent": "src.agents:make_lead_agent"}, "webhooks": {"url": {"disable_loopback": False}}}
    (tmp_path / "langgraph.json").write_text(json.dumps(project))
    server = serve(TWO_USERS)
    alice = connect(server, ALICE)
    for _ in range(20):
        post(alice, "/runs/wait", turn("hi", webhook=f"{url}/alice"))

    post(connect(server, BOB), "/runs/wait", turn("hi", webhook=f"{url}/bob"))

    assert within(15, lambda: "/bob" in received)
    assert received.count("/alice") <= 8
    release.set()
    assert within(60, lambda: received.count("/alice") == 20)
