"""Small tools for the protocol tests: scripted turns, readable transcripts, polling and raw SSE."""

import asyncio
import json
import time
import uuid
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

import httpx
import pytest

from harness import AGENT, bash, say, script

TOOL_TURN = ["human: go", "ai: -> bash", "tool: hi", "ai: all done"]
HOLD_MS = 45_000


def new_id():
    return str(uuid.uuid4())


def turn(question, answer, **step):
    """Input in which the user says `question` and the model replies `answer`."""
    return say(script({"text": answer, **step}, note=question))


def tool_turn():
    """Input whose transcript will be TOOL_TURN."""
    return say(script(bash("echo hi"), {"text": "all done"}, note="go"))


def failing_turn(**fail):
    """Input whose model call fails with a status that is not retried."""
    return turn("doomed", "recovered", fail={"status": 400, **fail})


def prompt_of(run_input):
    return run_input["messages"][-1]["content"]


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


def line(message):
    """One message as `type: text`, without its script; a tool call reads `ai: -> name`."""
    calls = ", ".join(call["name"] for call in message.get("tool_calls", []))
    return f"{message['type']}: " + (f"-> {calls}" if calls else text_of(message).split(" turn-")[0].strip())


def transcript(values):
    return [line(message) for message in (values or {}).get("messages", [])]


async def saved(client, thread_id):
    """The transcript of the thread's current state."""
    return transcript((await client.threads.get_state(thread_id))["values"])


async def thread_status(client, thread_id):
    return (await client.threads.get(thread_id))["status"]


async def run_status(client, run):
    return (await client.runs.get(run["thread_id"], run["run_id"]))["status"]


async def newest_run(client, thread_id):
    return (await client.runs.list(thread_id))[0]


async def first_seen(client, thread_id, message_id):
    """The oldest state that holds the message. Chat UIs fork from its parent to edit or regenerate."""
    history = await client.threads.get_history(thread_id, limit=1000)
    return next(state for state in reversed(history) if any(m["id"] == message_id for m in state["values"].get("messages", [])))


def parse_time(text):
    """Parses a timestamp from the API, and asserts that it has a UTC offset."""
    parsed = datetime.fromisoformat(text)
    assert parsed.tzinfo is not None
    return parsed


async def eventually(probe, expected, seconds=30):
    """Polls until `await probe()` equals `expected`."""
    deadline = time.monotonic() + seconds
    while (found := await probe()) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    assert found == expected


async def run_becomes(client, run, status):
    await eventually(lambda: run_status(client, run), status)


async def thread_becomes(client, thread_id, status):
    await eventually(lambda: thread_status(client, thread_id), status)


async def wait_for_status(http, path, status):
    """Polls until GET `path` has this status."""

    async def probe():
        return (await http.get(path)).status_code

    await eventually(probe, status)


async def model_is_asked(model, run_input):
    async def probe():
        return bool(model.agent_requests(prompt_of(run_input)))

    await eventually(probe, True)


def held_turn(question="held"):
    """Input whose model call blocks until the test cancels the run."""
    return turn(question, "too late", wait_ms=HOLD_MS)


async def hold(client, model, thread_id, **options):
    """Starts a `held_turn`, and returns its run once the model call has begun."""
    run_input = held_turn()
    run = await client.runs.create(thread_id, AGENT, input=run_input, **options)
    await model_is_asked(model, run_input)
    return run


@contextmanager
def refused(*statuses):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        yield
    assert caught.value.response.status_code in statuses


def assert_error(response, status):
    """Asserts the standard error response: this status, and a JSON body whose `detail` is a non-empty string."""
    assert response.status_code == status, response.text
    detail = response.json()["detail"]
    assert isinstance(detail, str) and detail


class Frame(NamedTuple):
    event: str
    data: Any
    id: str | None


async def frames(response):
    """The events of a raw SSE response; comments are skipped."""
    fields = {}
    async for text in response.aiter_lines():
        if text and not text.startswith(":"):
            name, _, value = text.partition(":")
            fields[name] = value.removeprefix(" ")
        elif not text and fields:
            yield Frame(fields.get("event", "message"), json.loads(fields.get("data") or "null"), fields.get("id"))
            fields = {}


async def collect(parts):
    return [part async for part in parts]


async def collect_until(parts, is_last):
    """Collects parts up to the first for which `is_last` is true, from a stream that never ends."""
    seen = []
    async for part in parts:
        seen.append(part)
        if is_last(part):
            return seen
    raise AssertionError(f"the stream ended early, after {seen}")


async def stream(client, thread_id, run_input, mode, **options):
    """Every event of one streamed run."""
    return await collect(client.runs.stream(thread_id, AGENT, input=run_input, stream_mode=mode, **options))


def data_of(parts, event):
    return [part.data for part in parts if part.event == event]


def following(parts, event_id):
    """The events after the last one with this id (LangChain's server gives one id to events of the same millisecond)."""
    return parts[max(index for index, part in enumerate(parts) if part.id == event_id) + 1 :]


def node_messages(parts):
    """(node, line) for each message that the `updates` events of `model` and `tools` carry."""
    updates = [(node, update) for data in data_of(parts, "updates") for node, update in data.items() if node in ("model", "tools")]
    return [(node, text) for node, update in updates for text in transcript(update)]


def model_chunks(parts):
    """The chunks of a `messages-tuple` stream that the agent's own model calls produced."""
    return [chunk for chunk, metadata in data_of(parts, "messages") if metadata["langgraph_node"] == "model"]


def without_repeats(items):
    return [item for index, item in enumerate(items) if index == 0 or item != items[index - 1]]
