"""Assistants: the built-in one, saved configurations, their versions, and the graph's description."""

import asyncio

import pytest

from harness import AGENT
from protokit import assert_error, new_id, parse_time, prompt_of, refused, turn, wait_for_status

# Derived from the graph's name, so it is the same on every installation and clients store it.
BUILT_IN = "bee7d354-5df5-5f26-a978-10ea053f620d"


def using(model_name):
    return {"configurable": {"model_name": model_name}}


async def test_built_in_assistant(client):
    [assistant] = await client.assistants.search(graph_id=AGENT, metadata={"created_by": "system"})

    expected = {"assistant_id": BUILT_IN, "graph_id": AGENT, "name": AGENT, "version": 1, "config": {}, "context": {}, "description": None}
    assert assistant.items() >= expected.items()
    assert await client.assistants.get(BUILT_IN) == assistant


async def test_create_with_defaults_then_delete(client):
    assistant = await client.assistants.create(AGENT)

    assert assistant.items() >= {"graph_id": AGENT, "name": "Untitled", "description": None, "version": 1, "config": {}, "context": {}, "metadata": {}}.items()
    assert parse_time(assistant["updated_at"]) >= parse_time(assistant["created_at"])
    assert await client.assistants.get(assistant["assistant_id"]) == assistant
    await client.assistants.delete(assistant["assistant_id"])
    with refused(404):
        await client.assistants.get(assistant["assistant_id"])


async def test_create_with_own_id_and_if_exists(client):
    chosen = new_id()

    created = await client.assistants.create(AGENT, using("seer"), assistant_id=chosen, name="Looker", description="sees", metadata={"a": 1})

    expected = {"assistant_id": chosen, "name": "Looker", "description": "sees", "metadata": {"a": 1}, "config": using("seer"), "context": {"model_name": "seer"}}
    assert created.items() >= expected.items()
    with refused(409):
        await client.assistants.create(AGENT, assistant_id=chosen)
    assert await client.assistants.create(AGENT, assistant_id=chosen, name="Other", if_exists="do_nothing") == created


async def test_each_update_is_a_version(client):
    assistant_id = (await client.assistants.create(AGENT, using("seer"), name="First", metadata={"a": 1}))["assistant_id"]

    second = await client.assistants.update(assistant_id, name="Second", metadata={"b": 2})
    third = await client.assistants.update(assistant_id, config={"configurable": {"is_plan_mode": True}})

    assert (second["version"], second["metadata"], second["config"]) == (2, {"a": 1, "b": 2}, using("seer"))
    assert (third["version"], third["name"], third["config"]) == (3, "Second", {"configurable": {"is_plan_mode": True}})
    versions = await client.assistants.get_versions(assistant_id)
    assert [(each["version"], each["name"]) for each in versions] == [(3, "Second"), (2, "Second"), (1, "First")]
    assert await client.assistants.get_versions(assistant_id, limit=1, offset=1) == versions[1:2]
    assert await client.assistants.get_versions(assistant_id, metadata={"b": 2}) == versions[:2]


async def test_set_latest_goes_back_and_numbering_goes_on(client):
    assistant_id = (await client.assistants.create(AGENT, using("seer"), name="First"))["assistant_id"]
    await client.assistants.update(assistant_id, config=using("plain"), name="Second")

    restored = await client.assistants.set_latest(assistant_id, 1)

    assert (restored["version"], restored["name"], restored["config"]) == (1, "First", using("seer"))
    assert (await client.assistants.update(assistant_id, description="later")).items() >= {"version": 3, "name": "First"}.items()
    with refused(404):
        await client.assistants.set_latest(assistant_id, 9)


@pytest.mark.beyond
async def test_set_latest_restores_the_context_too(client):
    """LangChain's server keeps the newer version's context."""
    assistant_id = (await client.assistants.create(AGENT, context={"model_name": "seer"}))["assistant_id"]
    await client.assistants.update(assistant_id, context={"model_name": "plain"})

    assert (await client.assistants.set_latest(assistant_id, 1))["context"] == {"model_name": "seer"}


async def test_search_and_count(client):
    group, word = {"group": new_id()}, new_id()
    for name in ["Beta", f"Gamma {word}", "Alpha"]:
        await client.assistants.create(AGENT, name=name, metadata=group)
        await asyncio.sleep(0.002)

    async def names(**query):
        return [each["name"].split()[0] for each in await client.assistants.search(metadata=group, **query)]

    assert await names() == ["Alpha", "Gamma", "Beta"]
    assert await names(sort_by="name", sort_order="asc", offset=1) == ["Beta", "Gamma"]
    assert await names(name=word.upper()) == ["Gamma"]
    page = await client.assistants.search(metadata=group, limit=1, select=["name"], response_format="object")
    assert page == {"assistants": [{"name": "Alpha"}], "next": "1"}
    assert (await client.assistants.count(metadata=group, graph_id=AGENT), await client.assistants.count(name=word)) == (3, 1)


async def test_run_uses_the_assistants_options_unless_it_brings_its_own(client, model):
    assistant_id = (await client.assistants.create(AGENT, using("seer")))["assistant_id"]

    async def model_used(**options):
        run_input = turn("hello", "hi")
        await client.runs.wait(None, assistant_id, input=run_input, **options)
        return model.agent_requests(prompt_of(run_input))[0]["model"]

    assert await asyncio.gather(model_used(), model_used(config=using("plain"))) == ["scripted-seer", "scripted-plain"]


async def test_delete_can_take_the_assistants_threads(client, http, thread_id):
    assistant_id = (await client.assistants.create(AGENT))["assistant_id"]
    spared = (await client.threads.create())["thread_id"]
    await client.runs.wait(thread_id, assistant_id, input=turn("hello", "hi"))

    await client.assistants.delete(assistant_id, delete_threads=True)

    await wait_for_status(http, f"/threads/{thread_id}", 404)
    await wait_for_status(http, f"/threads/{spared}", 200)


async def test_graph_joins_start_model_tools_and_end(client):
    graph = await client.assistants.get_graph(BUILT_IN)

    def reachable(source):
        found = {source}
        while more := {edge["target"] for edge in graph["edges"] if edge["source"] in found} - found:
            found |= more
        return found

    assert reachable("__start__") == {node["id"] for node in graph["nodes"]} >= {"model", "tools", "__end__"}
    assert "tools" in reachable("model") and "model" in reachable("tools")
    assert (await client.assistants.get_graph(AGENT, xray=True))["edges"] == graph["edges"]
    assert await client.assistants.get_subgraphs(BUILT_IN) == await client.assistants.get_subgraphs(BUILT_IN, namespace="tools", recurse=True) == {}


async def test_schemas_describe_the_thread_state(client):
    schemas = await client.assistants.get_schemas(BUILT_IN)

    assert schemas["graph_id"] == AGENT and schemas.keys() >= {"config_schema", "context_schema"}
    for name in ["input_schema", "output_schema", "state_schema"]:
        properties = schemas[name]["properties"]
        assert properties.keys() >= {"messages", "sandbox", "thread_data", "title", "artifacts", "todos", "uploaded_files", "viewed_images"}
        assert properties["messages"]["type"] == "array"


async def test_assistant_errors(http):
    path = f"/assistants/{new_id()}"
    for method, suffix in [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("GET", "/graph"), ("GET", "/schemas"), ("POST", "/versions")]:
        assert_error(await http.request(method, path + suffix, json={} if method in ("POST", "PATCH") else None), 404)
    assert_error(await http.get("/assistants/not-a-uuid"), 422)
    assert_error(await http.post("/assistants", json={}), 422)
    assert_error(await http.post("/assistants", json={"graph_id": "no_such_graph"}), 404)
