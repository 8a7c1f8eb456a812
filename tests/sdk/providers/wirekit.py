"""Strict mocks of the vendors. Each refuses what its vendor documents as invalid, and plays the same turn.

To a user's message it reasons and makes two calls; to their results it answers. Every reply uses 100 tokens of input, of
which 60 are cached where the vendor says so, and 7 of output.
"""

import json
import re
import uuid

from providerkit import Reply, sse

KEY = "sk-mock-key"
REASONING, ANSWER = "Let me think 🤔", "All done 完成"
ARGUMENTS = [{"description": "test", "command": f"echo {word}"} for word in ("one", "two")]


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def chunk(finish=None, **delta):
    return {"model": "served", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def check_chat(messages, extra_keys=frozenset()):
    assert [message["role"] for message in messages].count("system") == 1 and messages[0]["role"] == "system"
    waiting, seen = [], set()
    for message in messages:
        assert set(message) <= {"role", "content", "tool_calls", "tool_call_id"} | extra_keys
        if message["role"] == "tool":
            assert waiting.pop(0) == message["tool_call_id"]
            continue
        assert not waiting and (message["content"] or message["tool_calls"])
        for call in message.get("tool_calls", []):
            assert call["id"] and call["id"] not in seen and call["function"]["name"] and isinstance(json.loads(call["function"]["arguments"]), dict)
            seen.add(call["id"])
            waiting.append(call["id"])
    assert not waiting


def chat_reply(body, reasoning_field, usage=None, make_id=lambda: f"call_{uuid.uuid4().hex}"):
    assert body["stream"] and body["stream_options"] == {"include_usage": True}
    if body["messages"][-1]["role"] == "tool":
        events = [*(chunk(content=half) for half in halves(ANSWER)), chunk("stop")]
    else:
        events = [chunk(**{reasoning_field: half}) for half in halves(REASONING) if reasoning_field]
        for index, arguments in enumerate(ARGUMENTS):
            events.append(chunk(tool_calls=[{"index": index, "id": make_id(), "type": "function", "function": {"name": "bash", "arguments": ""}}]))
            events += [chunk(tool_calls=[{"index": index, "function": {"arguments": half}}]) for half in halves(json.dumps(arguments))]
        events.append(chunk("tool_calls"))
    usage = {"prompt_tokens": 100, "completion_tokens": 7} | (usage or {"prompt_tokens_details": {"cached_tokens": 60}})
    return Reply(sse(*events, {"choices": [], "usage": usage}, "[DONE]"))


def openai(request):
    assert (request.path, request.headers["authorization"]) == ("/openai/v1/chat/completions", f"Bearer {KEY}")
    check_chat(request.body["messages"])
    return chat_reply(request.body, None)


def azure(request):
    assert request.path == "/azure/openai/deployments/mine/chat/completions?api-version=2024-10-21"
    assert request.headers["api-key"] == KEY and "authorization" not in request.headers
    assert set(request.body) == {"model", "messages", "tools", "stream", "stream_options", "max_completion_tokens"}
    check_chat(request.body["messages"])
    assert all(len(message.get("tool_call_id", "")) <= 40 for message in request.body["messages"])
    return Reply(sse({"id": "", "model": "", "choices": [], "prompt_filter_results": []}) + chat_reply(request.body, None).pieces)


def deepseek(request):
    check_chat(request.body["messages"], {"reasoning_content"})
    assert all(message["reasoning_content"] for message in request.body["messages"] if message["role"] == "assistant")
    return chat_reply(request.body, "reasoning_content", {"prompt_cache_hit_tokens": 60})


def vllm(request):
    messages = request.body["messages"]
    check_chat(messages, {"reasoning"})
    assert messages[-1]["role"] != "tool" or messages[-3]["reasoning"] == REASONING
    return chat_reply(request.body, "reasoning", make_id=lambda: f"functions.bash:{uuid.uuid4().hex}")


def check_anthropic(body):
    assert set(body) <= {"model", "messages", "max_tokens", "system", "stream", "tools", "thinking", "temperature", "output_config"}
    assert all(set(tool) == {"name", "description", "input_schema"} for tool in body["tools"])
    turns = body["messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert json.dumps(body).count('"cache_control"') <= 4
    waiting = []
    for turn in turns:
        assert [block.get("tool_use_id") for block in turn["content"][: len(waiting)]] == waiting
        assert sum(block["type"] == "tool_result" for block in turn["content"]) == len(waiting)
        waiting = [block["id"] for block in turn["content"] if block["type"] == "tool_use"]
        assert turn["content"] and all(re.fullmatch(r"[a-zA-Z0-9_-]+", call_id) for call_id in waiting)
        for block in turn["content"]:
            assert block["type"] != "text" or block["text"].strip()
            assert block["type"] != "thinking" or block == {"type": "thinking", "thinking": REASONING, "signature": "claude-signature"}
    thinking = body.get("thinking", {}).get("type") == "enabled"
    if thinking:
        assert 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"] and "temperature" not in body
        if turns[-1]["content"][0]["type"] == "tool_result":
            assert [block["type"] for block in turns[-2]["content"][:2]] == ["thinking", "redacted_thinking"]
    return thinking


def anthropic(request):
    assert (request.path, request.headers["x-api-key"], request.headers["anthropic-version"]) == ("/anthropic/v1/messages", KEY, "2023-06-01")
    blocks, thinking = [], check_anthropic(request.body)
    answering = request.body["messages"][-1]["content"][-1]["type"] == "tool_result"
    if answering:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": half} for half in halves(ANSWER)]))
    else:
        if thinking:
            thoughts = [{"type": "thinking_delta", "thinking": half} for half in halves(REASONING)]
            blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, [*thoughts, {"type": "signature_delta", "signature": "claude-signature"}]))
            blocks.append(({"type": "redacted_thinking", "data": "opaque"}, []))
        for arguments in ARGUMENTS:
            pieces = [{"type": "input_json_delta", "partial_json": piece} for piece in ("", *halves(json.dumps(arguments)))]
            blocks.append(({"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex}", "name": "bash", "input": {}}, pieces))
    usage = {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 1}
    events = [{"type": "message_start", "message": {"model": "served", "content": [], "usage": usage}}, {"type": "ping"}]
    for index, (start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": {"stop_reason": "end_turn" if answering else "tool_use"}, "usage": {"output_tokens": 7}}, {"type": "message_stop"}]
    return Reply([f"event: {event['type']}\n".encode() + sse(event)[0] for event in events])


def gemini(request):
    assert (request.path, request.headers["x-goog-api-key"]) == ("/gemini/v1beta/models/gemini-mock:streamGenerateContent?alt=sse", KEY)
    body, waiting = request.body, []
    assert set(body) <= {"contents", "systemInstruction", "tools", "generationConfig", "safetySettings"}
    assert all(set(tool) == {"name", "description", "parametersJsonSchema"} for tool in body["tools"][0]["functionDeclarations"])
    assert body["contents"][0]["role"] == body["contents"][-1]["role"] == "user"
    for turn in body["contents"]:
        assert turn["parts"] and [part["functionResponse"]["name"] for part in turn["parts"] if "functionResponse" in part] == waiting
        calls = [part for part in turn["parts"] if "functionCall" in part]
        assert not calls or calls[0]["thoughtSignature"] in ("gemini-signature", "skip_thought_signature_validator")
        waiting = [part["functionCall"]["name"] for part in calls]
    if "functionResponse" in body["contents"][-1]["parts"][-1]:
        assert [part.get("thoughtSignature") for part in body["contents"][-2]["parts"]] == ["gemini-signature", None]
        batches = [[{"text": half}] for half in halves(ANSWER)] + [[{"text": "", "thoughtSignature": "text-signature"}]]
    else:
        first, second = ({"functionCall": {"name": "bash", "args": arguments}} for arguments in ARGUMENTS)
        batches = [[{"text": REASONING, "thought": True}], [first | {"thoughtSignature": "gemini-signature"}, second]]
    usage = {"promptTokenCount": 100, "cachedContentTokenCount": 60, "candidatesTokenCount": 4, "thoughtsTokenCount": 3}
    events = [{"candidates": [{"content": {"role": "model", "parts": parts}}], "usageMetadata": usage, "modelVersion": "served"} for parts in batches]
    events[-1]["candidates"][0]["finishReason"] = "STOP"
    return Reply([piece.replace(b"\n", b"\r\n") for piece in sse(*events)])


def ollama(request):
    body = request.body
    assert request.path == "/ollama/api/chat" and set(body) <= {"model", "messages", "tools", "stream", "think", "options", "keep_alive"}
    for message in body["messages"]:
        assert isinstance(message["content"], str) and all(isinstance(call["function"]["arguments"], dict) for call in message.get("tool_calls", []))
    if body["messages"][-1]["role"] == "tool":
        assert body["messages"][-1]["tool_name"] == "bash"
        messages = [{"content": half} for half in halves(ANSWER)]
    else:
        messages = [{"content": "", "thinking": REASONING}, {"content": "", "tool_calls": [{"function": {"name": "bash", "arguments": one}} for one in ARGUMENTS]}]
    events = [{"message": message, "done": False} for message in messages]
    events.append({"message": {"content": ""}, "done": True, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 7})
    return Reply([json.dumps(event).encode() + b"\n" for event in events])


VENDORS = {vendor.__name__: vendor for vendor in (openai, azure, deepseek, vllm, anthropic, gemini, ollama)}
