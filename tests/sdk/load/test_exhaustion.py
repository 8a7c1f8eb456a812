"""Running out of file descriptors or disk, or being killed during an upload, leaves nothing broken."""

import resource
import signal
import time

import pytest

from harness import script
from loadkit import begin_upload, large_files, post, turn, within

pytestmark = pytest.mark.timeout(180)


def test_an_idle_server_has_files_to_spare_after_a_burst(serve, connect):
    """Once a burst that reached the limit on open files is over, new runs succeed."""
    api = connect(serve(open_files=128))
    post(api, "/runs/batch", [turn(script({"text": "hi", "wait_ms": 2000})) for _ in range(120)])
    assert within(90, lambda: post(api, "/threads/count", {"status": "busy"}) == 0)
    time.sleep(2)
    assert post(api, "/runs/wait", turn("hi")).get("__error__") is None


def test_an_upload_that_a_crash_cut_off_leaves_nothing(serve):
    """After a restart, no part of an unfinished upload takes up the disk."""
    server = serve()
    connection, _ = begin_upload(server, "3f0c1f0e-6d0b-4a53-9d0c-0d5c3b1f7a11")
    with connection:
        server.stop(signal.SIGKILL)
    server.start()
    within(5, lambda: not large_files(server))
    assert large_files(server) == []


def test_a_full_disk_refuses_settings_like_other_writes(serve, connect):
    """On a full disk, saving the profile or a custom agent gets 503 or 507."""
    server = serve()
    api = connect(server)
    resource.prlimit(server.child.pid, resource.RLIMIT_FSIZE, (0, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
    answers = [api.put("/api/user-profile", json={"content": "hi"}), api.post("/api/agents", json={"name": "clerk", "soul": "hi"})]
    assert {answer.status_code for answer in answers} <= {503, 507}
