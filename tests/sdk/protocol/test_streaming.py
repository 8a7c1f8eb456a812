"""Streaming one run: SSE framing, every stream mode, joining and resuming."""

import json

import pytest

from harness import AGENT, call, say, script
from protokit import (
    TOOL_TURN,
    collect,
    collect_until,
    data_of,
    failing_turn,
    following,
    frames,
    held_turn,
    hold,
    line,
    model_chunks,
    model_is_asked,
    newest_run,
    node_messages,
    parse_time,
    run_becomes,
    run_status,
    stream,
    thread_status,
    tool_turn,
    transcript,
    turn,
    without_repeats,
)

GROWING = [TOOL_TURN[:size] for size in (1, 2, 3, 4)]
BY_NODE = [("model", "ai: -> bash"), ("tools", "tool: hi"), ("model", "ai: all done")]
BASH_ARGS = {"description": "test", "command": "echo hi"}


async def final_messages(client, thread_id):
    return (await client.threads.get_state(thread_id))["values"]["messages"]


async def test_headers_and_framing(client, http, thread_id):
    response = await http.post(f"/threads/{thread_id}/runs/stream", json={"assistant_id": AGENT, "input": turn("hello", "two\nlines 鹿")})

    run = await newest_run(client, thread_id)
    assert (response.status_code, run["status"]) == (200, "success")
    assert response.headers["content-type"].startswith("text/event-stream")
    assert (response.headers["cache-control"], response.headers["x-accel-buffering"]) == ("no-store, no-transform", "no")
    assert response.headers["content-location"] == f"/threads/{thread_id}/runs/{run['run_id']}"
    assert response.headers["location"] == f"/threads/{thread_id}/runs/{run['run_id']}/stream"
    first, *rest = await collect(frames(response))
    assert (first.event, first.data) == ("metadata", {"run_id": run["run_id"], "attempt": 1})
    assert {frame.event for frame in rest} == {"values"}
    assert transcript(rest[-1].data) == ["human: hello", "ai: two\nlines 鹿"]


async def test_values_mode_sends_the_whole_state_as_it_grows(client, thread_id):
    states = data_of(await stream(client, thread_id, tool_turn(), "values"), "values")

    assert without_repeats([transcript(values) for values in states]) == GROWING
    assert states[-1] == (await client.threads.get_state(thread_id))["values"]
    assert states[0]["messages"][0] == states[-1]["messages"][0]


async def test_updates_mode_sends_what_each_node_added(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), "updates")

    assert {part.event for part in parts} == {"metadata", "updates"}
    assert node_messages(parts) == BY_NODE
    updates = [update for data in data_of(parts, "updates") for update in data.values() if update]
    values = (await client.threads.get_state(thread_id))["values"]
    assert [message for update in updates for message in update.get("messages", [])] == values["messages"][1:]
    assert [update["title"] for update in updates if "title" in update] == [values["title"]]


async def test_messages_tuple_mode_sends_text_deltas(client, thread_id):
    parts = await stream(client, thread_id, turn("hello", "one two three"), "messages-tuple", metadata={"ticket": 7})

    assert {part.event for part in parts} == {"metadata", "messages"}
    chunks, (_, answer) = model_chunks(parts), await final_messages(client, thread_id)
    assert "".join(chunk["content"] for chunk in chunks) == answer["content"] == "one two three"
    assert {(chunk["type"], chunk["id"]) for chunk in chunks} == {("AIMessageChunk", answer["id"])}
    assert [chunk["usage_metadata"]["output_tokens"] for chunk in chunks if chunk.get("usage_metadata")] == [4]
    assert [chunk["response_metadata"]["finish_reason"] for chunk in chunks if "finish_reason" in chunk["response_metadata"]] == ["stop"]
    assert chunks[-1]["chunk_position"] == "last"
    metadata = next(metadata for chunk, metadata in data_of(parts, "messages") if chunk["id"] == answer["id"])
    assert metadata.items() >= {"run_id": parts[0].data["run_id"], "thread_id": thread_id, "graph_id": AGENT, "ticket": 7}.items()
    assert isinstance(metadata["langgraph_step"], int)


async def test_messages_tuple_mode_sends_tool_call_pieces_and_whole_results(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), "messages-tuple")

    _, request, result, _ = await final_messages(client, thread_id)
    pieces = [piece for chunk in model_chunks(parts) if chunk["id"] == request["id"] for piece in chunk["tool_call_chunks"]]
    assert {(piece["type"], piece["index"]) for piece in pieces} == {("tool_call_chunk", 0)}
    assert [(piece["name"], piece["id"]) for piece in pieces if piece["name"] or piece["id"]] == [("bash", result["tool_call_id"])]
    assert json.loads("".join(piece["args"] for piece in pieces)) == BASH_ARGS
    assert [message for message, metadata in data_of(parts, "messages") if metadata["langgraph_node"] == "tools"] == [result]


async def test_tokens_arrive_while_the_model_is_still_writing(client, thread_id):
    dripping = say(script({"tokens": 1000, "gap_ms": 50}))
    parts = client.runs.stream(thread_id, AGENT, input=dripping, stream_mode="messages-tuple")

    seen = await collect_until(parts, lambda part: part.event == "messages" and "w2" in part.data[0]["content"])

    run = {"thread_id": thread_id, "run_id": seen[0].data["run_id"]}
    assert await run_status(client, run) == "running"
    await client.runs.cancel(thread_id, run["run_id"])
    assert "error" not in [part.event for part in await collect(parts)]


@pytest.mark.beyond
async def test_only_messages_of_the_conversation_are_streamed(client, thread_id):
    """LangChain's server also streams the tokens of the title call, which clients show as an extra reply."""
    parts = await stream(client, thread_id, turn("hello", "hi"), "messages-tuple")

    assert {chunk["id"] for chunk, _ in data_of(parts, "messages")} == {(await final_messages(client, thread_id))[-1]["id"]}


async def test_messages_mode_sends_the_message_so_far(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), "messages")

    _, request, result, answer = await final_messages(client, thread_id)
    nodes, versions = {}, {}
    for part in parts[1:]:
        if part.event == "messages/metadata":
            nodes |= {message_id: entry["metadata"]["langgraph_node"] for message_id, entry in part.data.items()}
        else:
            [message] = part.data
            assert message["id"] in nodes, "metadata comes first"
            versions.setdefault(message["id"], []).append(message)
    assert [nodes[message["id"]] for message in (request, result, answer)] == ["model", "tools", "model"]
    assert all(version["type"] == "ai" and "all done".startswith(version["content"]) for version in versions[answer["id"]])
    assert versions[answer["id"]][-1]["content"] == "all done"
    assert versions[request["id"]][-1]["tool_calls"] == request["tool_calls"]
    assert answer["id"] in [message["id"] for [message] in data_of(parts, "messages/partial")]
    assert [result] in data_of(parts, "messages/complete")


async def test_custom_mode_carries_what_tools_report(client, thread_id):
    delegate = call("task", description="errand", prompt=script({"text": "errand done"}), subagent_type="general-purpose")

    parts = await stream(client, thread_id, say(script(delegate)), "custom", context={"subagent_enabled": True})

    assert {part.event for part in parts} == {"metadata", "custom"}
    started, *_, completed = data_of(parts, "custom")
    assert (started["type"], started["description"]) == ("task_started", "errand")
    assert (completed["type"], completed["task_id"], completed["result"]) == ("task_completed", started["task_id"], "errand done")


async def test_events_mode_traces_the_run_the_model_and_the_tool(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), "events")

    run_id, events = parts[0].data["run_id"], data_of(parts, "events")
    assert all(event.keys() >= {"event", "name", "run_id", "parent_ids", "tags", "metadata", "data"} for event in events)
    ends = [(event["event"], event["name"], event["run_id"], event["parent_ids"]) for event in (events[0], events[-1])]
    assert ends == [("on_chain_start", AGENT, run_id, []), ("on_chain_end", AGENT, run_id, [])]
    assert transcript(events[-1]["data"]["output"]) == TOOL_TURN
    inner = [event for event in events if event["metadata"].get("langgraph_node") in ("model", "tools") and not event["event"].startswith("on_chain")]
    model_call = ["on_chat_model_start", "on_chat_model_stream", "on_chat_model_end"]
    assert without_repeats([event["event"] for event in inner]) == [*model_call, "on_tool_start", "on_tool_end", *model_call]
    assert "".join(event["data"]["chunk"]["content"] for event in inner if event["event"] == "on_chat_model_stream") == "all done"
    start, end = [event for event in inner if event["event"].startswith("on_tool")]
    assert (start["name"], start["data"]["input"], start["parent_ids"][0]) == ("bash", BASH_ARGS, run_id)
    assert (end["run_id"], line(end["data"]["output"])) == (start["run_id"], "tool: hi")
    chunks = [(event["name"], event["data"]["chunk"]) for event in events if event["event"] == "on_chain_stream"]
    outputs = [(event["name"], event["data"]["output"]) for event in events[:-1] if event["event"] == "on_chain_end"]
    assert len(outputs) == 3 and chunks == [pair for node, output in outputs for pair in [(node, output), (AGENT, {node: output})]]


async def test_tasks_mode_pairs_each_start_with_a_result(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), "tasks")

    tasks = [task for task in data_of(parts, "tasks") if task["name"] in ("model", "tools")]
    starts, results = tasks[::2], tasks[1::2]
    assert [task["id"] for task in starts] == [task["id"] for task in results]
    assert len({task["id"] for task in starts}) == 3
    assert transcript(starts[0]["input"]) == ["human: go"] and isinstance(starts[0]["triggers"], list)
    assert [(task["name"], *transcript(task["result"])) for task in results] == BY_NODE
    assert all(task["error"] is None and task["interrupts"] == [] for task in results)


async def test_checkpoints_mode_announces_states_that_can_be_fetched(client, thread_id):
    checkpoints = data_of(await stream(client, thread_id, tool_turn(), "checkpoints"), "checkpoints")

    assert without_repeats([lines for each in checkpoints if (lines := transcript(each["values"]))]) == GROWING
    ids = [each["config"]["configurable"]["checkpoint_id"] for each in checkpoints]
    assert [each["parent_config"]["configurable"]["checkpoint_id"] for each in checkpoints[1:]] == ids[:-1]
    assert (ids[-1], checkpoints[-1]["next"]) == ((await client.threads.get_state(thread_id))["checkpoint_id"], [])
    paused = [each["next"] for each in checkpoints].index(["tools"])
    assert [task["name"] for task in checkpoints[paused]["tasks"]] == ["tools"]
    assert transcript((await client.threads.get_state(thread_id, checkpoint_id=ids[paused]))["values"]) == TOOL_TURN[:2]


async def test_debug_mode_wraps_tasks_and_checkpoints(client, thread_id):
    events = data_of(await stream(client, thread_id, tool_turn(), "debug"), "debug")

    assert {event["type"] for event in events} == {"task", "task_result", "checkpoint"}
    assert all(isinstance(event["step"], int) for event in events)
    assert parse_time(events[0]["timestamp"]) <= parse_time(events[-1]["timestamp"])
    steps = [(event["type"], event["payload"]["name"]) for event in events if event["payload"].get("name") in ("model", "tools")]
    assert steps == [(kind, node) for node, _ in BY_NODE for kind in ("task", "task_result")]
    last = [event["payload"] for event in events if event["type"] == "checkpoint"][-1]
    assert (transcript(last["values"]), last["next"]) == (TOOL_TURN, [])
    assert last["checkpoint"] == (await client.threads.get_state(thread_id))["checkpoint"]


async def test_modes_combine_in_causal_order(client, thread_id):
    """The request of DeerFlow's web client."""
    modes = ["values", "messages-tuple", "updates", "custom"]

    parts = await stream(client, thread_id, turn("hello", "a b c"), modes, stream_subgraphs=True, stream_resumable=True, config={"recursion_limit": 1000})

    def stage(part):
        if part.event == "values":
            return f"values {len(part.data['messages'])}"
        return "tokens" if model_chunks([part]) else "update" if node_messages([part]) else None

    assert {part.event for part in parts} == {"metadata", "values", "messages", "updates"}
    stages = [name for name in map(stage, parts) if name]
    assert list(dict.fromkeys(stages)) == ["values 1", "tokens", "update", "values 2"]
    assert "tokens" not in stages[stages.index("update") :]


async def test_stateless_stream(client):
    parts = await stream(client, None, tool_turn(), "updates")

    assert parts[0].event == "metadata" and node_messages(parts) == BY_NODE


async def test_failure_ends_the_stream_with_an_error_event(client, thread_id):
    parts = await stream(client, thread_id, failing_turn(), "values")

    assert without_repeats([part.event for part in parts]) == ["metadata", "values", "error"]
    assert isinstance(parts[-1].data["error"], str) and isinstance(parts[-1].data["message"], str)
    await run_becomes(client, await newest_run(client, thread_id), "error")
    assert await thread_status(client, thread_id) == "error"


async def test_silent_stream_sends_comments_to_stay_alive(client, http, thread_id):
    async with http.stream("POST", f"/threads/{thread_id}/runs/stream", json={"assistant_id": AGENT, "input": held_turn()}) as response:
        lines = await collect_until(response.aiter_lines(), lambda text: text.startswith(":"))

    run = await newest_run(client, thread_id)
    assert "event: metadata" in lines and run["status"] == "running"
    await client.runs.cancel(thread_id, run["run_id"])


async def test_joining_a_queued_run_streams_all_of_it(client, http, model, thread_id):
    blocker = await hold(client, model, thread_id)
    run = await client.runs.create(thread_id, AGENT, input=tool_turn(), stream_mode=["updates"])

    async with http.stream("GET", f"/threads/{thread_id}/runs/{run['run_id']}/stream") as response:
        await client.runs.cancel(thread_id, blocker["run_id"])
        parts = await collect(frames(response))

    assert node_messages(parts) == BY_NODE


async def test_resumable_stream_replays_from_any_event(client, thread_id):
    parts = await stream(client, thread_id, tool_turn(), ["values", "updates"], stream_resumable=True)
    run_id = parts[0].data["run_id"]

    async def replay(after, **options):
        return await collect(client.runs.join_stream(thread_id, run_id, last_event_id=after, **options))

    assert all(part.id for part in parts)
    assert await replay("-1") == parts
    assert await replay(parts[3].id) == following(parts, parts[3].id) != []
    assert await replay(parts[-1].id) == []
    assert [part for part in await replay("-1", stream_mode="values") if part.event != "metadata"] == [part for part in parts if part.event == "values"]


@pytest.mark.beyond
async def test_event_ids_are_unique(client, thread_id):
    """LangChain's server repeats an id within a millisecond, so resuming from it skips events."""
    parts = await stream(client, thread_id, say(script({"tokens": 500})), ["messages-tuple", "values", "updates"], stream_resumable=True)

    assert len({part.id for part in parts}) == len(parts)


async def test_reconnecting_mid_run_loses_and_repeats_nothing(client, http, thread_id):
    body = {"assistant_id": AGENT, "input": say(script({"tokens": 40, "gap_ms": 30})), "stream_mode": "messages-tuple", "stream_resumable": True}
    async with http.stream("POST", f"/threads/{thread_id}/runs/stream", json=body) as first:
        seen = await collect_until(frames(first), lambda frame: frame.event == "messages" and "w5" in frame.data[0]["content"])
    before = [frame for frame in seen if frame.id != seen[-1].id]

    async with http.stream("GET", first.headers["location"], headers={"Last-Event-ID": before[-1].id}) as second:
        after = await collect(frames(second))

    assert "".join(chunk["content"] for chunk in model_chunks(before + after)) == " ".join(f"w{n}" for n in range(40))


@pytest.mark.beyond
async def test_join_stream_takes_several_modes(client, thread_id):
    """The Python SDK repeats the query parameter; LangChain's server reads only the last one."""
    parts = await stream(client, thread_id, turn("hello", "hi"), ["values", "updates", "messages-tuple"], stream_resumable=True)

    replayed = await collect(client.runs.join_stream(thread_id, parts[0].data["run_id"], last_event_id="-1", stream_mode=["values", "updates"]))

    assert {part.event for part in replayed} - {"metadata"} == {"values", "updates"}


@pytest.mark.beyond
async def test_replay_of_a_failed_run_ends_with_its_error(client, thread_id):
    """LangChain's server gives the error event an id, then leaves it out of the replay."""
    parts = await stream(client, thread_id, failing_turn(), "values", stream_resumable=True)

    assert await collect(client.runs.join_stream(thread_id, parts[0].data["run_id"], last_event_id=parts[-2].id)) == [parts[-1]]


async def test_joining_a_finished_run_ends_at_once(client, thread_id):
    parts = await stream(client, thread_id, turn("hello", "hi"), "values")

    assert await collect(client.runs.join_stream(thread_id, parts[0].data["run_id"])) == []


async def test_joined_stream_can_cancel_on_disconnect(client, http, model, thread_id):
    dripping = say(script({"tokens": 1000, "gap_ms": 50}))
    run = await client.runs.create(thread_id, AGENT, input=dripping, stream_mode="messages-tuple")
    await model_is_asked(model, dripping)

    async with http.stream("GET", f"/threads/{thread_id}/runs/{run['run_id']}/stream", params={"cancel_on_disconnect": "true"}) as response:
        await collect_until(frames(response), lambda frame: frame.event == "messages")

    await run_becomes(client, run, "interrupted")
