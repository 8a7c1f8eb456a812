"""Regenerating, editing and branching, beyond what the web app's replayed requests cover."""

import pytest

from agent.support import OUTPUTS, run, text_of, write
from harness import AGENT, say, script


async def post(gateway, thread_id, route, **body):
    return await gateway.post(f"/api/threads/{thread_id}/{route}", json=body)


async def start(client, thread_id, response):
    prepared = response.raise_for_status().json()
    return await client.runs.wait(thread_id, AGENT, input=prepared["input"], checkpoint=prepared["checkpoint"], metadata=prepared["metadata"])


@pytest.fixture(params=["chatted", "imported"])
async def two_turns(request, client, thread_id):
    """An imported thread has all its messages in one checkpoint."""
    if request.param == "chatted":
        await run(client, thread_id, "one")
        return (await run(client, thread_id, "two"))["messages"]
    messages = [{"role": role, "content": text} for role, text in [("user", "one"), ("assistant", "ok"), ("user", "two"), ("assistant", "ok")]]
    await client.threads.update_state(thread_id, {"messages": messages})
    return (await client.threads.get_state(thread_id))["values"]["messages"]


async def test_regenerating_replaces_only_the_last_reply(client, gateway, thread_id, two_turns):
    state = await start(client, thread_id, await post(gateway, thread_id, "runs/regenerate/prepare", message_id=two_turns[3]["id"]))

    assert state["messages"][:3] == two_turns[:3] and len(state["messages"]) == 4 and state["messages"][3]["id"] != two_turns[3]["id"]


async def test_a_branch_ends_with_its_turn_and_can_be_regenerated(client, gateway, thread_id, two_turns):
    branch = (await post(gateway, thread_id, "branches", message_id=two_turns[1]["id"], title="Other way")).json()

    values = (await client.threads.get(branch["thread_id"]))["values"]
    assert (values["messages"], values["title"], branch["workspace_clone_mode"]) == (two_turns[:2], "Other way", "skipped_historical_turn")
    state = await start(client, branch["thread_id"], await post(gateway, branch["thread_id"], "runs/regenerate/prepare", message_id=two_turns[1]["id"]))
    assert [text_of(message) for message in state["messages"]] == ["one", "ok"]
    assert (await client.threads.get(thread_id))["values"]["messages"] == two_turns


async def test_only_a_branch_from_the_last_turn_gets_the_files(client, gateway, thread_id):
    first = (await run(client, thread_id, script(write(f"{OUTPUTS}/a.txt", "a"))))["messages"][-1]
    last = (await run(client, thread_id, "two"))["messages"][-1]

    for reply, status in [(first, 404), (last, 200)]:
        branch = (await post(gateway, thread_id, "branches", message_id=reply["id"])).json()
        assert (await gateway.get(f"/api/threads/{branch['thread_id']}/artifacts{OUTPUTS}/a.txt")).status_code == status


async def test_an_edit_keeps_what_came_with_the_message(client, gateway, thread_id):
    quote = {"type": "human", "content": "quoted", "additional_kwargs": {"hide_from_ui": True}}
    question = {"type": "human", "id": "q", "content": "old", "additional_kwargs": {"files": [{"filename": "a.txt"}]}}
    await client.runs.wait(thread_id, AGENT, input={"messages": [quote, question]})

    state = await start(client, thread_id, await post(gateway, thread_id, "runs/edit-regenerate/prepare", human_message_id="q", replacement_text="new"))

    assert [text_of(message) for message in state["messages"]] == ["quoted", "new", "ok"]
    assert state["messages"][1]["additional_kwargs"] == question["additional_kwargs"]


async def test_a_turn_that_failed_before_its_reply_can_be_regenerated(client, gateway, thread_id):
    await client.runs.wait(thread_id, AGENT, input=say(script({"text": "at last", "fail": {"status": 400, "times": 1}})), raise_error=False)

    state = await start(client, thread_id, await post(gateway, thread_id, "runs/regenerate/prepare", message_id="never-saved"))

    assert [message["type"] for message in state["messages"]] == ["human", "ai"] and text_of(state["messages"][1]) == "at last"


async def test_what_is_refused(client, gateway, thread_id, two_turns):
    ids = [message["id"] for message in two_turns]
    for status, route, body in [
        (404, "runs/regenerate/prepare", {"message_id": "nothing"}),
        (409, "runs/regenerate/prepare", {"message_id": ids[1]}),
        (409, "runs/regenerate/prepare", {"message_id": ids[2]}),
        (409, "runs/edit-regenerate/prepare", {"human_message_id": ids[0], "replacement_text": "new"}),
        (409, "runs/edit-regenerate/prepare", {"human_message_id": ids[2], "replacement_text": " two "}),
        (409, "runs/edit-regenerate/prepare", {"human_message_id": ids[2], "replacement_text": ""}),
        (409, "branches", {"message_id": "nothing"}),
        (409, "compact", {}),
    ]:
        assert (await post(gateway, thread_id, route, **body)).status_code == status, (route, body)

    await gateway.put(f"/api/threads/{thread_id}/goal", json={"objective": "x"})
    assert (await post(gateway, thread_id, "runs/edit-regenerate/prepare", human_message_id=ids[2], replacement_text="new")).status_code == 409
    await client.threads.update(thread_id, metadata={"deerflow_sidecar": True})
    assert (await post(gateway, thread_id, "branches", message_id=ids[3])).status_code == 409
