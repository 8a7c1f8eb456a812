import os
from unittest import mock

import httpx
import pytest
from embedkit import Folder

from agent.webkit import mock_web


@pytest.fixture(scope="session")
def web():
    with mock_web() as web:
        yield web


@pytest.fixture
def folder(tmp_path, model_url, web):
    path = tmp_path / "project"
    path.mkdir()
    folder = Folder(path, model_url)
    # `antler doctor` tries a search. This proxy refuses it, so that no test reaches for the internet.
    folder.env["HTTPS_PROXY"] = web.url
    return folder


@pytest.fixture
def api(folder):
    """An HTTP client of a server that uses the folder's data."""
    with folder.server() as server, httpx.Client(base_url=server.url, timeout=30) as http:
        yield http


@pytest.fixture
def make_client(folder, monkeypatch):
    """Makes `DeerFlowClient`s from the installed wheel, with only the folder's environment variables set."""
    from antler import DeerFlowClient

    clients = []

    def make(*arguments, **keywords):
        with mock.patch.dict(os.environ, folder.env, clear=True):
            clients.append(DeerFlowClient(*arguments, **keywords))
        return clients[-1]

    monkeypatch.chdir(folder.path)
    yield make
    for client in clients:
        client.close()


@pytest.fixture
def agent(make_client):
    return make_client()
