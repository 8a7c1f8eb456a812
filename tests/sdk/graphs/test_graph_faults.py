"""The user's code crashes, hangs or does not load, and the server itself is killed."""

import asyncio
import contextlib
import json
import random
import signal
import sqlite3

import psutil
import pytest

from graphkit import copy_of, eventually, is_alive, run_becomes, saved, serve
from harness import say
from stored_rows import stored_rows

pytestmark = [pytest.mark.beyond, pytest.mark.timeout(240)]


@pytest.fixture
def home(tmp_path):
    """The project, with only those graphs that load quickly."""
    home = copy_of("project", tmp_path / "project")
    graphs = {name: f"./graphs/troubles.py:{name}" for name in ("gated", "rogue", "echo", "twice")}
    (home / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    return home


@pytest.fixture
def server(home, model_url):
    process = serve(home, model_url).start()
    yield process
    process.stop(signal.SIGKILL)


@pytest.fixture
def server_url(server):
    return server.url


async def echo(client):
    values = await asyncio.wait_for(client.runs.wait(None, "echo", input=say("abc")), 20)
    return values["messages"][-1]["content"]


async def test_killed_server_resumes_without_repeating_finished_nodes(server, client, thread_id, gate):
    run = await client.runs.create(thread_id, "gated", input=gate.input)

    async def beside_is_saved():
        return bool(stored_rows(server, "SELECT 1 FROM hosted_writes WHERE task_path LIKE '%beside'"))

    await gate.shows("waiting", "beside")
    await eventually(beside_is_saved, True)
    workers = psutil.Process(server.child.pid).children(recursive=True)

    async def survivors():
        return [worker for worker in workers if is_alive(worker)]

    server.child.kill()  # Not its process group: workers must notice by themselves.
    server.child.wait()
    await eventually(survivors, [], 5)
    gate.open()
    server.start()

    await run_becomes(client, run, "success")
    assert (await saved(client, thread_id))["log"] == ["first", "beside", "passed"]
    assert sorted(mark for mark in gate.marks() if mark != "cancelled") == ["beside", "first", "waiting", "waiting"]


async def test_node_that_exits_fails_only_its_own_run(client, thread_id, gate):
    bystander = await client.runs.create((await client.threads.create())["thread_id"], "gated", input=gate.input)
    await gate.shows("waiting")

    await run_becomes(client, await client.runs.create(thread_id, "rogue", input=gate.input | {"deed": "exit"}), "error", 60)

    gate.open()
    await run_becomes(client, bystander, "success")
    assert gate.marks().count("exit") <= 3 and await echo(client) == "cba"


async def test_node_that_blocks_its_loop_stops_nothing_else_and_can_be_cancelled(server, client, http, thread_id, gate):
    run = await client.runs.create(thread_id, "rogue", input=gate.input | {"deed": "block"}, durability="sync")
    await gate.shows("block")
    workers = set(psutil.Process(server.child.pid).children(recursive=True))

    assert (await http.get(f"/threads/{thread_id}", timeout=10)).json()["status"] == "busy"
    # Reading the thread needs no Python. A call would have waited for the blocked worker, and then started another.
    assert set(psutil.Process(server.child.pid).children(recursive=True)) <= workers
    assert (await http.get(f"/threads/{thread_id}/state", timeout=10)).json()["next"] == ["misbehave"]
    assert await echo(client) == "cba"
    await client.runs.cancel(thread_id, run["run_id"])
    await run_becomes(client, run, "interrupted", 15)


@pytest.mark.sqlite
async def test_long_thread_takes_little_disk(server, home, client, thread_id):
    """100 turns hold 0.45 MB of text. A whole copy in each checkpoint would be 45 MB."""
    words = random.Random(1)
    for _ in range(100):
        await client.runs.wait(thread_id, "echo", input=say(words.randbytes(2000).hex()))
    server.stop()

    for log in home.rglob("*-wal"):
        with contextlib.closing(sqlite3.connect(str(log).removesuffix("-wal"))) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    size = sum(file.stat().st_size for file in (home / ".deer-flow").rglob("*") if file.is_file())
    assert size < 3 * 2**20
    server.start()
    assert [len(state["values"]["messages"]) for state in await client.threads.get_history(thread_id, limit=4)] == [200, 199, 198, 198]


@pytest.fixture
def broken(home):
    (home / "broken.py").write_text("def prepare():\n    import no_such_package\n\n\ngraph = prepare()\n")
    project = json.loads((home / "langgraph.json").read_text())
    project["graphs"]["broken"] = "./broken.py:graph"
    (home / "langgraph.json").write_text(json.dumps(project))


async def test_graph_that_does_not_import_is_reported_and_the_others_serve(broken, server, client, http):
    reply = await http.post("/runs/wait", json={"assistant_id": "broken", "input": {}})

    assert "No module named 'no_such_package'" in reply.text
    assert 'broken.py", line 2, in prepare' in server.log.read_text()
    assert await echo(client) == "cba"


async def test_a_resume_value_answers_only_its_own_interrupt_after_a_crash(server, client, thread_id, gate):
    await client.runs.wait(thread_id, "twice", input=gate.input)
    run = await client.runs.create(thread_id, "twice", command={"resume": "yes"}, durability="sync")
    await gate.shows("waiting")
    server.stop(signal.SIGKILL)
    gate.open()
    server.start()

    await run_becomes(client, run, "success")
    state = await client.threads.get_state(thread_id)
    assert [interrupt["value"] for interrupt in state["interrupts"]] == ["second?"]
