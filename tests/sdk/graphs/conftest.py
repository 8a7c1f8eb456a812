"""Fixtures of the tests of a project's own graphs. Each server runs in a copy of a project folder."""

import pytest

from graphkit import Gate, copy_of, serve

collect_ignore = ["extended", "guarded", "project"]


@pytest.fixture(scope="session")
def project_server(tmp_path_factory, model_url):
    with serve(copy_of("project", tmp_path_factory.mktemp("project")), model_url) as server:
        yield server


@pytest.fixture
def server_url(project_server):
    return project_server.url


@pytest.fixture
def gate(tmp_path):
    gate = Gate(tmp_path / "gate")
    yield gate
    gate.open()
