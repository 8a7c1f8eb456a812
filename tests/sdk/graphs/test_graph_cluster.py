"""A project's graphs on several nodes of one PostgreSQL database."""

import os
import signal

import pytest
from langgraph_sdk import get_client

from graphkit import eventually, run_becomes, saved, serve, with_graphs

pytestmark = [pytest.mark.cluster, pytest.mark.timeout(120)]


@pytest.fixture
def nodes(tmp_path, model_url, postgres_server):
    home, uri = with_graphs(tmp_path / "project", "troubles:gated"), postgres_server.new_database()
    nodes = [serve(home, model_url, DATABASE_URI=uri).start() for _ in range(2)]
    yield nodes
    for node in nodes:
        node.stop(signal.SIGKILL)


async def test_frozen_nodes_run_is_taken_over_and_its_late_writes_are_fenced(nodes, gate):
    first, second = [get_client(url=node.url, api_key=None) for node in nodes]
    thread_id = (await first.threads.create())["thread_id"]
    run = await first.runs.create(thread_id, "gated", input=gate.input)

    async def pending():
        return (await second.threads.get_state(thread_id))["next"]

    async def waits():
        return gate.marks().count("waiting")

    await eventually(pending, ["wait"])
    os.kill(nodes[0].child.pid, signal.SIGSTOP)
    await eventually(waits, 2, 60)
    gate.open()  # The frozen node's worker is not frozen, so it finishes the graph too.
    await run_becomes(second, run, "success")
    history = await second.threads.get_history(thread_id)
    os.kill(nodes[0].child.pid, signal.SIGCONT)

    async def serves_again():
        return (await first.http.client.get("/ok", params={"check_db": 1})).is_success

    await eventually(serves_again, True)
    assert (await saved(second, thread_id))["log"] == ["first", "beside", "passed"]
    assert (gate.marks().count("first"), gate.marks().count("beside")) == (1, 1)
    assert await first.threads.get_history(thread_id) == history
