"""Healthy long work runs to its end on the defaults, and says nothing twice."""

import json
from itertools import pairwise

import harness
from agent.support import WORKSPACE, play, task, write
from faults.faultkit import Api
from harness import AGENT, say, script


def distinct_steps(count):
    return [write(f"{WORKSPACE}/{number}.txt", "x") for number in range(count)]


async def test_a_hundred_steps_need_no_config_and_each_makes_one_state(client, thread_id):
    parts = client.runs.stream(thread_id, AGENT, input=say(script(*distinct_steps(100))), stream_mode=["values", "checkpoints"])
    events = [(part.event, part.data) async for part in parts]
    states = [data for name, data in events if name == "values"]

    assert states[-1]["messages"][-1]["content"] == "done"
    assert all(earlier != later for earlier, later in pairwise(json.dumps(state) for state in states))
    # The input, a reply and a result for each call, the answer, and perhaps a late title.
    assert len(states) in (202, 203) and len(events) <= 2 * len(states) + 2


async def test_a_subagent_with_many_distinct_calls_is_not_taken_for_a_loop(client, thread_id):
    job = script(*distinct_steps(120), {"text": "through"})
    assert await play(client, thread_id, task(job), subagent_enabled=True) == ["Task Succeeded. Result: through"]


def test_a_client_cannot_ask_for_more_steps_than_the_server_allows(tmp_path, model_url, model):
    config = tmp_path / "config.yaml"
    config.write_text(harness.CONFIG.read_text() + "max_recursion_limit: 4\n")
    with harness.antler(tmp_path, model_url, config) as server, Api(server.url, model) as api:
        thread = api.new_thread()
        turn = api.play(thread, *distinct_steps(3), config={"recursion_limit": 1_000_000})
        assert (turn.events[-1].data["error"], len(api.contents(thread, "tool"))) == ("GraphRecursionError", 2)

        assert api.ok("POST", f"/threads/{thread}/runs/wait", {"assistant_id": AGENT})["messages"][-1]["content"] == "done"
