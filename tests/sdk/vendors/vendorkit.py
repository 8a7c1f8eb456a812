"""A loopback vendor that refuses what OpenAI, Anthropic and Google refuse, and a server to put before it."""

import json
import re
import threading
import time
import uuid
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

import harness
from harness import AGENT, say

KEY = "vendor-test-key"
GPT, SONNET, GEMINI = "gpt-6.2-sol", "claude-sonnet-5-6", "gemini-3.8-flash"
TALLY = "/mnt/user-data/workspace/tally.txt"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


# What the model says. A reply is made of parts.


def think(words="Let me see.", redacted=False):
    return {"kind": "think", "text": words, "redacted": redacted, "id": uuid.uuid4().hex}


def text(words):
    return {"kind": "text", "text": words, "id": uuid.uuid4().hex}


def use(name, **args):
    return {"kind": "use", "name": name, "args": args, "id": uuid.uuid4().hex}


def tally(mark="x"):
    return use("write_file", description="count", path=TALLY, content=mark, append=True)


@dataclass
class Reply:
    parts: tuple
    ending: str = ""  # the wire's own word for an unusual end
    error: dict | None = None  # of a failed response
    cut: bool = False  # the connection drops before the last part is complete
    cache_write: int = 0  # of the input tokens, beside 100 plain ones


def reply(*parts, **how):
    return Reply(parts, **how)


class Refusal(Exception):
    """An HTTP error. `more` goes into the error object, beside the message."""

    def __init__(self, message, status=400, headers=None, **more):
        self.status, self.headers = status, headers or {}
        self.error = {"message": message, "type": "invalid_request_error"} | more


def require(condition, message, *status, **more):
    if not condition:
        raise Refusal(message, *status, **more)


@dataclass
class Call:
    """A request. `thoughts` are the ids of the earlier `think` parts that the model got to read."""

    wire: str
    model: str
    body: dict
    headers: dict
    at: float = field(default_factory=time.monotonic)
    refusal: str = ""
    effort: str | None = None
    thoughts: list = field(default_factory=list)

    @property
    def tools(self):
        declared = [one for tool in self.body.get("tools") or [] for one in tool.get("functionDeclarations", [tool])]
        return [tool.get("function", tool).get("name") for tool in declared]

    @property
    def text(self):
        return json.dumps(self.body)


def pieces(words):
    return [words[at : at + 6] for at in range(0, len(words), 6)]


def blocks_of(message):
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


# OpenAI. Names that are not OpenAI's get no rules of their own, as on a compatible server.

RETIRED = re.compile(r"(gpt-5(-mini|-nano|-pro)?|o3(-pro)?)(-2025-.*)?|deepseek-(chat|reasoner)")
ALWAYS_REASONS = re.compile(r"gpt-6\.\d+-sol|gpt-6.*-astra")


def gpt_version(model):
    found = re.match(r"gpt-(\d+(\.\d+)?)", model)
    return float(found[1]) if found else 0


def check_openai_model(call):
    """Returns whether the model will reason."""
    require(not RETIRED.fullmatch(call.model), f"The model `{call.model}` has been shut down.", 404, code="model_not_found")
    if (version := gpt_version(call.model)) < 5.1:
        return False
    efforts = ["low", "medium", "high"] + ["xhigh"] * (version >= 5.2) + ["max"] * (version >= 5.6) + ["none"] * (not ALWAYS_REASONS.match(call.model))
    require(call.effort in [None, *efforts], f"Unsupported value: the effort '{call.effort}' is not one of {efforts}.", code="unsupported_value")
    reasons = call.effort != "none" and (call.effort is not None or version >= 5.5)
    for name in ("temperature", "top_p"):
        require(not reasons or call.body.get(name) is None, f"Unsupported parameter: '{name}' is not supported with this model.", param=name)
    return reasons


class Chat:
    def check(self, call):
        call.effort = call.body.get("reasoning_effort")
        reasons, version = check_openai_model(call), gpt_version(call.model)
        if call.tools and reasons and (version >= 5.6 or version >= 5.4 and call.effort):
            advice = "To use function tools, use /v1/responses or set reasoning_effort to 'none'."
            raise Refusal(f"Function tools with reasoning_effort are not supported for {call.model} in /v1/chat/completions. {advice}", param="reasoning_effort")
        too_many = f"Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length {len(call.tools)} instead."
        require(len(call.tools) <= 128, too_many, param="tools", code="array_above_max_length")
        call.thoughts = [detail.get("signature") for message in call.body["messages"] for detail in message.get("reasoning_details") or []]

    def answer(self, call, step):
        deltas, calls = [{"role": "assistant", "content": ""}], []
        for part in step.parts:
            if part["kind"] == "text":
                deltas += [{"content": piece} for piece in pieces(part["text"])]
            elif part["kind"] == "use":
                head = {"index": len(calls), "id": f"call_{part['id']}", "type": "function"}
                calls.append(head | {"function": {"name": part["name"], "arguments": json.dumps(part["args"])}})
                deltas.append({"tool_calls": [head | {"function": {"name": part["name"], "arguments": ""}}]})
                deltas += [{"tool_calls": [{"index": head["index"], "function": {"arguments": piece}}]} for piece in pieces(json.dumps(part["args"]))]
            elif "/" in call.model:  # OpenRouter's way
                deltas.append({"reasoning": part["text"], "reasoning_details": [{"type": "reasoning.text", "text": part["text"], "signature": part["id"], "index": 0}]})
        finish = step.ending or ("tool_calls" if calls else "stop")
        usage = {"prompt_tokens": 100 + step.cache_write, "completion_tokens": 20, "total_tokens": 120 + step.cache_write}
        usage["prompt_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": step.cache_write}
        base = {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": "chat.completion.chunk", "created": 1, "model": call.model}
        events = [base | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        events += [base | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}, base | {"choices": [], "usage": usage}, "[DONE]"]
        message = {"role": "assistant", "content": "".join(delta.get("content", "") for delta in deltas), "tool_calls": calls or None}
        return base | {"object": "chat.completion", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}, events


class Responses:
    """It stores nothing, as for an organisation with zero data retention."""

    PARAMETERS = set(
        "background context_management include input instructions max_output_tokens max_tool_calls metadata model parallel_tool_calls prompt_cache_key prompt_cache_options"
        " prompt_cache_retention reasoning safety_identifier service_tier store stream stream_options temperature text tool_choice tools top_logprobs top_p truncation user".split()
    )

    def __init__(self):
        self.sealed = {}  # encrypted content: the id of its `think` part
        self.reasoning_of = {}  # an item's id: the id of the `think` part just before it

    def check(self, call):
        body = call.body
        unknown = [name for name in body if name not in self.PARAMETERS and body[name] is not None]
        unknown += [f"stream_options.{name}" for name in body.get("stream_options") or {} if name != "include_obfuscation"]
        require(not unknown, f"Unknown parameter: {unknown}.", code="unknown_parameter")
        call.effort = (body.get("reasoning") or {}).get("effort")
        check_openai_model(call)
        require(all(tool.get("name") for tool in body.get("tools") or []), "Missing required parameter: 'tools[0].name'.")
        for tool in body.get("tools") or []:
            schema = tool.get("parameters") or {}
            closed = schema.get("additionalProperties") is False and set(schema.get("required", [])) == set(schema.get("properties", {}))
            require(closed or not tool.get("strict"), f"Invalid schema for function '{tool['name']}': a strict one requires every property and allows no others.")
        require(body.get("input"), "Missing required parameter: 'input'.")
        items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            self.check_item(call, item, following)
        asked, answered = ({item["call_id"] for item in items if item.get("type") == kind} for kind in ("function_call", "function_call_output"))
        require(asked <= answered, f"No tool output found for function call {asked - answered}.")
        require(answered <= asked, f"No tool call found for function call output with call_id {answered - asked}.")

    def check_item(self, call, item, following):
        kind, name = item.get("type", "message"), item.get("id")
        needs = {"message": ["role", "content"], "reasoning": ["summary"], "function_call": ["call_id", "name", "arguments"], "function_call_output": ["call_id", "output"]}
        require(kind in needs, f"Invalid value: '{kind}' is no kind of item that can be used here.")
        require(all(item.get(key) is not None for key in needs[kind]), f"Missing required parameter: an item of type '{kind}' needs {needs[kind]}.")
        require(not {"tool_calls", "tool_call_id", "reasoning_content"} & set(item), "Unknown parameter: a field of chat completions in 'input'.")
        prefix = {"message": "msg", "reasoning": "rs"}.get(kind, "fc")
        require(not name or name.startswith(prefix), f"Invalid 'id': '{name}'. Expected an ID that begins with '{prefix}'.")
        if thought := self.reasoning_of.get(name):
            require(thought in call.thoughts, f"Item '{name}' of type '{kind}' was provided without its required 'reasoning' item: 'rs_{thought}'.")
        if kind == "reasoning":
            require(item.get("encrypted_content"), f"Item with id '{name}' not found. Items are not persisted when `store` is set to false.", 404)
            require(item["encrypted_content"] in self.sealed, f"The encrypted content for item {name} could not be verified.", code="invalid_encrypted_content")
            follows = following.get("role") == "assistant" or following.get("type") in ("function_call", "reasoning")
            require(follows, f"Item '{name}' of type 'reasoning' was provided without its required following item.")
            call.thoughts.append(self.sealed[item["encrypted_content"]])
        elif kind == "function_call":
            require(isinstance(item["arguments"], str), "Invalid type for 'arguments': expected a string.")
        else:
            require(item.get("role", "user") in ("user", "assistant", "system", "developer"), f"Invalid value: '{item.get('role')}' is no role.")
            allowed = ("output_text", "refusal") if item.get("role") == "assistant" else ("input_text", "input_image", "input_file")
            content = item.get("content", item.get("output"))
            for part in [] if isinstance(content, str) else content:
                require(part.get("type") in allowed, f"Invalid value: '{part.get('type')}'. Supported values are: {allowed}.")
                require(isinstance(part.get("image_url") or "", str), "Invalid type for 'image_url': expected a string.")

    def item(self, call, step, part):
        """The item as it begins, the events that fill it, and the item as it ends."""
        unfinished = step.ending and part is step.parts[-1]
        status = "incomplete" if unfinished else "completed"
        if part["kind"] == "use":
            arguments = json.dumps(part["args"])[: -4 if unfinished else None]
            item = {"type": "function_call", "id": f"fc_{part['id']}", "call_id": f"call_{part['id']}", "name": part["name"], "arguments": arguments, "status": status}
            events = [*(("function_call_arguments.delta", {"delta": piece}) for piece in pieces(arguments)), ("function_call_arguments.done", {"arguments": arguments})]
            return item | {"arguments": "", "status": "in_progress"}, events, item
        if part["kind"] == "text":
            whole = {"type": "output_text", "text": part["text"], "annotations": []}
            phase = "commentary" if any(other["kind"] == "use" for other in step.parts) else "final_answer"
            item = {"type": "message", "id": f"msg_{part['id']}", "role": "assistant", "phase": phase, "content": [whole], "status": status}
            events = [("content_part.added", {"part": whole | {"text": ""}}), *(("output_text.delta", {"delta": piece, "logprobs": []}) for piece in pieces(part["text"]))]
            events += [("output_text.done", {"text": part["text"], "logprobs": []}), ("content_part.done", {"part": whole})]
            return item | {"content": [], "status": "in_progress"}, [(name, data | {"content_index": 0}) for name, data in events], item
        sealed, whole, events = f"sealed-{part['id']}", {"type": "summary_text", "text": part["text"]}, []
        self.sealed[sealed] = part["id"]
        if (call.body.get("reasoning") or {}).get("summary"):
            events = [("part.added", {"part": whole | {"text": ""}}), *(("text.delta", {"delta": piece}) for piece in pieces(part["text"]))]
            events += [("text.done", {"text": part["text"]}), ("part.done", {"part": whole})]
        item = {"type": "reasoning", "id": f"rs_{part['id']}", "summary": [whole] if events else [], "encrypted_content": sealed}
        return item | {"summary": [], "encrypted_content": sealed[:12]}, [(f"reasoning_summary_{name}", data | {"summary_index": 0}) for name, data in events], item

    def answer(self, call, step):
        begun = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 1, "model": call.model, "status": "in_progress", "output": []}
        begun |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None, "incomplete_details": None, "usage": None}
        events, output = [("created", {"response": begun}), ("in_progress", {"response": begun})], []
        for index, part in enumerate(step.parts):
            first, filling, item = self.item(call, step, part)
            if index and step.parts[index - 1]["kind"] == "think" and part["kind"] != "think":
                self.reasoning_of[item["id"]] = step.parts[index - 1]["id"]
            own = [("output_item.added", {"item": first}), *((name, data | {"item_id": item["id"]}) for name, data in filling), ("output_item.done", {"item": item})]
            events += [(name, data | {"output_index": index}) for name, data in own]
            output.append(item)
        usage = {"input_tokens": 100 + step.cache_write, "output_tokens": 20, "total_tokens": 120 + step.cache_write}
        usage |= {"input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": step.cache_write}, "output_tokens_details": {"reasoning_tokens": 5}}
        status = "failed" if step.error else "incomplete" if step.ending else "completed"
        whole = begun | {"status": status, "output": output, "error": step.error, "usage": None if step.error else usage}
        whole["incomplete_details"] = {"reason": step.ending} if step.ending else None
        events.append((status, {"response": whole}))
        return whole, [{"type": f"response.{name}", "sequence_number": number} | data for number, (name, data) in enumerate(events)]


# Anthropic.

ONLY_ADAPTIVE = re.compile(r"claude-(sonnet-5-6|opus-5-[56]|fable-5)")


def plain(value):
    """Without the marks for the cache, which may move."""
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items() if key != "cache_control"}
    return [plain(inner) for inner in value] if isinstance(value, list) else value


def seal_of(block):
    return {"thinking": block.get("signature"), "redacted_thinking": block.get("data")}.get(block["type"])


def outline(blocks):
    return [(block["type"], seal_of(block) or block.get("id")) for block in blocks]


class Messages:
    def __init__(self):
        self.issued = {}  # a signature: what came before its block, the thinking block before it, and the outline of its reply

    def opening(self, body):
        return plain([blocks_of({"content": body.get("system")}), body.get("tools") or []])

    def check(self, call):
        body, thinking = call.body, call.body.get("thinking") or {"type": "adaptive"}
        call.effort = (body.get("output_config") or {}).get("effort")
        require(body.get("max_tokens"), "max_tokens: Field required")
        require(call.effort in (None, "low", "medium", "high", "xhigh", "max"), f"output_config.effort: '{call.effort}' is not a valid effort")
        if ONLY_ADAPTIVE.match(call.model):
            require(thinking.get("type") == "adaptive", f'"thinking.type.{thinking.get("type")}" is not supported for this model. Use "thinking.type.adaptive".')
            require("budget_tokens" not in thinking, "thinking.adaptive.budget_tokens: Extra inputs are not permitted")
            for name, default in (("temperature", 1), ("top_p", 1), ("top_k", None)):
                require(body.get(name, default) == default, f"`{name}` is not supported for this model.")
        beta = "thinking-binding-controls-2026-08-01" in call.headers.get("anthropic-beta", "")
        require(beta or "block_binding" not in thinking, "thinking.block_binding: Extra inputs are not permitted")
        drops = (thinking.get("block_binding") or {}).get("prefix_mismatch_behavior") == "drop_block"
        latest = next((blocks_of(message) for message in reversed(body["messages"]) if message["role"] == "assistant"), [])
        for seal in filter(self.issued.get, map(seal_of, latest)):
            require(outline(latest) == self.issued[seal][2], "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified.")
        before = self.opening(body)
        for index, message in enumerate(body["messages"]):
            for position, block in enumerate(blocks_of(message)):
                if (seal := seal_of(block)) is None:
                    before.append([message["role"], plain(block)])
                    continue
                invalid = f"messages.{index}.content.{position}: Invalid `signature` in `thinking` block."
                require(seal in self.issued, invalid)
                prefix, previous, _ = self.issued[seal]
                # The oldest blocks may be left out, but none between two that stay.
                if prefix == before and call.thoughts[-1:] in ([], [previous]):
                    call.thoughts.append(seal)
                else:
                    require(drops, f"{invalid} The block is bound to a different conversation.")

    def block(self, call, part):
        """The block as it begins, its deltas, and the block as it ends."""
        if part["kind"] == "use":
            block = {"type": "tool_use", "id": f"toolu_{part['id']}", "name": part["name"], "input": part["args"]}
            return block | {"input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces(json.dumps(part["args"]))], block
        if part["kind"] == "text":
            return {"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces(part["text"])], {"type": "text", "text": part["text"]}
        if part["redacted"]:
            return (block := {"type": "redacted_thinking", "data": part["id"]}), [], block
        shown = part["text"] if (call.body.get("thinking") or {}).get("display") == "summarized" else ""
        deltas = [*({"type": "thinking_delta", "thinking": piece} for piece in pieces(shown)), {"type": "signature_delta", "signature": part["id"]}]
        return {"type": "thinking", "thinking": "", "signature": ""}, deltas, {"type": "thinking", "thinking": shown, "signature": part["id"]}

    def answer(self, call, step):
        usage = {"input_tokens": 100, "cache_creation_input_tokens": step.cache_write, "cache_read_input_tokens": 0, "output_tokens": 1}
        begun = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": call.model, "content": [], "stop_reason": None, "usage": usage}
        events, content = [{"type": "message_start", "message": begun}], []
        for index, part in enumerate(step.parts):
            first, deltas, block = self.block(call, part)
            own = [{"type": "content_block_start", "content_block": first}, *({"type": "content_block_delta", "delta": delta} for delta in deltas), {"type": "content_block_stop"}]
            events += [event | {"index": index} for event in own]
            content.append(block)
        said = [[message["role"], plain(block)] for message in call.body["messages"] for block in blocks_of(message) if seal_of(block) is None]
        before, previous = self.opening(call.body) + said, (call.thoughts or [None])[-1]
        for block in content:
            if seal := seal_of(block):
                self.issued[seal], previous = (list(before), previous, outline(content)), seal
            else:
                before.append(["assistant", block])
        stop = step.ending or ("tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn")
        events += [{"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": {"output_tokens": 20}}, {"type": "message_stop"}]
        return begun | {"content": content, "stop_reason": stop, "usage": usage | {"output_tokens": 20}}, events


class Gemini:
    """It answers in text only."""

    def check(self, call):
        thinking = call.body.get("generationConfig", {}).get("thinkingConfig", {})
        call.effort = thinking.get("thinkingLevel", thinking.get("thinking_level", "")).lower() or None
        lacks_minimal = re.match(r"gemini-(3\.[78]-flash|3\.1-pro|flash-latest)", call.model)
        require(not (lacks_minimal and call.effort == "minimal"), "Thinking level MINIMAL is not supported for this model.", code=400)

    def answer(self, call, step):
        content = {"role": "model", "parts": [{"text": part["text"]} for part in step.parts if part["kind"] == "text"]}
        whole = {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 20, "totalTokenCount": 120}}
        return whole, [whole]


class Vendor:
    """Requests that offer tools get the planned replies in turn, and then "done". The others get `aside`."""

    ROUTES = {"chat": "/chat/completions$", "responses": "/responses$", "messages": "/v1/messages$", "gemini": "/models/(.+):(?:streamG|g)enerateContent$"}

    def __init__(self):
        self.wires = {"chat": Chat(), "responses": Responses(), "messages": Messages(), "gemini": Gemini()}
        self.calls, self.planned, self.aside = [], deque(), "A Short Title"
        self.listed, self.targets = [], []  # the models that it lists, and the path and query of every POST
        self.objection = lambda call: None  # a test's own rule: it may raise a Refusal, or return a Reply

    def plan(self, *replies):
        self.planned.extend(replies)

    @property
    def refusals(self):
        return [call.refusal for call in self.calls if call.refusal]

    @property
    def served(self):
        """The accepted requests that offer tools, which leaves out title, summary and memory calls."""
        return [call for call in self.calls if call.tools and not call.refusal]

    def respond(self, target, headers, body):
        """The status, the headers, a body or a list of events, and whether to drop the connection."""
        self.targets.append(target)
        path = target.partition("?")[0]
        wire, found = next(((wire, found) for wire, route in self.ROUTES.items() if (found := re.search(route, path))), (None, None))
        if not wire:
            return 404, {}, {"error": {"message": f"no route {path}"}}, False
        self.calls.append(call := Call(wire, found[1] if wire == "gemini" else body.get("model", ""), body, headers))
        try:
            keys = [headers.get(name) for name in ("api-key", "x-api-key", "x-goog-api-key")]
            require(KEY in keys or headers.get("authorization") == f"Bearer {KEY}", "No valid key was given.", 401, type="authentication_error")
            self.wires[wire].check(call)
            step = self.objection(call)
        except Refusal as refusal:
            call.refusal = refusal.error["message"]
            return refusal.status, refusal.headers, {"error": refusal.error} | ({"type": "error"} if wire == "messages" else {}), False
        step = step or (reply(text(self.aside)) if not call.tools else self.planned.popleft() if self.planned else reply(think(), text("done")))
        whole, events = self.wires[wire].answer(call, step)
        streams = body.get("stream") or ":stream" in path
        return 200, {}, (events[:-6] if step.cut else events) if streams else whole, step.cut


def frame(event):
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n"


def listener(vendor):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status, headers, body, cut = vendor.respond(self.path, {name.lower(): value for name, value in self.headers.items()}, request)
            kind, data = ("text/event-stream", "".join(map(frame, body))) if isinstance(body, list) else ("application/json", json.dumps(body))
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in (headers | {"Content-Type": kind, "Content-Length": len(data) + 1000 * cut}).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data.encode())
                time.sleep(0.3 * cut)

        def do_GET(self):
            listing = json.dumps({"data": [{"id": name} for name in vendor.listed]}).encode()
            self.send_response(200 if self.path.partition("?")[0].endswith("/models") else 404)
            self.send_header("Content-Length", str(len(listing)))
            self.end_headers()
            self.wfile.write(listing)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    vendor.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    return server


@pytest.fixture
def vendor():
    with listener(mock := Vendor()) as server:
        yield mock
        server.shutdown()


# The server under test.


def entry(vendor, model, **settings):
    """An entry of `models`, with the class that suits the model's name."""
    classes = {"claude": "langchain_anthropic:ChatAnthropic", "gemini": "langchain_google_genai:ChatGoogleGenerativeAI"}
    native = classes.get(model.split("-")[0])
    return {"name": model, "use": native or "langchain_openai:ChatOpenAI", "model": model, "base_url": vendor.url + ("" if native else "/v1"), "api_key": KEY} | settings


class App:
    def __init__(self, process, http):
        self.process, self.http = process, http

    def thread(self):
        return self.http.post("/threads", json={}).json()["thread_id"]

    def run(self, thread, content="Hello", **context):
        """The state after a turn, or its error."""
        return self.http.post(f"/threads/{thread}/runs/wait", json={"assistant_id": AGENT, "input": say(content), "context": context}).json()

    def answer(self, thread, content="Hello", **context):
        """The last words of a turn, or its error."""
        state = self.run(thread, content, **context)
        return state["messages"][-1]["content"] if "messages" in state else json.dumps(state)

    def tally(self, thread):
        found = self.http.get(f"/api/threads/{thread}/artifacts{TALLY}")
        return found.text if found.is_success else ""

    def cost(self, thread):
        return self.http.get(f"/api/threads/{thread}/token-usage").json()["usage"]["cost"]["USD"]


@pytest.fixture
def start(tmp_path, vendor):
    """Starts a server. Models get a config.yaml, in which a section that is None is left out; without them none is written."""

    def begin(*models, env=None, **sections):
        if models:
            config = {"models": models} | {name: {"enabled": False} for name in ("title", "memory", "summarization")} | sections
            (tmp_path / "config.yaml").write_text(json.dumps({name: value for name, value in config.items() if value is not None}, indent=1))
        process = harness.antler(tmp_path, vendor.url, env=env)
        del process.env["DEER_FLOW_CONFIG_PATH"]
        stack.enter_context(process)
        return App(process, stack.enter_context(httpx.Client(base_url=process.url, timeout=55)))

    with ExitStack() as stack:
        yield begin


def variables(vendor, prefix="OPENAI", model=None):
    """The environment that gives a server with no config.yaml one model."""
    env = {f"{prefix}_API_KEY": KEY, f"{prefix}_BASE_URL": vendor.url + ("/v1" if prefix == "OPENAI" else "")}
    return env | ({f"{prefix}_MODEL": model} if model else {})


def eventually(probe, seconds=20):
    deadline = time.monotonic() + seconds
    while not probe():
        assert time.monotonic() < deadline, f"still false after {seconds} s"
        time.sleep(0.1)


def refuse_for(vendor, seconds, refusal):
    """Refuses the first request, and every other until `seconds` have passed."""

    def objection(call):
        if call.at <= vendor.calls[0].at + seconds:
            raise refusal

    vendor.objection = objection


LATE_SUMMARIES = {"enabled": True, "trigger": {"type": "tokens", "value": 500_000}}


def assert_outlives_its_window(app, vendor, overflow):
    """Five turns are answered although only three fit. `overflow` is a Refusal or a Reply."""

    def objection(call):
        if len(call.text) > 150_000:
            if isinstance(overflow, Refusal):
                raise overflow
            return overflow

    vendor.objection, thread = objection, app.thread()
    for turn in range(5):
        answer = app.answer(thread, f"page{turn} of a diary " * 2300)
        assert answer == "done", f"turn {turn} ended with {answer!r}"
        assert f"page{turn}" in vendor.served[-1].text, "the newest message did not reach the model"


def upstream(message, provider):
    """How OpenRouter passes on a provider's 400."""
    return Refusal("Provider returned error", code=400, metadata={"raw": json.dumps({"error": {"message": message}}), "provider_name": provider})


def assert_thinks_on(app, vendor, thread, **context):
    """A turn with a tool call takes two requests, and the second holds the thinking of the first."""
    asked, thought = len(vendor.served), think()
    vendor.plan(reply(thought, tally()), reply(think(), text("counted")))
    answer = app.answer(thread, "I keep otters. Count one more.", **context)
    assert answer == "counted", answer
    assert not vendor.refusals, vendor.refusals
    assert len(vendor.served) == asked + 2, "a request was sent twice"
    assert thought["id"] in vendor.served[-1].thoughts, "the thinking of this turn was lost"
