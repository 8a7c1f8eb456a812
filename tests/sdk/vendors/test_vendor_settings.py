"""Efforts, tools, variables and prices, as the vendors have them."""

import json
import sys

import pytest

from vendorkit import GEMINI, KEY, SONNET, entry, eventually, reply, text

MANY_TOOLS = """\
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "many", "version": "1"}},
    "tools/list": {"tools": [{"name": f"tool{number}", "inputSchema": {"type": "object"}} for number in range(150)]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"result": results[request["method"]]} if request["method"] in results else {"error": {"code": -32601, "message": "unknown"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


@pytest.mark.parametrize("name", [GEMINI, "gpt-5.1"])
def test_the_effort_minimal_becomes_the_nearest_that_the_model_has(start, vendor, name):
    app = start(entry(vendor, name, supports_thinking=True, supports_reasoning_effort=True))
    assert app.answer(app.thread(), reasoning_effort="minimal") == "done"
    assert vendor.served[-1].effort in ("none", "low")


def test_more_than_128_tools_do_not_fail_the_run(start, vendor, tmp_path):
    """The agent keeps its own tools."""
    (tmp_path / "many.py").write_text(MANY_TOOLS)
    (tmp_path / "extensions_config.json").write_text(json.dumps({"mcpServers": {"attic": {"command": sys.executable, "args": [str(tmp_path / "many.py")]}}}))
    app = start(entry(vendor, "gpt-5.1", use_responses_api=False))
    eventually(lambda: app.http.get("/api/mcp/status").json()["mcp_servers"]["attic"]["status"] != "connecting")
    assert app.answer(app.thread()) == "done"
    assert {"read_file", "write_file", "present_files", "ask_clarification"} <= set(vendor.served[-1].tools)
    assert "attic" in vendor.served[-1].text


def test_gemini_api_key_gives_the_agent_a_model(start, vendor):
    app = start(env={"GEMINI_API_KEY": KEY, "GOOGLE_BASE_URL": vendor.url, "GOOGLE_GEMINI_BASE_URL": vendor.url})
    assert app.answer(app.thread()) == "done"
    assert vendor.served[-1].wire == "gemini"


def test_azure_takes_its_endpoint_from_the_usual_variable(start, vendor):
    model = {"name": "azure", "use": "langchain_openai:AzureChatOpenAI", "model": "gpt-4.1"}
    app = start(model, env={"AZURE_OPENAI_ENDPOINT": vendor.url, "AZURE_OPENAI_API_KEY": KEY})
    assert app.answer(app.thread()) == "done"


def test_writing_to_claudes_cache_costs_a_quarter_more_than_input(start, vendor):
    app = start(entry(vendor, SONNET, pricing={"currency": "USD", "input_per_million": 2, "output_per_million": 10}))
    vendor.plan(reply(text("cached"), cache_write=40_000))
    assert app.answer(thread := app.thread()) == "cached"
    assert app.cost(thread) == pytest.approx((100 * 2 + 40_000 * 2.5 + 20 * 10) / 1e6)
