"""A project's graphs behind the rest of the API: usage, errors, webhooks, the thread's streams, MCP and A2A."""

import asyncio
import json

from aiohttp import web
from langgraph_sdk import get_client

import harness
from graphkit import assistant_of, eventually, serve, stream, with_graphs
from harness import call, say, script


async def rpc(http, path, method, **params):
    reply = await http.post(path, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers={"accept": "application/json, text/event-stream"})
    return reply.json()["result"]


async def channel_events(http, thread_id, channels, until):
    """The methods and data of a thread's events, up to the run's `lifecycle` event `until`."""
    events = []
    async with http.stream("POST", f"/threads/{thread_id}/stream/events", json={"channels": ["lifecycle", *channels]}) as response:
        async for line in response.aiter_lines():
            if line.startswith("data: "):
                event = json.loads(line.removeprefix("data: "))
                events.append((event["method"], event["params"]["data"]))
                if event["method"] == "lifecycle" and not event["params"]["namespace"] and event["params"]["data"]["event"] == until:
                    return events


async def send_command(http, thread_id, method, **params):
    return (await http.post(f"/threads/{thread_id}/commands", json={"id": 1, "method": method, "params": params})).json()


async def test_usage_is_the_sum_of_the_replies_own_counts(client, thread_id):
    values = await client.runs.wait(thread_id, "chat", input=say(script(call("add", a=1, b=2), {"text": "it is 3"})))

    [run] = await client.runs.list(thread_id)
    counts = [message["usage_metadata"] for message in values["messages"] if message["type"] == "ai"]
    assert [run["usage"][name] for name in ("input_tokens", "output_tokens")] == [sum(count[name] for count in counts) for name in ("input_tokens", "output_tokens")]
    assert [(entry["caller"], entry["model"], entry["calls"]) for entry in run["usage"]["breakdown"]] == [("chat", "scripted-plain", 2)]


async def test_traceback_reaches_the_log_and_the_run_and_a_print_the_log(project_server, client, thread_id, gate):
    await stream(client, thread_id, "flaky", gate.input, "values")
    printing = await client.runs.create(thread_id, "mirror", input={})

    async def printed():
        return any("A node may print." in line and printing["run_id"] in line for line in project_server.log.read_text().splitlines())

    failed = (await client.runs.list(thread_id, status="error"))[0]
    assert 'control.py", line' in failed["error"]["traceback"] and "in shaky" in failed["error"]["traceback"]
    assert any("in shaky" in line and failed["run_id"] in line for line in project_server.log.read_text().splitlines())
    await eventually(printed, True)


async def test_webhook_gets_the_values(tmp_path, model_url):
    received = asyncio.Queue()

    async def receive(request):
        received.put_nowait(await request.json())
        return web.Response()

    port, runner = harness.free_port(), web.ServerRunner(web.Server(receive))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    with serve(with_graphs(tmp_path, "states:tally", webhooks={"url": {"disable_loopback": False}}), model_url) as server:
        await get_client(url=server.url, api_key=None).runs.create(None, "tally", input={"text": "a"}, webhook=f"http://127.0.0.1:{port}/done")
        body = await received.get()
    await runner.cleanup()

    assert (body["status"], body["values"]["top"]) == ("success", "a")


async def test_thread_stream_has_runs_and_state_updates(client, thread_id):
    await stream(client, thread_id, "tally", {"text": "a"}, "updates", stream_resumable=True)
    await client.threads.update_state(thread_id, {"top": "edited"}, as_node="rank")

    parts = []
    async for part in await client.threads.join_stream(thread_id, last_event_id="-", stream_mode=["run_modes", "state_update"]):
        parts.append(part)
        if part.event == "state_update":
            break

    assert [list(part.data) for part in parts if part.event == "updates"] == [["count"], ["rank"]]
    assert parts[-1].data["state"]["values"]["top"] == "edited"


async def test_command_streams_messages_and_tools_on_their_channels(http, thread_id):
    await send_command(http, thread_id, "run.start", assistant_id="chat", input=say(script(call("add", a=1, b=2), {"text": "it is 3"})))

    events = await channel_events(http, thread_id, ["messages", "tools", "values"], "completed")

    messages = [data for method, data in events if method == "messages"]
    finished = [data["content"] for data in messages if data["event"] == "content-block-finish"]
    assert [block.get("text") or block["args"] for block in finished] == [{"a": 1, "b": 2}, "3", "it is 3"]
    assert [data["event"] for data in messages if data["event"].startswith("message")] == ["message-start", "message-finish"] * 3
    assert [data["event"] for method, data in events if method == "tools"] == ["tool-started", "tool-finished"]
    assert [len(data["messages"]) for method, data in events if method == "values"] == [1, 2, 3, 4]


async def test_command_answers_two_interrupts(client, http, thread_id):
    await send_command(http, thread_id, "run.start", assistant_id="ask_both", input={"log": []})
    asked = [data for method, data in await channel_events(http, thread_id, ["input"], "interrupted") if method == "input.requested"]

    responses = [{"interrupt_id": data["interrupt_id"], "response": data["value"].upper()} for data in asked]
    run_id = (await send_command(http, thread_id, "input.respond", responses=responses))["result"]["run_id"]

    assert await client.runs.join(thread_id, run_id) == {"log": ["cake: CAKE?", "tea: TEA?"]}


async def test_graph_is_an_mcp_tool_with_its_own_input_schema(http):
    [tool] = [tool for tool in (await rpc(http, "/mcp", "tools/list"))["tools"] if tool["name"] == "narrow"]

    result = await rpc(http, "/mcp", "tools/call", name="narrow", arguments={"question": "why"})

    assert list(tool["inputSchema"]["properties"]) == ["question"]
    assert json.loads(result["content"][0]["text"]) == {"answer": "WHY!"}


async def test_graph_with_messages_is_an_a2a_agent(client, http):
    message = {"kind": "message", "role": "user", "messageId": "m1", "parts": [{"kind": "text", "text": "abc"}]}

    task = await rpc(http, f"/a2a/{await assistant_of(client, 'echo')}", "message/send", message=message)

    assert (task["status"]["state"], task["artifacts"][0]["parts"][0]["text"]) == ("completed", "cba")
