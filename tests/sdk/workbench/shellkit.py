"""Servers on either sandbox provider, and the steps that manage background commands."""

import fcntl
import os
import re

import pytest

from harness import call, script
from workkit import configured

# `make container-test` sets these, and the tests then run on the container provider.
ENGINE, IMAGE = os.environ.get("ANTLER_TEST_ENGINE"), os.environ.get("ANTLER_TEST_IMAGE")
PROVIDER = {"use": "deerflow.community.aio_sandbox:AioSandboxProvider", "engine": ENGINE, "image": IMAGE} if ENGINE else {}
local_only = pytest.mark.skipif(bool(ENGINE), reason="this is about the local provider")

# Holds a lock that shows from outside whether any of its processes is alive.
HOLD = "exec 9> held; flock 9; (setsid sleep 99 &); echo up; sleep 99"


def sandboxed(home, model_url, **settings):
    return configured(home, model_url, sandbox=PROVIDER | settings)


def background(command, **args):
    return call("bash", command=command, background=True, **args)


def manage(action, command_id=None, **args):
    return call("bash", action=action, id=command_id, **args)


def id_in(result):
    return re.search(r"bg-\w+", result)[0]


def tool_messages(thread, *steps):
    return [message for message in thread.turn(script(*steps)) if message["type"] == "tool"]


def workspace_of(server, thread):
    return server.cwd / ".deer-flow/threads" / thread.id / "user-data/workspace"


def start_holding(thread, **args):
    """The id of a background command that runs `HOLD`, once it has the lock."""
    [started] = thread.results(background(HOLD, **args))
    if "\nup\n" not in started:
        assert "\nup\n" in thread.results(manage("read", id_in(started), timeout=30))[0]
    return id_in(started)


def is_free(lock):
    try:
        return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB) is None
    except BlockingIOError:
        return False
