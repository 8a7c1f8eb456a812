"""Starting a server on a project folder, and small tools for the tests of users' own graphs."""

import asyncio
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil
import pytest

import harness

HERE = Path(__file__).resolve().parent


def copy_of(name, home):
    """A writable copy of one of the projects here."""
    shutil.copytree(HERE / name, home, dirs_exist_ok=True, copy_function=shutil.copyfile, ignore=shutil.ignore_patterns("__pycache__"))
    for folder, _, _ in os.walk(home):
        os.chmod(folder, 0o700)
    return home


def with_graphs(home, *references, **settings):
    """A copy of the project that serves only these graphs, given as `file:name`, and so starts quickly."""
    copy_of("project", home)
    graphs = {reference.split(":")[1]: "./graphs/" + reference.replace(":", ".py:") for reference in references}
    (home / "langgraph.json").write_text(json.dumps({"dependencies": [".", "./libs"], "graphs": graphs} | settings))
    return home


def serve(home, model_url, *flags, config=harness.CONFIG, **env):
    """A server in the project folder `home`, whose Python is the one that runs the tests."""
    process = harness.antler(home, model_url, config, {"ANTLER_PYTHON": os.environ.get("ANTLER_PYTHON", sys.executable)} | env)
    process.command += flags
    return process


def command(server, *arguments):
    """Runs another of Antler's commands where `server` runs."""
    return subprocess.run([server.command[0], *arguments], cwd=server.cwd, env=server.env, capture_output=True, text=True)


class Gate:
    """A folder in which nodes leave marks, and whose file `open` lets the waiting ones go on."""

    def __init__(self, folder):
        self.folder, self.input = folder, {"folder": str(folder)}
        folder.mkdir()

    def open(self):
        (self.folder / "open").touch()

    def marks(self):
        file = self.folder / "marks"
        return file.read_text().split() if file.exists() else []

    async def shows(self, *marks):
        async def missing():
            return set(marks) - set(self.marks())

        await eventually(missing, set())


async def eventually(probe, expected, seconds=30):
    """Polls until `await probe()` equals `expected`."""
    deadline = time.monotonic() + seconds
    while (found := await probe()) != expected and time.monotonic() < deadline:
        await asyncio.sleep(0.05)
    assert found == expected


def is_alive(process):
    """Whether the process runs. It may end at any moment, even between the two checks."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def run_becomes(client, run, status, seconds=30):
    async def probe():
        return (await client.runs.get(run["thread_id"], run["run_id"]))["status"]

    await eventually(probe, status, seconds)


async def thread_status(client, thread_id):
    return (await client.threads.get(thread_id))["status"]


async def saved(client, thread_id):
    return (await client.threads.get_state(thread_id))["values"]


async def assistant_of(client, graph_id):
    """The id of the assistant that the server made for this graph."""
    [assistant] = await client.assistants.search(graph_id=graph_id, metadata={"created_by": "system"})
    return assistant["assistant_id"]


async def stream(client, thread_id, graph_id, run_input, mode, **options):
    """Every event of one streamed run, but for the opening `metadata`."""
    first, *parts = [part async for part in client.runs.stream(thread_id, graph_id, input=run_input, stream_mode=mode, **options)]
    assert first.event == "metadata"
    return parts


def data_of(parts, event):
    return [part.data for part in parts if part.event == event]


def questions(holder):
    """The values of the interrupts in a run's result."""
    return [interrupt["value"] for interrupt in holder.get("__interrupt__", [])]


def transcript(values):
    """Each message as `type: text`, without its script; a tool call reads `ai: -> name`."""

    def line(message):
        calls = ", ".join(call["name"] for call in message.get("tool_calls", []))
        return f"{message['type']}: " + (f"-> {calls}" if calls else message["content"].split(" turn-")[0])

    return [line(message) for message in values["messages"]]


@contextmanager
def refused(status):
    with pytest.raises(httpx.HTTPStatusError) as caught:
        yield caught
    assert caught.value.response.status_code == status
