"""A user's own Python tools, chat model and middleware in the built-in agent."""

import pytest

from graphkit import copy_of, data_of, saved, serve, stream, transcript
from harness import AGENT, call, say, script

pytestmark = pytest.mark.timeout(120)


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_url):
    home = copy_of("extended", tmp_path_factory.mktemp("extended"))
    with serve(home, model_url, config=home / "config.yaml") as server:
        yield server


@pytest.fixture
def server_url(server):
    return server.url


async def play(client, thread_id, *steps, **options):
    return await client.runs.wait(thread_id, AGENT, input=say(script(*steps, note="go")), **options)


def test_entries_that_do_not_import_are_only_warnings(server):
    warnings = [line for line in server.log.read_text().splitlines() if "cannot run" in line]

    assert [line.split("`")[1] for line in warnings] == ["own:absent", "absent:Chat", "own:Absent"]


async def test_tool_is_offered_with_its_schema_and_called(client, thread_id, model):
    text = script(call("add", a=2, b=3), {"text": "five"}, note="go")

    values = await client.runs.wait(thread_id, AGENT, input=say(text))

    assert transcript(values) == ["human: go", "ai: -> add", "tool: 5", "ai: five"]
    offered = {tool["function"]["name"]: tool["function"] for tool in model.agent_requests(text)[0]["tools"]}
    assert offered["add"]["description"] == "Adds two numbers." and offered["add"]["parameters"]["required"] == ["a", "b"]
    assert list(offered["rename"]["parameters"]["properties"]) == ["title"] and "absent" not in offered


async def test_tool_gets_its_runtime_and_updates_the_state(client, thread_id):
    parts = await stream(client, thread_id, AGENT, say(script(call("rename", title="Tea"), {"text": "done"})), "custom")

    values = await saved(client, thread_id)
    assert {"renaming": "Tea"} in data_of(parts, "custom")
    assert values["title"] == "Tea" and values["messages"][2]["content"] == f"2 messages in {thread_id}"


@pytest.mark.parametrize("step, cause", [(call("add", a=-1, b=1), "no negative numbers"), (call("add", a="x", b=1), "valid integer"), (call("crash"), "process died")])
async def test_tool_that_fails_is_an_error_for_the_model(client, thread_id, step, cause):
    messages = (await play(client, thread_id, step, call("add", a=1, b=1), {"text": "done"}))["messages"]

    assert messages[2]["status"] == "error" and cause in messages[2]["content"]
    assert messages[4]["content"] == "2"


async def test_model_streams_calls_tools_and_counts_tokens(client, thread_id, model):
    text = script(call("add", a=2, b=3), {"text": "it is five"}, note="go")

    parts = await stream(client, thread_id, AGENT, say(text), "messages-tuple", context={"model_name": "own"})

    assert [chunk["content"] for chunk, _ in data_of(parts, "messages") if chunk["type"] == "AIMessageChunk" and chunk["content"]] == ["it", " is", " five"]
    values = await saved(client, thread_id)
    assert transcript(values) == ["human: go", "ai: -> add", "tool: 5", "ai: it is five"]
    assert values["messages"][-1]["usage_metadata"]["total_tokens"] > 0
    last = model.entries(text)[-1]
    assert (last["authorization"], last["body"]["model"], last["body"]["temperature"]) == ("Bearer own-key", "scripted-own", 0.25)
    assert [message["role"] for message in last["body"]["messages"]] == ["system", "user", "assistant", "tool"]


@pytest.mark.parametrize("name, cause", [("own", "400"), ("absent", "No module named 'absent'")])
async def test_model_that_fails_names_the_cause(client, thread_id, name, cause):
    with pytest.raises(Exception, match=cause):
        await play(client, thread_id, {"fail": {"status": 400}}, context={"model_name": name})


async def test_middleware_changes_the_request_and_the_reply(client, thread_id, model):
    text = script({"text": "a kettle boils"}, note="go")

    values = await client.runs.wait(thread_id, AGENT, input=say(text))

    [request] = model.agent_requests(text)
    assert request["messages"][0]["content"].endswith("Never say kettle.") and "ls" not in [tool["function"]["name"] for tool in request["tools"]]
    assert transcript(values) == ["human: go", "ai: a *** boils"]


async def test_middleware_changes_a_tool_call_and_keeps_state(client, thread_id):
    await play(client, thread_id, {"text": "hello"})

    values = await play(client, thread_id, call("add", a=1, b=13), {"text": "done"})

    assert values["messages"][-2]["content"] == "15" and values["turns"] == 2


async def test_middleware_answers_in_place_of_the_model(client, thread_id, model):
    text = script({"text": "never"}, note="cached")

    assert transcript(await client.runs.wait(thread_id, AGENT, input=say(text))) == ["human: cached", "ai: From the cache."]
    assert model.agent_requests(text) == []


async def test_middleware_that_raises_fails_the_run(client, thread_id):
    with pytest.raises(Exception, match="the audit refuses this"):
        await client.runs.wait(thread_id, AGENT, input=say("refuse"))
