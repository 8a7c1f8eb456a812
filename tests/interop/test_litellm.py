"""LiteLLM's proxy, which translates each API to chat completions for the scripted model."""

import json
import secrets

import pytest
from interopkit import APIS, TOOLS, entry, turn

import harness
from harness import bash, script

KEY = f"sk-{secrets.token_hex(32)}"


@pytest.fixture(scope="module")
def proxy_url(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("litellm"), harness.free_port()
    with harness.scripted_model(folder) as model:
        route = {"model": "custom_openai/scripted", "api_base": f"{model.url}/v1", "api_key": "none"}
        config = {"model_list": [{"model_name": "relay", "litellm_params": route}]}
        config |= {"litellm_settings": {"drop_params": True, "telemetry": False}, "router_settings": {"disable_cooldowns": True}}
        (folder / "proxy.yaml").write_text(json.dumps(config))
        offline = {f"LITELLM_LOCAL_{name}": "True" for name in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "BLOG_POSTS")}
        command = [TOOLS / "venv/bin/litellm", "--config", "proxy.yaml", "--host", "127.0.0.1", "--port", str(port), "--telemetry", "False"]
        proxy = harness.Process(command, port, "/health/liveliness", folder, offline | {"LITELLM_MASTER_KEY": KEY}).start(timeout=200)
        yield proxy.url
        proxy.stop()


def assert_tool_turn(client, thread_id, word, **context):
    steps = [bash(f"echo {word}") | {"reasoning": "A command is needed.", "text": "Running it."}, {"text": "It is done."}]
    _, asking, result, answer = turn(client, thread_id, script(*steps), **context)
    assert (asking["content"], [call["name"] for call in asking["tool_calls"]]) == ("Running it.", ["bash"])
    assert (result["content"].strip(), answer["content"]) == (word, "It is done.")
    assert answer["usage_metadata"]["input_tokens"] > 0


@pytest.mark.parametrize("api", APIS)
def test_a_tool_turn(connect, proxy_url, api):
    client = connect(entry(api, proxy_url, model="relay", api_key=KEY))
    assert_tool_turn(client, client.threads.create()["thread_id"], "heron")


def test_one_thread_moves_through_every_api(connect, proxy_url):
    client = connect(*(entry(api, proxy_url, model="relay", api_key=KEY) for api in APIS))
    thread_id = client.threads.create()["thread_id"]
    for api in [*APIS, *APIS]:
        assert_tool_turn(client, thread_id, api, model_name=api)
