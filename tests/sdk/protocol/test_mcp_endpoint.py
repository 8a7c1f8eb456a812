"""Assistants as MCP tools, beyond the handshake."""

import asyncio
import json

import httpx
import pytest
from mcp import Client

from harness import AGENT, say, script
from protokit import failing_turn, new_id, prompt_of, tool_turn, transcript, turn
from test_system import rpc, rpc_body


async def tools(http):
    return {tool["name"]: tool for tool in (await rpc(http, "/mcp", "tools/list"))["result"]["tools"]}


async def test_an_unknown_version_is_answered_with_ours(http):
    hello = await rpc(http, "/mcp", "initialize", protocolVersion="1999-01-01")

    assert hello["result"]["protocolVersion"] == "2025-11-25"


async def test_each_assistant_is_a_tool_with_a_name_that_models_accept(client, http, model):
    mark = new_id()[:8]
    await client.assistants.create(AGENT, name=f"My helper {mark}!", description="Helps")
    twin = await client.assistants.create(AGENT, name=f"My helper {mark}!", context={"model_name": "seer"})
    name, run_input = f"My_helper_{mark}_", turn("hello", "hi")
    twins_name = f"{name}_{twin['assistant_id'][-12:]}"

    listed = await tools(http)
    result = (await rpc(http, "/mcp", "tools/call", name=twins_name, arguments=run_input))["result"]

    assert listed[name]["description"] == "Helps" and listed[twins_name]["description"]
    assert transcript(json.loads(result["content"][0]["text"])) == ["human: hello", "ai: hi"] and not result["isError"]
    assert model.agent_requests(prompt_of(run_input))[0]["model"] == "scripted-seer"


async def test_a_failed_run_is_the_tools_error(http):
    result = (await rpc(http, "/mcp", "tools/call", name=AGENT, arguments=failing_turn()))["result"]

    assert result["isError"] and "400" in result["content"][0]["text"]


async def test_a_tool_that_needs_approval_is_the_tools_error(client, http):
    careful = await client.assistants.create(AGENT, name=new_id(), context={"approval_tools": ["bash"]})

    result = (await rpc(http, "/mcp", "tools/call", name=careful["name"], arguments=tool_turn()))["result"]

    assert result["isError"] and "echo hi" in result["content"][0]["text"]


async def test_bad_arguments_are_named(http):
    for arguments in [{}, {"messages": [{"role": "wizard", "content": "hi"}]}]:
        error = (await rpc(http, "/mcp", "tools/call", name=AGENT, arguments=arguments))["error"]

        assert error["code"] == -32602 and "messages" in error["message"]


async def test_malformed_calls(http):
    for content, code, call_id in [(b"{not json", -32700, None), (b"[]", -32600, None), (b'{"jsonrpc": "2.0", "id": "a"}', -32600, "a")]:
        reply = (await http.post("/mcp", content=content)).json()

        assert (reply["error"]["code"], reply["id"]) == (code, call_id)


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28"), ("2026-07-28", "2026-07-28")])
async def test_the_official_client_lists_and_calls_tools(server_url, mode, version):
    async with Client(f"{server_url}/mcp", mode=mode) as client:
        listed = await client.list_tools()
        result = await client.call_tool(AGENT, turn("hello", "hi"))

        assert client.protocol_version == version
    assert AGENT in [tool.name for tool in listed.tools]
    assert transcript(json.loads(result.content[0].text)) == ["human: hello", "ai: hi"] and not result.is_error


async def test_a_call_needs_no_headers(http):
    reply = (await http.post("/mcp", content=b'{"id": 1, "method": "tools/list"}')).json()

    assert AGENT in [tool["name"] for tool in reply["result"]["tools"]]


async def test_disconnecting_cancels_the_run(client, http):
    assistant = await client.assistants.create(AGENT, name=new_id())
    call = rpc_body("tools/call", {"name": assistant["name"], "arguments": say(script({"text": "late", "wait_ms": 600_000}))})

    async def busy_threads_reach(count):
        async with asyncio.timeout(20):
            while await client.threads.count(metadata={"assistant_id": assistant["assistant_id"]}, status="busy") != count:
                await asyncio.sleep(0.05)

    async with httpx.AsyncClient(base_url=http.base_url, timeout=60, trust_env=False) as caller:
        request = asyncio.create_task(caller.post("/mcp", json=call))
        await busy_threads_reach(1)
        request.cancel()
    await busy_threads_reach(0)
