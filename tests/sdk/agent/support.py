"""What the tests of the agent's behaviour share."""

import asyncio
import base64
import io
import time
import uuid
import zipfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import httpx

import harness
from harness import AGENT, call, say, script

WORKSPACE, UPLOADS, OUTPUTS = (f"/mnt/user-data/{name}" for name in ("workspace", "uploads", "outputs"))
SANDBOX_TOOLS = {"ls", "read_file", "write_file", "str_replace", "bash"}
DEFAULT_TOOLS = SANDBOX_TOOLS | {"present_files", "ask_clarification"}
PNG_BASE64 = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PNG = base64.b64decode(PNG_BASE64)


def unique(prefix):
    return f"{prefix}-{uuid.uuid4().hex[:10]}"


# Steps for the scripted model


def write(path, content, **more):
    return call("write_file", description="test", path=path, content=content, **more)


def read(path, **more):
    return call("read_file", description="test", path=path, **more)


def ls(path):
    return call("ls", description="test", path=path)


def replace(path, old, new, **more):
    return call("str_replace", description="test", path=path, old_str=old, new_str=new, **more)


def task(prompt, kind="general-purpose", **more):
    return call("task", description="a small job", prompt=prompt, subagent_type=kind, **more)


def hold_turn(after_command="true"):
    """Runs `after_command`, and then holds the turn until the test calls `release_turn`."""
    return call("bash", description="test", command=f"{after_command}; until [ -e {UPLOADS}/go ]; do sleep 0.05; done")


def together(*steps):
    """One step that makes all the tool calls of `steps` at once."""
    return {"tool_calls": [one for step in steps for one in step["tool_calls"]]}


# Running turns. Options travel in `context`, as DeerFlow's frontend sends them.


def run_options(options):
    return {"config": {"recursion_limit": 1000}, "context": options or None}


async def run(client, thread_id, message, **options):
    """The state after one turn; `message` is a text or a whole message."""
    turn = say(message) if isinstance(message, str) else {"messages": [message]}
    return await client.runs.wait(thread_id, AGENT, input=turn, **run_options(options))


async def stream(client, thread_id, text, modes, **options):
    return [part async for part in client.runs.stream(thread_id, AGENT, input=say(text), stream_mode=modes, **run_options(options))]


async def play(client, thread_id, *steps, **options):
    """The text of each tool result of a turn that plays `steps`."""
    text = script(*steps)
    messages = (await run(client, thread_id, text, **options))["messages"]
    start = next(i for i, message in enumerate(messages) if text in text_of(message))
    return [text_of(message) for message in messages[start:] if message["type"] == "tool"]


async def first_request(client, model, **options):
    """What the model is sent for a plain turn on a new thread."""
    text = script({"text": "hello"})
    await run(client, await new_thread(client), text, **options)
    return model.agent_requests(text)[0]


async def new_thread(client):
    return (await client.threads.create())["thread_id"]


async def eventually(probe, seconds=20):
    """The first true value that the coroutine function `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := await probe()):
        assert time.monotonic() < deadline, f"{probe.__name__} stayed false for {seconds} s"
        await asyncio.sleep(0.1)
    return value


# Reading messages and model requests


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content if isinstance(part, dict))


def of_type(state, kind):
    return [message for message in state["messages"] if message["type"] == kind]


def is_error(result):
    return result.startswith("Error")


def tool_names(request):
    return {tool["function"]["name"] for tool in request["tools"]}


def system_prompt(request):
    first = request["messages"][0]
    assert first["role"] == "system"
    return text_of(first)


def image_urls(request):
    parts = [part for message in request["messages"] if isinstance(message.get("content"), list) for part in message["content"]]
    return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]


def side_requests(model, text):
    """Title, summary, memory and suggestion calls: the ones that offer no tools."""
    return [entry["body"] for entry in model.entries(text) if not entry["body"].get("tools")]


def subagent_requests(model, prompt):
    """The requests of the subagent that was given `prompt`."""
    return [body for body in model.agent_requests(prompt) if any(m["role"] == "user" and prompt in text_of(m) for m in body["messages"])]


def assert_calls_are_answered(request):
    """What providers insist on: the results of a message's tool calls come straight after it."""
    messages, answered = request["messages"], 0
    for index, message in enumerate(messages):
        wanted = [one["id"] for one in message.get("tool_calls") or []]
        following = messages[index + 1 : index + 1 + len(wanted)]
        assert sorted(m.get("tool_call_id", "") for m in following) == sorted(wanted)
        answered += len(wanted)
    assert sum(message["role"] == "tool" for message in messages) == answered


# Setting things up


@contextmanager
def side_reply(model, text, *names):
    """Makes the named models of the configuration answer auxiliary calls with `text`."""
    try:
        for name in names:
            httpx.put(f"{model.url}/replies/scripted-{name}", content=text)
        yield
    finally:
        for name in names:
            httpx.put(f"{model.url}/replies/scripted-{name}", content=f"Scripted scripted-{name} reply")


@contextmanager
def server_with(config, home, model_url):
    """The URL of a new server on `config`, a file of this folder."""
    with harness.antler(home, model_url, config=Path(__file__).parent / config) as server:
        yield server.url


async def upload(gateway, thread_id, files):
    """Uploads {name: bytes} and returns the server's record of each."""
    response = await gateway.post(f"/api/threads/{thread_id}/uploads", files=[("files", item) for item in files.items()])
    assert response.status_code == 200, response.text
    return response.json()["files"]


async def release_turn(gateway, thread_id):
    await upload(gateway, thread_id, {"go": b"!"})


def with_files(text, files):
    """A user message as the frontend sends it after uploading {name: bytes}."""
    listed = [{"filename": name, "size": len(data), "path": f"{UPLOADS}/{name}", "status": "uploaded"} for name, data in files.items()]
    return {"type": "human", "content": [{"type": "text", "text": text}], "additional_kwargs": {"files": listed}}


@asynccontextmanager
async def agent_name(gateway):
    """An unused name; whatever agent has it afterwards is deleted."""
    name = unique("agent")
    try:
        yield name
    finally:
        await gateway.delete(f"/api/agents/{name}")


@asynccontextmanager
async def custom_agent(gateway, **fields):
    async with agent_name(gateway) as name:
        response = await gateway.post("/api/agents", json={"name": name, **fields})
        assert response.status_code == 201, response.text
        yield name


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def skill_file(name, description="Folds paper cranes"):
    return f"---\nname: {name}\ndescription: {description}\nlicense: MIT\n---\n\nCrease the sheet twice.\n"


async def install_skill(gateway, thread_id, files):
    """The response to installing an archive of {path: text}."""
    [stored] = await upload(gateway, thread_id, {"bundle.skill": zipped(files)})
    return await gateway.post("/api/skills/install", json={"thread_id": thread_id, "path": stored["virtual_path"]})
