"""Every wire format carries a whole turn, and takes over a history that another one wrote."""

import json

import pytest

import harness
from providerkit import Chat, Reply, refusal, sse
from wirekit import ANSWER, ARGUMENTS, KEY, REASONING, VENDORS

PIXEL = "iVBORw0KGgo="


def assert_whole_turn(turn):
    assert turn.error is None
    calling, *results, answer = turn.messages[-4:]
    assert [call["args"] for call in calling["tool_calls"]] == ARGUMENTS
    assert [result["content"].strip() for result in results] == ["one", "two"]
    assert answer["content"] == turn.streamed == ANSWER
    return calling, answer


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_turn_with_reasoning_calls_and_usage(chat, provider, vendor):
    calling, answer = assert_whole_turn(chat.say(vendor))
    assert calling["additional_kwargs"] == ({} if vendor in ("openai", "azure") else {"reasoning_content": REASONING})
    assert [reply["response_metadata"]["finish_reason"] for reply in (calling, answer)] == ["tool_calls", "stop"]
    usage = answer["usage_metadata"]
    assert (usage["input_tokens"], usage["output_tokens"], usage["total_tokens"]) == (100, 7, 107)
    assert usage["input_token_details"].get("cache_read") == (None if vendor == "ollama" else 60)
    first, second = provider.requests
    assert first.peer == second.peer, "the connection is kept"


def test_a_thread_changes_vendor_every_turn_and_survives_a_restart(chat, server, provider):
    for vendor in VENDORS:
        assert_whole_turn(chat.say(vendor))
    server.stop()
    server.start()
    for vendor in VENDORS:
        assert_whole_turn(chat.say(vendor))
        sent = json.dumps(provider.requests[-2].body)
        assert ("claude-signature" in sent, "gemini-signature" in sent, "text-signature" in sent) == (vendor == "anthropic", vendor == "gemini", vendor == "gemini")


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_broken_history_is_accepted(chat, vendor):
    def calling(*calls):
        return {"role": "assistant", "content": "", "tool_calls": [{"id": call_id, "function": {"name": name, "arguments": args}} for call_id, name, args in calls]}

    history = [
        calling(("a", "bash", "{}"), ("", "", "{}"), ("b", "bash", '{"cut')),
        {"role": "user", "content": "well?"},
        {"role": "tool", "tool_call_id": "a", "content": ""},
        {"role": "tool", "tool_call_id": "nobody", "content": "orphan"},
        {"role": "system", "content": "a second system message"},
        {"role": "assistant", "content": ""},
        calling(("a", "bash", "{}")),
        {"role": "assistant", "content": "Sorry."},
    ]
    assert_whole_turn(chat.say(vendor, history=history))


@pytest.mark.parametrize(
    ("vendor", "expected"),
    [
        ("openai", {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}),
        ("anthropic", {"type": "base64", "media_type": "image/png", "data": PIXEL}),
        ("gemini", {"inlineData": {"mimeType": "image/png", "data": PIXEL}}),
        ("ollama", [PIXEL]),
        ("deepseek", "What is it?\n[An image is attached here, but this model cannot view it.]"),
    ],
)
def test_an_image_reaches_a_model_with_vision(chat, provider, vendor, expected):
    assert_whole_turn(chat.say(vendor, [{"type": "text", "text": "What is it?"}, {"type": "image", "mimeType": "image/png", "data": PIXEL}]))
    assert json.dumps(expected) in json.dumps(provider.requests[0].body)


@pytest.mark.parametrize(
    ("vendor", "thinking", "expected"),
    [
        ("anthropic", True, {"thinking": {"type": "enabled", "budget_tokens": 8192}, "temperature": None, "output_config": {"effort": "high"}}),
        ("anthropic", False, {"thinking": {"type": "disabled"}, "temperature": 0.5, "max_tokens": 16384}),
        ("gemini", True, {"generationConfig": {"maxOutputTokens": 500, "thinkingConfig": {"includeThoughts": True, "thinkingLevel": "HIGH"}}}),
        ("ollama", True, {"think": True, "options": {"num_ctx": 32768, "num_predict": 500}}),
        ("ollama", False, {"think": False}),
    ],
)
def test_settings_are_translated(chat, provider, vendor, thinking, expected):
    assert_whole_turn(chat.say(vendor, thinking_enabled=thinking, reasoning_effort="high"))
    assert {key: provider.requests[0].body.get(key) for key in expected} == expected


def test_anthropic_caches_a_prefix_that_stays_the_same(chat, provider):
    chat.say("anthropic")
    first, second = (request.body for request in provider.requests)
    assert (first["tools"], first["system"], first["messages"][0]["content"][0]["text"]) == (second["tools"], second["system"], "Go")
    for block in (second["system"][0], second["messages"][-1]["content"][-1]):
        assert block["cache_control"] == {"type": "ephemeral"}


def test_a_void_signature_does_not_end_the_thread(chat, provider):
    chat.say("anthropic")
    provider.queued.append(refusal(400, "messages.1.content.0: Invalid `signature` in `thinking` block"))
    assert_whole_turn(chat.say("anthropic"))
    assert ["claude-signature" in json.dumps(request.body) for request in provider.requests[2:4]] == [True, False]


@pytest.mark.parametrize(
    ("vendor", "events"),
    [
        ("anthropic", [{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Half"}}]),
        ("anthropic", [{"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Half"}}, {"type": "error", "error": {"type": "overloaded_error"}}]),
        ("gemini", [{"candidates": [{"content": {"parts": [{"text": "Half"}]}}]}]),
        ("ollama", [{"message": {"content": "Half"}, "done": False}, {"error": "the runner stopped"}]),
    ],
)
def test_an_unfinished_reply_is_requested_again_and_not_stored(chat, provider, vendor, events):
    provider.queued.append(Reply([json.dumps(event).encode() + b"\n" for event in events] if vendor == "ollama" else sse(*events)))
    turn = chat.say(vendor)
    assert not turn.error and [event["type"] for event in turn.custom] == ["llm_retry"]
    assert "Half" not in json.dumps(turn.messages) and provider.requests[0].body == provider.requests[1].body


def test_a_blocked_prompt_fails_the_run_with_its_reason(chat, provider):
    provider.queued.append(Reply(sse({"promptFeedback": {"blockReason": "SAFETY", "blockReasonMessage": "It is unsafe."}})))
    turn = chat.say("gemini")
    assert "SAFETY (It is unsafe.)" in turn.error["message"] and len(turn.messages) == len(provider.requests) == 1


@pytest.mark.parametrize(("prefix", "vendor", "path"), [("OPENAI", "openai", "/v1"), ("ANTHROPIC", "anthropic", ""), ("GOOGLE", "gemini", ""), ("DEEPSEEK", "deepseek", "")])
def test_variables_alone_give_a_model(tmp_path, provider, prefix, vendor, path):
    config = tmp_path / "config.yaml"
    config.write_text("title: {enabled: false}\nmemory: {enabled: false}\ntools: [{name: bash, group: bash, use: 'src.sandbox.tools:bash_tool'}]\n")
    variables = {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": f"{provider.url}/{vendor}{path}", f"{prefix}_MODEL": f"{vendor}-mock"}
    with harness.antler(tmp_path, provider.url, config, variables) as server:
        assert_whole_turn(Chat(server.url).say(None))
