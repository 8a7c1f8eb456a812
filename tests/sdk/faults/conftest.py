"""Fixtures of the fault tests."""

import signal

import pytest

import harness
from clusterkit import Cluster
from faultkit import Api


@pytest.fixture
def api(server_url, model):
    """A client of the server that all tests share."""
    with Api(server_url, model) as client:
        yield client


@pytest.fixture
def thread(api):
    return api.new_thread()


@pytest.fixture
def provider_url(model_url):
    """The URL of the model provider that the `server` fixture uses."""
    return model_url


@pytest.fixture
def server(tmp_path, provider_url):
    """A server for this test alone, which keeps its port and its data when it is stopped and started again."""
    process = harness.antler(tmp_path, provider_url).start()
    yield process
    process.stop(signal.SIGKILL)


@pytest.fixture
def cluster(tmp_path, model, postgres_server):
    """An empty database, with no node yet."""
    with Cluster(tmp_path, model, postgres_server.new_database()) as cluster:
        yield cluster
