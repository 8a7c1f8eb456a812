"""The server as a newcomer starts it: no file, perhaps a key, perhaps a mistake."""

import os
import subprocess
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client

import harness
from harness import AGENT, bash, say, script

BINARY = str(Path(os.environ["ANTLER_BIN"]).resolve())


def bare_server(folder, **env):
    port = harness.free_port()
    return harness.Process([BINARY, "serve", "--port", str(port)], port, "/ok", folder, env)


def refusal(folder, *flags):
    ended = subprocess.run([BINARY, "serve", *flags], cwd=folder, env=harness.INHERITED, capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1
    return ended.stderr


def test_with_nothing_configured_the_demo_runs_a_real_command_and_the_thread_outlives_a_restart(tmp_path):
    server = bare_server(tmp_path)
    with server, get_sync_client(url=f"{server.url}/api/langgraph", api_key=None) as client:
        thread_id = client.threads.create()["thread_id"]
        options = {"configurable": {"thinking_enabled": True, "is_plan_mode": True, "subagent_enabled": True}}
        run = client.runs.create(thread_id, AGENT, input=say("!echo $((6 * 7)) | tee answer.txt"), config=options)
        values = client.runs.join(thread_id, run["run_id"])

    _, _, result, reply = values["messages"]
    assert result["content"] == "42\n"
    assert "language model" in reply["content"] and "OPENAI_API_KEY" in reply["content"]
    assert (tmp_path / ".deer-flow/threads" / thread_id / "user-data/workspace/answer.txt").read_text() == "42\n"
    with server, get_sync_client(url=server.url, api_key=None) as client:
        assert client.threads.get(thread_id)["values"] == values


def test_a_key_in_dotenv_gives_the_whole_agent(tmp_path, model):
    (tmp_path / ".env").write_text(f"OPENAI_API_KEY=from-dotenv\nOPENAI_BASE_URL={model.url}/v1\nOPENAI_MODEL=chosen\n")
    text = script(bash("echo hi"), {"text": "finished"})

    with bare_server(tmp_path) as server, get_sync_client(url=server.url, api_key=None) as client:
        values = client.runs.wait(None, AGENT, input=say(text))

    assert [message["content"] for message in values["messages"][2:]] == ["hi\n", "finished"]
    first = model.entries(text)[0]
    assert (first["authorization"], first["body"]["model"]) == ("Bearer from-dotenv", "chosen")


@pytest.mark.parametrize(
    ("file", "content", "named"),
    [
        ("config.yaml", "title:\n  enabled: true\n  max_chars: many\n", ["config.yaml:3", "title.max_chars"]),
        ("langgraph.json", '{"graphs": {"mine": "./mine.ts:graph"}}', ["langgraph.json", "graphs.mine", "TypeScript"]),
    ],
)
def test_a_mistake_in_a_file_stops_the_start_and_is_named(tmp_path, file, content, named):
    (tmp_path / file).write_text(content)

    said = refusal(tmp_path, "--port", "0")

    assert all(part in said for part in named), said
    assert not (tmp_path / ".deer-flow").exists()


def test_a_port_that_was_asked_for_and_is_taken_is_an_error(tmp_path, server_url):
    port = server_url.rsplit(":", 1)[1]

    assert f"cannot listen on 127.0.0.1:{port}" in refusal(tmp_path, "--port", port)


def test_listening_beyond_loopback_needs_the_flag(tmp_path):
    assert "--allow-unauthenticated" in refusal(tmp_path, "--host", "0.0.0.0", "--port", "0")
