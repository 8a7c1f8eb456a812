#!/usr/bin/env python3
"""An OpenAI-compatible chat endpoint that says what the user's message tells it to.

    scripted_model.py --port 18000 [--no-record]

A user message containing `@script [STEP, ...]` (JSON) scripts the turn: the model
plays step N, where N counts the assistant messages after that user message. Past the
last step it says "done"; with no script it says "ok". It keeps no conversation
state, so it drives any agent server, and a subagent's prompt can carry its own script.

Fields of a step, all optional:
    text        the reply, streamed a word at a time
    tokens      instead of text: this many generated words
    reasoning   streamed first, as `reasoning_content`
    tool_calls  [{"name": ..., "args": {...} or a raw string, "id": ...}]
    wait_ms     pause before the first chunk
    gap_ms      pause between chunks
    fail        {"status": 429, "times": 2, "retry_after": 1, "body": {...}}; no `times`: always
    cut_after   drop the connection after this many chunks
    raw         a list of SSE payloads (objects or strings) sent as they are, then [DONE]

A request that offers no tools is an auxiliary call (title, summary, memory) and ignores
scripts. It gets the text set with `PUT /replies/MODEL`, else "Scripted MODEL reply".

`GET /requests?contains=TEXT` lists the recorded requests whose body holds TEXT, each
as {"body", "authorization", "at", "finished"}; `finished` stays false if the caller hung up.
"""

import argparse
import asyncio
import json
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

Json = dict[str, Any]
MARK = "@script "


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content if isinstance(part, dict))


def current_step(messages: list[Json]) -> tuple[Json, str]:
    """The step to play, and a key that is the same for every retry of it."""
    played = 0
    for message in reversed(messages):
        if message["role"] == "assistant":
            played += 1
        elif message["role"] == "user" and MARK in (text := text_of(message)):
            steps, _ = json.JSONDecoder().raw_decode(text.split(MARK, 1)[1])
            step = steps[played] if played < len(steps) else {"text": "done"}
            return step, f"{played}:{text}"
    return {"text": "ok"}, ""


def words(text: str) -> list[str]:
    first, *rest = text.split(" ")
    return [w for w in [first, *(" " + w for w in rest)] if w]


def content_of(step: Json) -> str:
    if "tokens" in step:
        return " ".join(f"w{i}" for i in range(step["tokens"]))
    return str(step.get("text", ""))


def calls_of(step: Json) -> list[Json]:
    def arguments(args: Any) -> str:
        return args if isinstance(args, str) else json.dumps(args)

    return [
        {
            "id": call.get("id") or f"call_{uuid.uuid4().hex[:20]}",
            "type": "function",
            "function": {"name": call["name"], "arguments": arguments(call.get("args", {}))},
        }
        for call in step.get("tool_calls", [])
    ]


def usage_of(step: Json, request_bytes: int) -> Json:
    prompt, completion = request_bytes // 4, len(words(content_of(step))) + 1
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}


def envelope(request: Json, kind: str) -> Json:
    return {"id": f"chatcmpl-{uuid.uuid4().hex}", "object": kind, "created": int(time.time()), "model": request["model"]}


def whole_reply(request: Json, step: Json, size: int) -> Json:
    message: Json = {"role": "assistant", "content": content_of(step)}
    if step.get("reasoning"):
        message["reasoning_content"] = step["reasoning"]
    if calls := calls_of(step):
        message["tool_calls"] = calls
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}
    return envelope(request, "chat.completion") | {"choices": [choice], "usage": usage_of(step, size)}


def streamed_reply(request: Json, step: Json, size: int) -> Iterator[str]:
    if "raw" in step:
        yield from (p if isinstance(p, str) else json.dumps(p) for p in step["raw"])
        return
    base = envelope(request, "chat.completion.chunk")
    head = json.dumps(base)[:-1]

    def chunk(delta: Json, finish: str = "null") -> str:
        return f'{head},"choices":[{{"index":0,"delta":{json.dumps(delta)},"finish_reason":{finish}}}]}}'

    yield chunk({"role": "assistant", "content": ""})
    yield from (chunk({"reasoning_content": w}) for w in words(step.get("reasoning", "")))
    yield from (chunk({"content": w}) for w in words(content_of(step)))
    calls = calls_of(step)
    for index, call in enumerate(calls):
        arguments = call["function"]["arguments"]
        yield chunk({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
        for piece in (arguments[: len(arguments) // 2], arguments[len(arguments) // 2 :]):
            yield chunk({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    yield chunk({}, '"tool_calls"' if calls else '"stop"')
    if (request.get("stream_options") or {}).get("include_usage"):
        yield json.dumps(base | {"choices": [], "usage": usage_of(step, size)})


def send_json(writer: asyncio.StreamWriter, status: int, body: Any, headers: str = "") -> None:
    data = json.dumps(body).encode()
    head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n{headers}\r\n"
    writer.write(head.encode() + data)


def http_chunk(payload: str) -> bytes:
    event = f"data: {payload}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


async def read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    parts = []
    while size := int(await reader.readline(), 16):
        parts.append((await reader.readexactly(size + 2))[:-2])
    await reader.readline()
    return b"".join(parts)


class ScriptedModel:
    def __init__(self, record: bool) -> None:
        self.requests: deque[tuple[bytes, Json]] = deque(maxlen=5000 if record else 0)
        self.failures: Counter[str] = Counter()
        self.replies: dict[str, str] = {}

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {k.lower(): v.strip() for k, v in (line.split(":", 1) for line in lines)}
                method, target, _ = first.split(" ")
                await self.route(method, target, headers, await read_body(reader, headers), writer)
                await writer.drain()
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()

    async def route(self, method: str, target: str, headers: dict[str, str], body: bytes, writer: asyncio.StreamWriter) -> None:
        url = urlsplit(target)
        if method == "POST" and url.path.endswith("/chat/completions"):
            entry = {"authorization": headers.get("authorization"), "at": time.time(), "finished": False}
            self.requests.append((body, entry))
            await self.complete(body, writer)
            entry["finished"] = True
        elif method == "GET" and url.path == "/requests":
            needle = parse_qs(url.query).get("contains", [""])[0].encode()
            send_json(writer, 200, [e | {"body": json.loads(b)} for b, e in self.requests if needle in b])
        elif method == "PUT" and url.path.startswith("/replies/"):
            self.replies[url.path.removeprefix("/replies/")] = body.decode()
            send_json(writer, 200, {})
        else:
            send_json(writer, 404, {"error": {"message": f"no route {method} {url.path}"}})

    async def complete(self, body: bytes, writer: asyncio.StreamWriter) -> None:
        request = json.loads(body)
        if request.get("tools"):
            step, key = current_step(request["messages"])
        else:
            step, key = {"text": self.replies.get(request["model"], f"Scripted {request['model']} reply")}, ""
        if (fail := step.get("fail")) and self.failures[key] < fail.get("times", float("inf")):
            self.failures[key] += 1
            retry = f"Retry-After: {fail['retry_after']}\r\n" if "retry_after" in fail else ""
            error = {"error": {"message": "scripted failure", "type": "server_error", "param": None, "code": None}}
            return send_json(writer, fail["status"], fail.get("body", error), retry)
        if step.get("wait_ms"):
            await asyncio.sleep(step["wait_ms"] / 1000)
        if not request.get("stream"):
            return send_json(writer, 200, whole_reply(request, step, len(body)))
        pending = [b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"]
        for sent, payload in enumerate(streamed_reply(request, step, len(body))):
            if sent == step.get("cut_after"):
                writer.write(b"".join(pending))
                raise ConnectionResetError
            pending.append(http_chunk(payload))
            if step.get("gap_ms"):
                writer.write(b"".join(pending))
                pending.clear()
                await writer.drain()
                await asyncio.sleep(step["gap_ms"] / 1000)
        writer.write(b"".join([*pending, http_chunk("[DONE]"), b"0\r\n\r\n"]))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=18000)
    parser.add_argument("--no-record", action="store_true", help="keep no requests (for benchmarks)")
    args = parser.parse_args()
    model = ScriptedModel(record=not args.no_record)
    server = await asyncio.start_server(model.serve, "127.0.0.1", args.port, backlog=8192)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main())
