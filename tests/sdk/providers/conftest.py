"""Fixtures: a server whose models are all played by one mock provider."""

import threading
from pathlib import Path

import pytest

import harness
from providerkit import Chat, serving
from wirekit import VENDORS


@pytest.fixture(scope="module")
def running_provider():
    with serving(VENDORS) as provider:
        yield provider


@pytest.fixture
def provider(running_provider):
    running_provider.test_over = threading.Event()
    for record in (running_provider.queued, running_provider.requests, running_provider.complaints):
        record.clear()
    yield running_provider
    running_provider.test_over.set()
    assert running_provider.complaints == []


@pytest.fixture(scope="module")
def server(tmp_path_factory, running_provider):
    home = tmp_path_factory.mktemp("providers")
    config = home / "config.yaml"
    config.write_text(Path(__file__).with_name("providers.yaml").read_text().replace("URL", running_provider.url))
    with harness.antler(home, running_provider.url, config) as process:
        yield process


@pytest.fixture
def chat(server, provider):
    return Chat(server.url)
