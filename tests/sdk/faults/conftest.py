"""Fixtures of the fault tests."""

import signal

import pytest

import harness
from clusterkit import Cluster
from faultkit import Api
from protocol.gatekit import gated_model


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
def reply_gate(model_url):
    with gated_model(model_url) as gate:
        yield gate


@pytest.fixture
def gated_api(tmp_path, reply_gate, model):
    """A client of a server for this test alone, whose first reply from the model ends only once `reply_gate` is opened."""
    with harness.antler(tmp_path, reply_gate.url) as process, Api(process.url, model) as api:
        api.process = process
        yield api


@pytest.fixture
def cluster(tmp_path, model, postgres_server):
    """An empty database, with no node yet."""
    with Cluster(tmp_path, model, postgres_server.new_database()) as cluster:
        yield cluster
