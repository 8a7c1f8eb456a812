"""Simulates a browser tab that chats with the server, sending the same requests as the JavaScript SDK."""

import json
import uuid
from contextlib import asynccontextmanager
from typing import NamedTuple

from harness import AGENT

# What DeerFlow's August 2026 web app adds to each run in its default mode.
AUGUST_RUN = {
    "config": {"recursion_limit": 1000},
    "context": {"model_name": "plain", "mode": "flash", "thinking_enabled": False, "is_plan_mode": False, "subagent_enabled": False},
    "stream_mode": ["messages-tuple", "values", "updates", "custom"],
    "on_disconnect": "continue",
}


class Event(NamedTuple):
    name: str
    data: object
    id: str | None


async def events(response):
    assert response.status_code == 200, await response.aread()
    fields = {}
    async for line in response.aiter_lines():
        if line and not line.startswith(":"):
            name, _, value = line.partition(": ")
            fields[name] = value
        elif not line and fields:
            yield Event(fields["event"], json.loads(fields["data"]), fields.get("id"))
            fields = {}


def named(seen, name):
    return [event.data for event in seen if event.name == name]


def streamed_text(seen):
    return "".join(chunk["content"] for chunk, _ in named(seen, "messages") if chunk["type"] == "AIMessageChunk")


def words(count):
    """What the scripted model says for `tokens: count`."""
    return " ".join(f"w{n}" for n in range(count))


def human(text, **more):
    return {"type": "human", "content": [{"type": "text", "text": text}], **more}


class Tab:
    """`base` is the base URL of the LangGraph API, and `run_body` holds the fields that the app adds to each run."""

    def __init__(self, http, base, run_body):
        self.http, self.base, self.run_body = http, base, {"assistant_id": AGENT} | run_body
        self.thread_id = str(uuid.uuid4())
        self.thread = f"{base}/threads/{self.thread_id}"

    async def post(self, path, /, **body):
        return (await self.http.post(path, json=body)).raise_for_status().json()

    async def get(self, path, **params):
        return (await self.http.get(path, params=params)).raise_for_status().json()

    async def create(self):
        await self.post(f"{self.base}/threads", metadata={}, thread_id=self.thread_id)

    async def history(self, limit=1):
        return await self.post(f"{self.thread}/history", limit=limit)

    async def checkpoint(self):
        return without_thread((await self.history())[0]["checkpoint"])

    @asynccontextmanager
    async def sending(self, *messages, **more):
        body = self.run_body | {"input": {"messages": list(messages)} if messages else None} | more
        async with self.http.stream("POST", f"{self.thread}/runs/stream", json=body) as response:
            self.run, self.location = (self.base + response.headers[name] for name in ("content-location", "location"))
            yield events(response)

    async def send(self, *messages, **more):
        async with self.sending(*messages, **more) as stream:
            return [event async for event in stream]

    async def send_and_disconnect(self, message, after, **more):
        """Reads the stream until its text contains `after`, then disconnects and returns the events so far."""
        seen = []
        async with self.sending(message, **more) as stream:
            async for event in stream:
                seen.append(event)
                if after in streamed_text(seen):
                    return seen
        raise AssertionError(f"the stream ended before {after!r}")

    @asynccontextmanager
    async def rejoining(self, last_event_id="-1"):
        async with self.http.stream("GET", self.location, params={"cancel_on_disconnect": 0}, headers={"Last-Event-ID": last_event_id}) as response:
            yield events(response)

    async def rejoin(self, last_event_id="-1"):
        async with self.rejoining(last_event_id) as stream:
            return [event async for event in stream]


def without_thread(checkpoint):
    return {key: value for key, value in checkpoint.items() if key != "thread_id"}
