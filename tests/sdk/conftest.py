"""Fixtures that start the scripted model and the server that ANTLER_BIN names, and connect to them."""

import os

import httpx
import pytest
from langgraph_sdk import get_client

import harness
import postgres


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="give every server a PostgreSQL database in place of SQLite")


def pytest_configure():
    # Some tests change the working directory.
    os.environ["ANTLER_BIN"] = os.path.abspath(os.environ.get("ANTLER_BIN", "target/debug/antler"))


@pytest.fixture(scope="session")
def postgres_server():
    # Durability is off for speed: no test simulates a power failure, and no test that shares this server stops it.
    with postgres.Server(fsync="off", full_page_writes="off") as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def chosen_database(request):
    with pytest.MonkeyPatch.context() as patch:
        if request.config.getoption("postgres"):
            patch.setenv("ANTLER_POSTGRES", request.getfixturevalue("postgres_server").uri)
        yield


@pytest.fixture(scope="session")
def model_url(tmp_path_factory):
    with harness.scripted_model(tmp_path_factory.mktemp("model")) as model:
        yield model.url


@pytest.fixture(scope="session")
def server_url(tmp_path_factory, model_url):
    with harness.antler(tmp_path_factory.mktemp("server"), model_url) as server:
        yield server.url


@pytest.fixture
async def client(server_url):
    async with get_client(url=server_url, api_key=None) as sdk:
        yield sdk


@pytest.fixture
async def http(server_url):
    async with httpx.AsyncClient(base_url=server_url, timeout=30) as raw:
        yield raw


@pytest.fixture
def gateway(http):
    """The client for the `/api/...` routes, which share the LangGraph API's port."""
    return http


@pytest.fixture
async def thread_id(client):
    return (await client.threads.create())["thread_id"]


@pytest.fixture
def model(model_url):
    return harness.ModelLog(model_url)
