"""Goals: the agent continues unasked until a model judges the goal met."""

import json

import pytest

from agent.support import eventually, of_type, run, side_reply, text_of
from harness import AGENT, call, say, script


def verdict(satisfied=False, blocker="goal_not_met_yet", made_progress=True):
    return "Here it is: " + json.dumps({"satisfied": satisfied, "blocker": blocker, "reason": "two pages are missing", "made_progress": made_progress})


async def set_goal(gateway, thread_id, **more):
    return (await gateway.put(f"/api/threads/{thread_id}/goal", json={"objective": "Write the report"} | more)).raise_for_status().json()["goal"]


async def test_a_goal_that_is_met_is_cleared(client, gateway, model, thread_id):
    goal = await set_goal(gateway, thread_id)
    assert (await client.threads.get_state(thread_id))["values"]["goal"] == goal == (await gateway.get(f"/api/threads/{thread_id}/goal")).json()["goal"]
    text = script({"text": "Written"})

    with side_reply(model, verdict(satisfied=True, blocker="none"), "plain"):
        state = await run(client, thread_id, text)

    assert state["goal"] is None and len(state["messages"]) == 2
    assert "Write the report" in text_of(model.agent_requests(text)[0]["messages"][-1])
    usage = (await gateway.get(f"/api/threads/{thread_id}/token-usage")).json()["usage"]
    assert '"goal"' in json.dumps(usage)


@pytest.mark.parametrize(
    ("judged", "continuations", "blocker"),
    [
        (verdict(), 8, "goal_not_met_yet"),
        (verdict(made_progress=False), 2, "goal_not_met_yet"),
        (verdict(blocker="needs_user_input"), 0, "needs_user_input"),
        ("No JSON", 0, "run_failed"),
    ],
    ids=["progress", "no progress", "blocked", "unusable"],
)
async def test_the_agent_continues_within_the_limits(client, gateway, model, thread_id, judged, continuations, blocker):
    await set_goal(gateway, thread_id)
    text = script({"text": "Page one"})

    with side_reply(model, judged, "plain"):
        state = await run(client, thread_id, text)

    assert (state["goal"]["continuation_count"], state["goal"]["last_evaluation"]["blocker"]) == (continuations, blocker)
    assert (len(of_type(state, "human")), len(of_type(state, "ai"))) == (1, 1 + continuations)
    for request in model.agent_requests(text)[1:]:
        assert request["messages"][-1]["role"] == "user" and "two pages are missing" in text_of(request["messages"][-1])


async def test_any_client_sets_a_goal_in_its_input_and_each_message_renews_the_limit(client, model, thread_id):
    with side_reply(model, verdict(), "plain"):
        await client.runs.wait(thread_id, AGENT, input=say("Go") | {"goal": {"objective": "Write", "max_continuations": 1}})
        state = await run(client, thread_id, "Go on")

    assert [message["type"] for message in state["messages"]] == ["human", "ai", "ai"] * 2


async def test_a_question_to_the_user_ends_the_turn(client, gateway, model, thread_id):
    await set_goal(gateway, thread_id)

    with side_reply(model, verdict(), "plain"):
        state = await run(client, thread_id, script(call("ask_clarification", question="Which year?")))

    assert state["messages"][-1]["type"] == "tool" and "last_evaluation" not in state["goal"]


async def test_a_cancel_stops_the_continuations_and_the_goal_cannot_change_meanwhile(client, gateway, model, thread_id):
    await set_goal(gateway, thread_id)
    text = script({"text": "Page one"}, {"wait_ms": 60_000})

    async def has_continued():
        return len(model.agent_requests(text)) == 2

    with side_reply(model, verdict(), "plain"):
        started = await client.runs.create(thread_id, AGENT, input=say(text))
        await eventually(has_continued)
    assert (await gateway.delete(f"/api/threads/{thread_id}/goal")).status_code == 409
    await client.runs.cancel(thread_id, started["run_id"], wait=True)

    assert (await client.threads.get_state(thread_id))["values"]["goal"]["continuation_count"] == 1
    assert (await gateway.delete(f"/api/threads/{thread_id}/goal")).json() == {"goal": None}


@pytest.mark.parametrize("body", [{"objective": " "}, {"objective": "x" * 4001}, {"objective": "x", "max_continuations": 9}], ids=["blank", "long", "many"])
async def test_a_bad_goal_is_refused(gateway, thread_id, body):
    assert (await gateway.put(f"/api/threads/{thread_id}/goal", json=body)).status_code == 422
