"""The checkpoints of a project's graphs: conformance, copying, pruning, rolling back, expiry, backup and migration."""

import json
import shutil

import pytest
from langgraph_sdk import get_client

import harness
from graphkit import command, eventually, questions, refused, saved, serve, thread_status, transcript, with_graphs
from harness import call, say, script

GRAPHS = ["conformance:conformance", "pauses:nested", "pauses:ask", "states:tally", "plain:shout", "plain:blocking_store", "plain:outer", "plain:in_place", "troubles:gated"]


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    with serve(with_graphs(tmp_path_factory.mktemp("storage"), *GRAPHS, checkpointer={"ttl": {"sweep_interval_minutes": 0.005}}), model_url) as server:
        yield server


@pytest.fixture
def server_url(server):
    return server.url


async def history_length(client, thread_id):
    return len(await client.threads.get_history(thread_id, limit=1000))


@pytest.mark.timeout(180)
async def test_checkpointer_passes_langgraphs_required_and_optional_conformance_tests(client):
    results = (await client.runs.wait(None, "conformance", input={}))["results"]

    assert set(results) == {"put", "put_writes", "get_tuple", "list", "delete_thread", "delete_for_runs", "copy_thread", "prune"}
    assert {name: failures for name, (_, failures) in results.items() if failures} == {}
    assert all(passed >= 5 for passed, _ in results.values())


async def test_item_that_a_node_changes_in_place_is_stored(client, thread_id):
    await client.runs.wait(thread_id, "in_place", input={"notes": [{"text": "long " * 100, "edits": 0}]}, durability="sync")

    assert [state["values"]["notes"][0]["edits"] for state in await client.threads.get_history(thread_id, limit=3)] == [1, 0, 0]


async def test_input_that_is_no_object_and_calls_that_are_not_awaited(client, thread_id):
    assert await client.runs.wait(None, "shout", input="hey") == "HEY"
    assert await client.runs.wait(None, "blocking_store", input={"log": ["a"]}) == {"log": ["a", {"log": ["a"]}, "no object"]}
    assert await client.runs.wait(thread_id, "outer", input={"log": []}) == {"log": ["inner"]}


async def test_pruned_thread_keeps_its_state_and_its_paused_subgraph(client, thread_id):
    await client.runs.wait(thread_id, "nested", input={"item": "pen"})

    await client.threads.prune([thread_id], strategy="keep_latest")

    assert await history_length(client, thread_id) == 1
    assert (await client.runs.wait(thread_id, "nested", command={"resume": "yes"}))["receipt"] == "[pen for 5: yes]"


async def test_pruning_keeps_the_writes_that_a_deep_agents_channels_are_replayed_from(project_server):
    client = get_client(url=project_server.url, api_key=None)
    thread_id = (await client.threads.create())["thread_id"]
    before = await client.runs.wait(thread_id, "deep", input=say(script(call("write_file", file_path="/a.txt", content="kept"), {"text": "done"})))

    await client.threads.prune([thread_id], strategy="keep_latest")

    after = await saved(client, thread_id)
    assert (transcript(after), after["files"]) == (transcript(before), before["files"])


async def test_rollback_of_an_answer_uncovers_the_question(client, thread_id, gate):
    await client.runs.wait(thread_id, "ask", input={"log": []})
    before = await client.threads.get_state(thread_id)
    run = await client.runs.create(thread_id, "gated", input=gate.input)
    await gate.shows("waiting")

    await client.runs.cancel(thread_id, run["run_id"], action="rollback", wait=True)

    await client.threads.update(thread_id, metadata={"graph_id": "ask"})
    assert (await client.threads.get_state(thread_id), await thread_status(client, thread_id)) == (before, "interrupted")
    assert (await client.threads.get(thread_id))["values"] == before["values"]
    assert questions(await client.runs.wait(thread_id, "ask", command={"resume": "Ann"})) == [{"ask": "age"}]


async def test_busy_thread_takes_no_update_and_a_bad_update_changes_nothing(client, thread_id, gate):
    run = await client.runs.create(thread_id, "gated", input=gate.input)
    await gate.shows("waiting")
    with refused(409):
        await client.threads.update_state(thread_id, {"log": ["late"]}, as_node="first")
    gate.open()
    values = await client.runs.join(thread_id, run["run_id"])

    with refused(400):
        await client.threads.update_state(thread_id, {"log": ["odd"]}, as_node="no_such_node")
    assert await saved(client, thread_id) == values


async def test_expired_thread_keeps_only_its_latest_state(client):
    thread_id = (await client.threads.create(ttl={"ttl": 0.01, "strategy": "keep_latest"}))["thread_id"]
    await client.runs.wait(thread_id, "tally", input={"text": "a"})

    await eventually(lambda: history_length(client, thread_id), 1)
    assert (await client.runs.wait(thread_id, "tally", input={"text": "a"}))["counts"] == {"a": 2}


async def answer_in(server, thread_id):
    with server:
        values = await get_client(url=server.url, api_key=None).runs.wait(thread_id, "nested", command={"resume": "yes"})
    return values["receipt"]


@pytest.mark.sqlite
async def test_backup_and_migration_carry_a_paused_thread(tmp_path, model_url, postgres_server):
    with serve(with_graphs(tmp_path / "old", "pauses:nested"), model_url) as old:
        client = get_client(url=old.url, api_key=None)
        thread_id = (await client.threads.create())["thread_id"]
        await client.runs.wait(thread_id, "nested", input={"item": "pen"})
        restored = with_graphs(tmp_path / "restored", "pauses:nested")
        assert command(old, "backup", restored / ".deer-flow").returncode == 0
    uri = postgres_server.new_database()
    assert harness.migrate(old, uri).returncode == 0

    assert await answer_in(serve(restored, model_url), thread_id) == "[pen for 5: yes]"
    assert await answer_in(serve(old.cwd, model_url, DATABASE_URI=uri), thread_id) == "[pen for 5: yes]"


@pytest.mark.sqlite
async def test_data_of_the_release_is_served_beside_a_projects_graph(tmp_path, model_url):
    home = with_graphs(tmp_path, "states:tally")
    project = json.loads((home / "langgraph.json").read_text())
    project["graphs"]["lead_agent"] = "deerflow.agents:make_lead_agent"
    (home / "langgraph.json").write_text(json.dumps(project))
    shutil.copytree(harness.HERE / "fixtures/format-5/data", home / ".deer-flow")

    with serve(home, model_url) as server:
        client = get_client(url=server.url, api_key=None)
        old = next(thread for thread in await client.threads.search(status="idle") if thread["values"])
        values = await client.runs.wait(old["thread_id"], "lead_agent", input=say(script({"text": "still here"})))

        assert values["messages"][:-2] == old["values"]["messages"] and values["messages"][-1]["content"] == "still here"
        assert (await client.runs.wait(None, "tally", input={"text": "a"}))["top"] == "a"
