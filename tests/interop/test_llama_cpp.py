"""A real model, SmolLM2-135M-Instruct, served by llama.cpp. It calls `bash` only with the examples in tools.jinja."""

import json
import shutil
from pathlib import Path

import pytest
from interopkit import TOOLS, entry, turn

import harness


@pytest.fixture(scope="module")
def llama_url(tmp_path_factory):
    port, template = harness.free_port(), Path(__file__).with_name("tools.jinja")
    command = [shutil.which("llama-server"), "-m", TOOLS / "model.gguf", "--host", "127.0.0.1", "--port", str(port), "-np", "1", "-c", "8192"]
    with harness.Process([*command, "--jinja", "--chat-template-file", template], port, "/health", tmp_path_factory.mktemp("llama")) as server:
        yield server.url


@pytest.mark.parametrize("api", ["responses", "chat-completions", "messages"])
def test_a_real_model_runs_a_command_and_answers(connect, llama_url, api):
    client = connect(entry(api, llama_url, model="smollm2", temperature=0, max_tokens=80))
    messages = turn(client, client.threads.create()["thread_id"], "Run the command: echo antler")
    for message in messages:
        print(message["type"], json.dumps(message["content"]), json.dumps(message.get("tool_calls", "")))
    _, asking, result, *_, answer = messages
    assert [(call["name"], call["args"]["command"]) for call in asking["tool_calls"]] == [("bash", "echo antler")]
    assert result["content"].strip() == "antler"
    assert answer["type"] == "ai" and answer["content"] and answer["usage_metadata"]["input_tokens"] > 0
