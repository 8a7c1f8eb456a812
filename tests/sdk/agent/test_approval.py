"""Tools that wait for the user's word. oversight.yaml names `bash`."""

import pytest
from oversightkit import crash_and_restart, server, server_url  # noqa: F401
from support import WORKSPACE, assert_calls_are_answered, eventually, hold_turn, ls, of_type, release_turn, run, stream, subagent_requests, task, together, write

from harness import AGENT, bash, say, script

APPROVE, REJECT = {"type": "approve"}, {"type": "reject"}
LOG = f"{WORKSPACE}/log"


def mark(word):
    return bash(f"echo {word} >> {LOG}")


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


def asked(values):
    """The name and arguments of each action that a paused run asks about."""
    [interrupt] = values["__interrupt__"]
    return [{"name": action["name"], "args": action["args"]} for action in interrupt["value"]["action_requests"]]


async def resume(client, thread_id, answer, **more):
    return await client.runs.wait(thread_id, AGENT, command={"resume": answer}, **more)


async def decide(client, thread_id, *decisions, **more):
    return await resume(client, thread_id, {"decisions": list(decisions)}, **more)


@pytest.fixture
def ran(http, thread_id):
    async def marks():
        response = await http.get(f"/api/threads/{thread_id}/artifacts{LOG}")
        assert response.status_code in (200, 404)
        return response.text.split() if response.status_code == 200 else []

    return marks


async def test_the_question_shows_wherever_langgraph_shows_it(client, thread_id, ran):
    parts = await stream(client, thread_id, script(together(mark("a"), write(LOG, "unguarded"))), ["values", "updates", "tasks"])

    values = [part.data for part in parts if part.event == "values"][-1]
    [interrupt] = values["__interrupt__"]
    assert asked(values) == mark("a")["tool_calls"]
    assert interrupt["value"]["review_configs"] == [{"action_name": "bash", "allowed_decisions": ["approve", "edit", "reject"]}]
    assert [message["type"] for message in values["messages"]] == ["human", "ai"]
    assert [part.data for part in parts if part.event == "updates"][-1] == {"__interrupt__": [interrupt]}
    assert [part.data for part in parts if part.event == "tasks"][-1]["interrupts"] == [interrupt]

    state, thread = await client.threads.get_state(thread_id), await client.threads.get(thread_id)
    newest, *older = await client.threads.get_history(thread_id)
    assert state == newest and (state["next"], state["interrupts"], state["tasks"][0]["interrupts"]) == (["tools"], [interrupt], [interrupt])
    assert not any(snapshot["interrupts"] for snapshot in older)
    assert (thread["status"], thread["interrupts"]) == ("interrupted", {state["tasks"][0]["id"]: [interrupt]})
    assert "__interrupt__" not in state["values"] | thread["values"]
    run_id = parts[0].data["run_id"]
    assert (await client.runs.get(thread_id, run_id))["status"] == "success"
    assert await client.runs.join(thread_id, run_id) == values
    assert await ran() == []


async def test_each_call_gets_its_own_decision(client, model, thread_id, ran):
    text = script(together(mark("a"), ls(WORKSPACE), mark("b"), mark("c")))
    assert len(asked(await run(client, thread_id, text))) == 3

    fixed = f"echo fixed >> {LOG}"
    state = await decide(client, thread_id, APPROVE, REJECT | {"message": "not b"}, edit("bash", command=fixed))

    assert sorted(await ran()) == ["a", "fixed"]
    calls, results = of_type(state, "ai")[0]["tool_calls"], of_type(state, "tool")
    assert [result["tool_call_id"] for result in results] == [call["id"] for call in calls]
    assert [result["status"] for result in results] == ["success", "success", "error", "success"]
    assert "not b" in results[2]["content"] and "edited" in results[3]["content"] and calls[3]["args"] == {"command": fixed}
    assert state["messages"][-1]["content"] == "done" and "__interrupt__" not in state
    assert_calls_are_answered(model.agent_requests(text)[-1])
    thread = await client.threads.get(thread_id)
    assert (thread["status"], thread["interrupts"]) == ("idle", {})


async def test_calls_that_share_an_id_do_not_share_a_decision(client, thread_id, ran):
    calls = [one | {"id": "call_0"} for one in together(mark("a"), mark("b"))["tool_calls"]]
    await run(client, thread_id, script({"tool_calls": calls}))

    await decide(client, thread_id, REJECT, APPROVE)

    assert await ran() == ["b"]


async def test_a_malformed_or_missing_answer_asks_again(client, thread_id, ran):
    await run(client, thread_id, script(mark("a")))
    unusable = [[], [APPROVE, APPROVE], [{"type": "sure"}], [{"type": "edit"}], [edit("bash") | {"edited_action": {"name": "bash", "args": "ls"}}]]

    for answer in ["yes", True, APPROVE, *({"decisions": decisions} for decisions in unusable)]:
        [interrupt] = (await resume(client, thread_id, answer))["__interrupt__"]
        assert "not used" in interrupt["value"]["error"], answer
    assert asked(await client.runs.wait(thread_id, AGENT))
    assert asked(await client.runs.wait(thread_id, AGENT, command={"goto": "tools"}))
    assert await ran() == []

    await decide(client, thread_id, APPROVE)
    assert await ran() == ["a"]


async def test_an_answer_to_one_question_is_no_answer_to_the_next(client, thread_id, ran):
    same_call = {"tool_calls": [mark("a")["tool_calls"][0] | {"id": "call_0"}]}
    [first] = (await run(client, thread_id, script(same_call, same_call)))["__interrupt__"]
    by_id = {first["id"]: {"decisions": [APPROVE]}}

    [second] = (await resume(client, thread_id, by_id))["__interrupt__"]
    assert second["id"] != first["id"]
    assert (await resume(client, thread_id, by_id))["__interrupt__"] == [second]
    assert await ran() == ["a"]


async def test_an_answer_that_is_sent_twice_counts_once(client, gateway, thread_id, ran):
    await run(client, thread_id, script(hold_turn(f"echo a >> {LOG}"), mark("b")))
    _, second = [await client.runs.create(thread_id, AGENT, command={"resume": {"decisions": [APPROVE]}}) for _ in range(2)]
    await release_turn(gateway, thread_id)
    again = await client.runs.join(thread_id, second["run_id"])

    assert asked(again) == mark("b")["tool_calls"] and await ran() == ["a"]


async def test_an_answer_does_not_cover_a_call_that_was_changed_since(client, thread_id, ran):
    reply = (await run(client, thread_id, script(mark("a"))))["messages"][-1]
    reply["tool_calls"][0]["args"] = mark("b")["tool_calls"][0]["args"]
    await client.threads.update_state(thread_id, {"messages": [reply]})

    assert asked(await decide(client, thread_id, APPROVE)) == mark("b")["tool_calls"]
    assert await ran() == []


async def test_an_answer_does_not_cover_an_earlier_checkpoint(client, thread_id, ran):
    await run(client, thread_id, script(mark("a"), mark("a")))
    earlier = (await client.threads.get_state(thread_id))["checkpoint_id"]
    await decide(client, thread_id, REJECT)

    assert asked(await decide(client, thread_id, APPROVE, checkpoint_id=earlier))
    assert await ran() == []


@pytest.mark.parametrize("stale", [False, True])
async def test_the_question_outlasts_a_new_title(client, thread_id, ran, stale):
    await run(client, thread_id, script(mark("a")))
    before = (await client.threads.get_state(thread_id))["checkpoint_id"]
    await client.threads.update_state(thread_id, {"title": "Renamed"})
    assert (await client.threads.get_state(thread_id))["interrupts"]

    state = await decide(client, thread_id, APPROVE, checkpoint_id=before if stale else None)

    assert state["title"] == "Renamed" and await ran() == ["a"]


async def test_a_new_message_abandons_the_question(client, thread_id, ran):
    await run(client, thread_id, script(mark("a")))

    await run(client, thread_id, script({"text": "as you wish"}))
    state = await decide(client, thread_id, APPROVE)

    assert state["messages"][-1]["content"] == "as you wish" and await ran() == []


async def test_an_option_adds_names_for_the_whole_turn_and_removes_none(client, thread_id, ran):
    steps = [write(LOG, "a"), write(LOG, "b"), mark("c")]
    assert asked(await run(client, thread_id, script(*steps), approval_tools=["write_*"])) == steps[0]["tool_calls"]

    assert asked(await decide(client, thread_id, REJECT)) == steps[1]["tool_calls"]
    assert asked(await decide(client, thread_id, REJECT, context={"approval_tools": []})) == steps[2]["tool_calls"]
    await decide(client, thread_id, REJECT)
    assert await ran() == []

    assert "__interrupt__" not in await run(client, thread_id, script(write(LOG, "next-turn")))
    assert await ran() == ["next-turn"]


async def test_an_answer_keeps_the_options_of_the_turn(client, model, thread_id):
    text = script(together(task(script({"text": "found it"})), task("never mind")))
    await run(client, thread_id, text, approval_tools=["task"], subagent_enabled=True, model_name="priced")

    approved, rejected = of_type(await decide(client, thread_id, APPROVE, REJECT), "tool")

    assert approved["content"] == "Task Succeeded. Result: found it" and rejected["content"].startswith("Task failed.")
    assert {request["model"] for request in model.agent_requests(text)} == {"scripted-priced"}


@pytest.mark.parametrize("kind", ["general-purpose", "bash"])
async def test_a_subagent_is_no_way_round(client, model, thread_id, ran, kind):
    prompt = script(together(mark("a"), write(LOG, "b"), ls(WORKSPACE)))
    await run(client, thread_id, script(mark("lead"), task(prompt, kind)), approval_tools=["write_file"], subagent_enabled=True)

    await decide(client, thread_id, REJECT, context={"approval_tools": []})

    results = [message["content"] for message in subagent_requests(model, prompt)[-1]["messages"] if message["role"] == "tool"]
    assert ["approval" in result for result in results] == [True, True, False]
    assert await ran() == []


async def test_a_wrong_option_fails_the_run(client, thread_id):
    with pytest.raises(Exception, match="approval_tools"):
        await client.runs.wait(thread_id, AGENT, input=say("hi"), context={"approval_tools": "write_file"})


async def test_the_question_is_answered_after_a_crash(server, client, thread_id, ran):  # noqa: F811
    paused = await run(client, thread_id, script(mark("a")))

    crash_and_restart(server)

    assert (await client.threads.get_state(thread_id))["interrupts"] == paused["__interrupt__"]
    assert (await decide(client, thread_id, APPROVE))["messages"][-1]["content"] == "done"
    assert await ran() == ["a"]


async def test_a_crash_during_an_approved_call_neither_repeats_it_nor_approves_the_next(server, client, thread_id, ran):  # noqa: F811
    await run(client, thread_id, script(bash(f"echo a >> {LOG}; sleep 60"), mark("b")))
    answering = await client.runs.create(thread_id, AGENT, command={"resume": {"decisions": [APPROVE]}})
    await eventually(ran)

    crash_and_restart(server)

    values = await client.runs.join(thread_id, answering["run_id"])
    assert "unknown" in of_type(values, "tool")[0]["content"]
    assert asked(values) == mark("b")["tool_calls"] and await ran() == ["a"]
