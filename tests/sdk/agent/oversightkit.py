"""Fixtures for a server that uses oversight.yaml. Each test module that imports them gets its own server."""

import signal
from pathlib import Path

import pytest

import harness


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    with harness.antler(tmp_path_factory.mktemp("oversight"), model_url, config=Path(__file__).parent / "oversight.yaml") as process:
        yield process


@pytest.fixture(scope="module")
def server_url(server):
    return server.url


def crash_and_restart(server):
    server.stop(signal.SIGKILL)
    server.start()
