"""Thread state: reading, editing, history, forks, and how messages are spelled."""

import pytest

from harness import AGENT, say, script
from protokit import (
    TOOL_TURN,
    assert_error,
    eventually,
    first_seen,
    hold,
    new_id,
    newest_run,
    parse_time,
    prompt_of,
    refused,
    saved,
    thread_status,
    tool_turn,
    transcript,
    turn,
    without_repeats,
)

ONE_TURN = ["human: one", "ai: 1"]


@pytest.fixture
async def messages(client, thread_id):
    """Plays ONE_TURN on the thread."""
    return (await client.runs.wait(thread_id, AGENT, input=turn("one", "1")))["messages"]


def removal(message_id):
    return {"type": "remove", "id": message_id, "content": ""}


async def test_state_of_a_thread_that_never_ran(client, thread_id):
    state = await client.threads.get_state(thread_id)

    assert (state["values"], state["next"], state["tasks"], state["interrupts"]) == ({}, [], [], [])
    assert (state["checkpoint"], state["parent_checkpoint"], state["created_at"]) == (None, None, None)
    assert await client.threads.get_history(thread_id) == []


async def test_state_after_a_run(client, thread_id):
    values = await client.runs.wait(thread_id, AGENT, input=tool_turn(), metadata={"ticket": 7})

    state, run = await client.threads.get_state(thread_id), await newest_run(client, thread_id)
    assert (state["values"], state["next"], state["tasks"], state["interrupts"]) == (values, [], [], [])
    assert state["checkpoint"] == {"thread_id": thread_id, "checkpoint_ns": "", "checkpoint_id": state["checkpoint_id"]}
    assert state["parent_checkpoint"] == state["checkpoint"] | {"checkpoint_id": state["parent_checkpoint_id"]}
    assert state["metadata"].items() >= {"source": "loop", "run_id": run["run_id"], "graph_id": AGENT, "ticket": 7}.items()
    assert isinstance(state["metadata"]["step"], int) and parse_time(state["created_at"]) > parse_time(run["created_at"])
    assert (await client.threads.get_state(thread_id, subgraphs=True, select=["values"]))["values"] == values


async def test_how_messages_are_serialised(client, thread_id):
    human, request, result, answer = (await client.runs.wait(thread_id, AGENT, input=tool_turn()))["messages"]

    assert len({message["id"] for message in (human, request, result, answer)} - {None}) == 4
    assert human == {"type": "human", "id": human["id"], "content": human["content"], "name": None, "additional_kwargs": {}, "response_metadata": {}}
    assert request["tool_calls"] == [{"type": "tool_call", "id": result["tool_call_id"], "name": "bash", "args": {"description": "test", "command": "echo hi"}}]
    assert (request["type"], request["content"], request["response_metadata"]["finish_reason"]) == ("ai", "", "tool_calls")
    assert result.items() >= {"type": "tool", "name": "bash", "status": "success", "artifact": None, "additional_kwargs": {}}.items()
    assert answer.items() >= {"type": "ai", "content": "all done", "name": None, "tool_calls": [], "invalid_tool_calls": []}.items()
    assert answer["response_metadata"].items() >= {"finish_reason": "stop", "model_name": "scripted-plain"}.items()
    usage = answer["usage_metadata"]
    assert (usage["output_tokens"], usage["total_tokens"]) == (3, usage["input_tokens"] + 3)


async def test_every_spelling_of_an_input_message(client, thread_id):
    blocks = [{"type": "text", "text": "blocks"}]
    spellings = [
        ("bare", "human: bare"),
        (["user", "pair"], "human: pair"),
        (["assistant", "paired reply"], "ai: paired reply"),
        ({"role": "human", "content": "role"}, "human: role"),
        ({"type": "ai", "content": "typed reply"}, "ai: typed reply"),
        ({"role": "system", "content": "rules"}, "system: rules"),
        ({"role": "developer", "content": "more rules"}, "system: more rules"),
        ({"lc": 1, "type": "constructor", "id": ["langchain_core", "messages", "HumanMessage"], "kwargs": {"content": "dumped"}}, "human: dumped"),
        ({"type": "human", "content": blocks, "id": "mine", "name": "ann", "additional_kwargs": {"a": 1}, "extra": 2}, "human: blocks"),
    ]

    values = await client.runs.wait(thread_id, AGENT, input={"messages": [given for given, _ in spellings]})

    assert transcript(values) == [*(expected for _, expected in spellings), "ai: ok"]
    assert values["messages"][-2].items() >= {"content": blocks, "id": "mine", "name": "ann", "additional_kwargs": {"a": 1, "extra": 2}}.items()


@pytest.mark.parametrize("single", ["alone", {"role": "user", "content": "alone"}], ids=["string", "object"])
async def test_one_message_needs_no_list_and_unknown_keys_are_dropped(client, thread_id, single):
    values = await client.runs.wait(thread_id, AGENT, input={"messages": single, "colour": "red"})

    assert transcript(values) == ["human: alone", "ai: ok"]
    assert "colour" not in values


async def test_imported_tool_calls_in_both_spellings_reach_the_model(client, model, thread_id):
    last = turn("now", "yes")
    earlier = [
        {"role": "user", "content": "before"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c1", "type": "function", "function": {"name": "ls", "arguments": '{"path": "/a"}'}}]},
        {"role": "tool", "tool_call_id": "c1", "content": "first"},
        {"type": "ai", "content": "", "tool_calls": [{"id": "c2", "name": "ls", "args": {"path": "/b"}}]},
        {"type": "tool", "tool_call_id": "c2", "content": "second"},
    ]

    values = await client.runs.wait(thread_id, AGENT, input={"messages": earlier + last["messages"]})

    assert values["messages"][1]["tool_calls"] == [{"type": "tool_call", "id": "c1", "name": "ls", "args": {"path": "/a"}}]
    assert values["messages"][3]["tool_calls"] == [{"type": "tool_call", "id": "c2", "name": "ls", "args": {"path": "/b"}}]
    [request] = model.agent_requests(prompt_of(last))
    assert [(sent["tool_call_id"], sent["content"]) for sent in request["messages"] if sent["role"] == "tool"] == [("c1", "first"), ("c2", "second")]


async def test_unreadable_input_message_is_an_error_and_spoils_nothing(client, http, thread_id):
    response = await http.post(f"/threads/{thread_id}/runs/wait", json={"assistant_id": AGENT, "input": {"messages": [{"role": "wizard", "content": "x"}]}})

    assert response.status_code in (400, 422) or "wizard" in response.json()["__error__"]["message"]
    assert transcript(await client.runs.wait(thread_id, AGENT, input=turn("one", "1"))) == ONE_TURN


async def test_history_is_a_chain_from_newest_to_oldest(client, http, thread_id):
    await client.runs.wait(thread_id, AGENT, input=tool_turn())

    history = await client.threads.get_history(thread_id, limit=100)

    assert history[0] == await client.threads.get_state(thread_id)
    assert [state["parent_checkpoint"] for state in history] == [*(state["checkpoint"] for state in history[1:]), None]
    assert without_repeats([lines for state in history if (lines := transcript(state["values"]))]) == [TOOL_TURN[:size] for size in (4, 3, 2, 1)]
    due = [(state["next"], len(state["values"]["messages"])) for state in history if state["next"] in (["model"], ["tools"])]
    assert without_repeats(due) == [(["model"], 3), (["tools"], 2), (["model"], 1)]
    assert all([task["name"] for task in state["tasks"]] == state["next"] for state in history)
    assert await client.threads.get_history(thread_id, limit=2) == history[:2]
    assert (await http.get(f"/threads/{thread_id}/history", params={"limit": 100})).json() == history


async def test_any_checkpoint_can_be_read(client, thread_id, messages):
    past = await first_seen(client, thread_id, messages[0]["id"])

    by_id = await client.threads.get_state(thread_id, checkpoint_id=past["checkpoint_id"])
    by_object = await client.threads.get_state(thread_id, checkpoint=past["checkpoint"])

    assert transcript(by_id["values"]) == transcript(by_object["values"]) == ["human: one"]
    assert (by_id["checkpoint_id"], by_id["next"]) == (by_object["checkpoint_id"], by_object["next"]) == (past["checkpoint_id"], past["next"])


async def test_history_pages_with_before_and_filters_by_metadata(client, http, thread_id, messages):
    earlier = [state["checkpoint_id"] for state in await client.threads.get_history(thread_id, limit=100)]
    await client.runs.wait(thread_id, AGENT, input=turn("two", "2"), metadata={"round": 2})

    second_round = await client.threads.get_history(thread_id, limit=100, metadata={"round": 2})

    assert transcript(second_round[0]["values"]) == [*ONE_TURN, "human: two", "ai: 2"]
    boundary, path = second_round[-1]["checkpoint_id"], f"/threads/{thread_id}/history"
    by_get = await http.get(path, params={"limit": 100, "before": boundary})
    by_post = await http.post(path, json={"limit": 100, "before": {"configurable": {"checkpoint_id": boundary}}})
    assert [state["checkpoint_id"] for state in by_get.json()] == [state["checkpoint_id"] for state in by_post.json()] == earlier


@pytest.mark.beyond
async def test_history_before_takes_what_the_python_sdk_sends(client, thread_id, messages):
    """The SDK's signature allows a checkpoint or its id; LangChain's server answers 500 and 422."""
    newest, *older = await client.threads.get_history(thread_id, limit=100)

    assert await client.threads.get_history(thread_id, limit=100, before=newest["checkpoint"]) == older
    assert await client.threads.get_history(thread_id, limit=100, before=newest["checkpoint_id"]) == older


async def test_update_adds_a_checkpoint_and_keeps_the_rest(client, thread_id, messages):
    before = await client.threads.get_state(thread_id)

    updated = await client.threads.update_state(thread_id, {"title": "Renamed"})

    state, thread = await client.threads.get_state(thread_id), await client.threads.get(thread_id)
    assert (state["checkpoint"], state["parent_checkpoint"]) == (updated["checkpoint"], before["checkpoint"])
    assert state["values"] == thread["values"] == before["values"] | {"title": "Renamed"}
    assert (state["metadata"]["source"], state["next"], thread["status"]) == ("update", [], "idle")


async def test_update_appends_new_ids_and_replaces_known_ones_in_place(client, thread_id, messages):
    changes = [{"role": "user", "content": "added"}, {"role": "user", "content": "reworded", "id": messages[0]["id"]}]

    await client.threads.update_state(thread_id, {"messages": changes})

    values = (await client.threads.get_state(thread_id))["values"]
    assert transcript(values) == ["human: reworded", "ai: 1", "human: added"]
    assert values["messages"][0]["id"] == messages[0]["id"] and values["messages"][2]["id"]


async def test_update_removes_one_message_or_all(client, thread_id, messages):
    await client.threads.update_state(thread_id, {"messages": [removal(messages[1]["id"])]})
    assert await saved(client, thread_id) == ["human: one"]

    await client.threads.update_state(thread_id, {"messages": [removal("__remove_all__"), {"role": "user", "content": "afresh"}]})
    assert await saved(client, thread_id) == ["human: afresh"]


async def test_as_node_decides_what_runs_next(client, thread_id, messages):
    await client.threads.update_state(thread_id, turn("two", "2"), as_node="tools")

    assert ((await client.threads.get_state(thread_id))["next"], await thread_status(client, thread_id)) == (["model"], "interrupted")
    assert transcript(await client.runs.wait(thread_id, AGENT)) == [*ONE_TURN, "human: two", "ai: 2"]


async def test_state_can_be_written_before_the_first_run(client):
    thread_id = (await client.threads.create(graph_id=AGENT))["thread_id"]

    await client.threads.update_state(thread_id, {"title": "Preset", **say("earlier")})

    values = await client.runs.wait(thread_id, AGENT, input=turn("one", "1"))
    assert (values["title"], transcript(values)) == ("Preset", ["human: earlier", *ONE_TURN])


async def test_invalid_updates_are_400_and_change_nothing(client, http, thread_id, messages):
    before = await client.threads.get_state(thread_id)

    for body in [{"values": {"title": "x"}, "as_node": "nowhere"}, {"values": {"messages": [removal("absent")]}}, {"values": {"messages": [{"role": "wizard", "content": "x"}]}}]:
        assert_error(await http.post(f"/threads/{thread_id}/state", json=body), 400)

    after = await client.threads.get_state(thread_id)
    assert (after["checkpoint"], after["values"]) == (before["checkpoint"], before["values"])


async def test_update_is_refused_while_a_run_is_in_flight(client, model, thread_id):
    run = await hold(client, model, thread_id)

    with refused(409):
        await client.threads.update_state(thread_id, {"title": "x"})

    await eventually(lambda: saved(client, thread_id), ["human: held"])
    await client.runs.cancel(thread_id, run["run_id"])


@pytest.mark.beyond
async def test_unknown_checkpoint_does_not_wipe_the_thread(client, http, thread_id, messages):
    """LangChain's server takes an unknown checkpoint for an empty one, and the conversation vanishes."""
    updated = await http.post(f"/threads/{thread_id}/state", json={"values": {"title": "x"}, "checkpoint_id": new_id()})
    ran = await http.post(f"/threads/{thread_id}/runs/wait", json={"assistant_id": AGENT, "input": say("x"), "checkpoint_id": new_id()})

    assert await saved(client, thread_id) == ONE_TURN
    assert_error(updated, 404)
    assert_error(ran, 404)


async def test_editing_a_later_message_forks_and_keeps_the_old_branch(client, thread_id, messages):
    old = await client.runs.wait(thread_id, AGENT, input=turn("two", "2"))
    old_tip = (await client.threads.get_state(thread_id))["checkpoint"]
    fork_at = (await first_seen(client, thread_id, old["messages"][2]["id"]))["parent_checkpoint"]

    values = await client.runs.wait(thread_id, AGENT, input=turn("deux", "II"), checkpoint=fork_at)

    assert transcript(values) == await saved(client, thread_id) == [*ONE_TURN, "human: deux", "ai: II"]
    history = await client.threads.get_history(thread_id, limit=100)
    assert [state["parent_checkpoint"] for state in history].count(fork_at) == 2
    assert (await client.threads.get_state(thread_id, checkpoint=old_tip))["values"] == old


async def test_editing_the_first_message_forks_from_an_empty_root(client, thread_id, messages):
    root = (await first_seen(client, thread_id, messages[0]["id"]))["parent_checkpoint"]
    assert root is not None, "the first message needs a checkpoint before it"

    values = await client.runs.wait(thread_id, AGENT, input=turn("un", "I"), checkpoint=root)

    assert transcript(values) == ["human: un", "ai: I"]


async def test_a_fork_may_be_named_in_configurable(client, thread_id):
    await client.runs.wait(thread_id, AGENT, input=turn("one", "1"))
    fork = {"configurable": {"checkpoint_id": (await client.threads.get_state(thread_id))["checkpoint_id"]}}
    await client.runs.wait(thread_id, AGENT, input=turn("two", "2"))

    assert transcript(await client.runs.wait(thread_id, AGENT, input=turn("three", "3"), config=fork)) == ["human: one", "ai: 1", "human: three", "ai: 3"]
    with refused(422):
        await client.runs.create(thread_id, AGENT, config={"configurable": {"checkpoint_id": "none"}})


async def test_regenerating_asks_the_model_again(client, model, thread_id):
    run_input = turn("one", "1")
    question, answer = (await client.runs.wait(thread_id, AGENT, input=run_input))["messages"]
    fork_at = (await first_seen(client, thread_id, answer["id"]))["parent_checkpoint"]

    values = await client.runs.wait(thread_id, AGENT, checkpoint_id=fork_at["checkpoint_id"])

    assert transcript(values) == await saved(client, thread_id) == ONE_TURN
    assert values["messages"][0] == question and values["messages"][1]["id"] != answer["id"]
    assert len(model.agent_requests(prompt_of(run_input))) == 2


async def test_updating_a_past_checkpoint_starts_a_branch(client, thread_id, messages):
    past = (await first_seen(client, thread_id, messages[1]["id"]))["parent_checkpoint"]
    reworded = {"role": "user", "id": messages[0]["id"], "content": script({"text": "I"}, note="un")}

    branch = await client.threads.update_state(thread_id, {"messages": [reworded]}, checkpoint=past)

    state = await client.threads.get_state(thread_id)
    assert (state["parent_checkpoint"], transcript(state["values"])) == (past, ["human: un"])
    assert transcript(await client.runs.wait(thread_id, AGENT, checkpoint=branch["checkpoint"])) == ["human: un", "ai: I"]
