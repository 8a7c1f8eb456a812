"""Every public method of the Python SDK, async and sync, with its defaults and with every optional argument."""

import asyncio
import functools
import json
import queue
import threading
import typing
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langgraph_sdk import get_client, get_sync_client, schema

import harness
from harness import AGENT, call, say, script
from protokit import collect, collect_until, data_of, failing_turn, hold, new_id, parse_time, refused, run_becomes, run_status, saved, stream, tool_turn, transcript, turn
from surfacekit import Watched, methods_of

pytestmark = pytest.mark.filterwarnings("ignore:.*is deprecated:DeprecationWarning")

HTTP = {"headers": {"x-unknown": "1"}, "params": {"unknown": "1"}}
YEARLY = "0 0 1 1 *"
END = datetime(2999, 1, 1, tzinfo=UTC)
COVERED = set()


def covers(resource, *methods):
    """The test must call each of these with no optional argument, and with all."""
    names = {f"{resource}.{method}" for method in methods}
    COVERED.update(names)

    def decorate(test):
        @functools.wraps(test)
        async def checked(sdk, **fixtures):
            await test(sdk, **fixtures)
            for name in names:
                sdk.assert_exercised(name)

        return checked

    return decorate


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url):
    """A server of its own, which may send webhooks to this module's receiver."""
    home = tmp_path_factory.mktemp("surface")
    (home / "langgraph.json").write_text(json.dumps({"webhooks": {"url": {"disable_loopback": False}}}))
    with harness.antler(home, model_url) as server:
        yield server.url


@pytest.fixture(scope="module")
def receiver():
    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            server.received.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.url = queue.Queue(), f"http://127.0.0.1:{server.server_port}/done"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(params=["async", "sync"])
def sdk(request, client, server_url):
    with get_sync_client(url=server_url, api_key=None) as twin:
        yield Watched(client if request.param == "async" else twin)


def every(literal):
    return list(typing.get_args(literal))


def ids(items, key):
    return [item[key] for item in items]


@pytest.mark.parametrize("connect", [get_client, get_sync_client])
def test_no_method_is_left_out(connect, server_url):
    assert set(methods_of(connect(url=server_url, api_key=None))) == COVERED


@covers("assistants", "create", "get", "update", "get_versions", "set_latest", "delete")
async def test_an_assistants_life(sdk):
    assistant_id = new_id()
    fields = {"config": {"tags": ["t"]}, "context": {"model_name": "seer"}, "metadata": {"n": 1}, "name": "First", "description": "One"}

    plain = await sdk.assistants.create(AGENT)
    made = await sdk.assistants.create(AGENT, assistant_id=assistant_id, if_exists="raise", **fields, **HTTP)
    changed = await sdk.assistants.update(assistant_id, graph_id=AGENT, config={"tags": ["u"]}, context={"a": 1}, metadata={"n": 2}, name="Second", description="Two", **HTTP)
    thread = await sdk.threads.create(metadata={"assistant_id": assistant_id})

    shown = [(it["name"], it["description"], it["config"]["tags"], it["context"], it["metadata"]) for it in (made, changed)]
    assert shown == [("First", "One", ["t"], {"model_name": "seer"}, {"n": 1}), ("Second", "Two", ["u"], {"a": 1}, {"n": 2})]
    assert await sdk.assistants.get(assistant_id) == await sdk.assistants.get(assistant_id, **HTTP) == changed
    assert (await sdk.assistants.update(assistant_id))["name"] == "Second"
    assert ids(await sdk.assistants.get_versions(assistant_id), "version") == [3, 2, 1]
    assert ids(await sdk.assistants.get_versions(assistant_id, metadata={"n": 2}, limit=1, offset=1, **HTTP), "version") == [2]
    assert [(await sdk.assistants.set_latest(assistant_id, 1))["name"], (await sdk.assistants.set_latest(assistant_id, 2, **HTTP))["name"]] == ["First", "Second"]

    await sdk.assistants.delete(plain["assistant_id"])
    await sdk.assistants.delete(assistant_id, delete_threads=True, **HTTP)
    for get, gone in [(sdk.assistants.get, plain["assistant_id"]), (sdk.assistants.get, assistant_id), (sdk.threads.get, thread["thread_id"])]:
        with refused(404):
            await get(gone)


@covers("assistants", "search", "count")
async def test_finding_assistants(sdk):
    mark = {"mark": new_id()}
    for name in ["helper b", "helper c", "helper a", "other"]:
        await sdk.assistants.create(AGENT, name=name, metadata=mark)
    which, fields = {"metadata": mark, "graph_id": AGENT, "name": "HELPER"}, every(schema.AssistantSelectField)

    page = await sdk.assistants.search(**which, limit=1, offset=1, sort_by="name", sort_order="asc", select=fields, response_format="object", **HTTP)

    assert (ids(page["assistants"], "name"), set(page["assistants"][0]), page["next"]) == (["helper b"], set(fields), "2")
    assert (await sdk.assistants.search())[0]["name"] == "other"
    assert await sdk.assistants.count() > await sdk.assistants.count(**which, **HTTP) == 3
    for order in every(schema.AssistantSortBy):
        assert len(await sdk.assistants.search(metadata=mark, sort_by=order)) == 4


@covers("assistants", "get_graph", "get_schemas", "get_subgraphs")
async def test_an_assistants_graph(sdk):
    assistant_id = (await sdk.assistants.create(AGENT))["assistant_id"]

    for graph in [await sdk.assistants.get_graph(assistant_id), *[await sdk.assistants.get_graph(assistant_id, xray=xray, **HTTP) for xray in (True, 2)]]:
        assert {"model", "tools"} <= set(ids(graph["nodes"], "id"))
    for schemas in [await sdk.assistants.get_schemas(assistant_id), await sdk.assistants.get_schemas(assistant_id, **HTTP)]:
        assert set(schemas) == set(schema.GraphSchema.__annotations__) and "messages" in schemas["input_schema"]["properties"]
    assert await sdk.assistants.get_subgraphs(assistant_id) == await sdk.assistants.get_subgraphs(assistant_id, namespace="tools", recurse=True, **HTTP) == {}


@covers("threads", "create", "get", "update", "copy", "delete", "prune")
async def test_a_threads_life(sdk):
    thread_id = new_id()
    steps = [{"updates": [{"values": say("one"), "command": {"update": say("two")}, "as_node": "model"}]}]

    empty = await sdk.threads.create()
    await sdk.threads.create(thread_id=thread_id, metadata={"a": 1}, if_exists="raise", supersteps=steps, graph_id=AGENT, ttl=60, **HTTP)
    assert (await sdk.threads.get(thread_id, include=["ttl"], **HTTP))["ttl"]["ttl_minutes"] == 60
    assert (await sdk.threads.update(thread_id, metadata={"b": 2}))["metadata"] == {"a": 1, "b": 2, "graph_id": AGENT}
    assert await sdk.threads.update(thread_id, metadata={}, ttl={"ttl": 90, "strategy": "keep_latest"}, return_minimal=True, **HTTP) is None
    assert (await sdk.threads.get(thread_id, include=["ttl"]))["ttl"].items() >= {"ttl_minutes": 90, "strategy": "keep_latest"}.items()

    copies = [await sdk.threads.copy(thread_id), await sdk.threads.copy(thread_id, **HTTP)]
    assert await sdk.threads.prune([thread_id], strategy="keep_latest", **HTTP) == await sdk.threads.prune([empty["thread_id"]]) == {"pruned_count": 1}
    assert [transcript(thread["values"]) for thread in [*copies, await sdk.threads.get(thread_id)]] == [["human: one", "human: two"]] * 3
    assert len(await sdk.threads.get_history(thread_id)) == 1

    await sdk.threads.delete(copies[0]["thread_id"])
    await sdk.threads.delete(copies[1]["thread_id"], **HTTP)
    assert await sdk.threads.search(ids=ids([empty, *copies], "thread_id")) == []


@covers("threads", "search", "count")
async def test_finding_threads(sdk):
    mark = {"mark": new_id()}
    made = [await sdk.threads.create(metadata=mark, supersteps=[{"updates": [{"values": {"title": title}, "as_node": "__end__"}]}]) for title in "xxxy"]
    made, fields = ids(made, "thread_id"), every(schema.ThreadSelectField)
    which = {"metadata": mark, "values": {"title": "x"}, "status": "idle"}

    [found] = await sdk.threads.search(**which, ids=made[1:], limit=1, offset=1, sort_by="created_at", sort_order="asc", select=fields, extract={"t": "values.title"}, **HTTP)

    assert (found["thread_id"], found["extracted"]) == (made[2], {"t": "x"}) and set(found) <= {*fields, "extracted"}
    assert (await sdk.threads.search())[0]["thread_id"] == made[3]
    assert await sdk.threads.count() > await sdk.threads.count(**which, **HTTP) == 3
    for order in every(schema.ThreadSortBy):
        assert len(await sdk.threads.search(metadata=mark, sort_by=order)) == 4


@covers("threads", "update_state", "get_state", "get_history")
async def test_state(sdk, thread_id):
    first = (await sdk.threads.update_state(thread_id, say("one")))["checkpoint"]
    await sdk.threads.update_state(thread_id, say("two"))
    at_first = {"checkpoint": first | {"checkpoint_map": {}}, "checkpoint_id": first["checkpoint_id"]}

    fork = (await sdk.threads.update_state(thread_id, say("three"), as_node="tools", **at_first, **HTTP))["checkpoint"]

    now = await sdk.threads.get_state(thread_id)
    assert (transcript(now["values"]), now["next"]) == (["human: one", "human: three"], ["model"])
    for where in [at_first, {"checkpoint_id": first["checkpoint_id"]}]:
        assert transcript((await sdk.threads.get_state(thread_id, **where, subgraphs=True, select=["values.messages"], **HTTP))["values"]) == ["human: one"]
    assert (await sdk.threads.get_history(thread_id))[0] == now
    older = await sdk.threads.get_history(thread_id, limit=5, before=fork, metadata={"source": "update"}, checkpoint=first, select=["checkpoint"], **HTTP)
    assert ids(older, "checkpoint") == [first]


@covers("threads", "join_stream")
async def test_following_a_thread(sdk, client, thread_id):
    def is_done(part):
        return part.event == "metadata" and part.data.get("status") == "run_done"

    # Nothing tells when the stream is connected, so runs go on until it has seen one end.
    live = asyncio.create_task(collect_until(await sdk.threads.join_stream(thread_id), is_done))
    run_ids = []
    while not live.done():
        run_ids.append((await client.runs.create(thread_id, AGENT, input=turn("hello", "hi"), stream_resumable=True))["run_id"])
        await client.runs.join(thread_id, run_ids[-1])
    assert live.result()[-1].data["run_id"] in run_ids

    replay = await sdk.threads.join_stream(thread_id, last_event_id="-", stream_mode=["lifecycle"], **HTTP)
    assert [part.event for part in await collect_until(replay, is_done)] == ["metadata", "metadata"]


@covers("threads", "stream")
async def test_commands_and_events(sdk, thread_id):
    for options in [{}, {"thread_id": thread_id, "headers": HTTP["headers"], "run_start_timeout": 30, "transport": "sse"}]:
        session = await sdk.threads.stream(assistant_id=AGENT, **options)
        if hasattr(session, "__aenter__"):
            async with session as thread:
                await thread.run.start(input=turn("hello", "hi"))
                output = await thread.output
        else:
            with session as thread:
                thread.run.start(input=turn("hello", "hi"))
                output = thread.output
        assert transcript(output) == ["human: hello", "ai: hi"]
    assert await saved(sdk, thread_id) == ["human: hello", "ai: hi"]


@pytest.fixture
async def everything(client, thread_id, receiver):
    """What `create`, `wait` and `stream` all take: a fork that gets a new message, and pauses after the model."""
    checkpoint = (await client.threads.update_state(thread_id, say("kept")))["checkpoint"]
    await client.threads.update_state(thread_id, say("left behind"))
    created = []
    options = {
        "input": {},
        "command": {"update": tool_turn(), "goto": "model", "resume": "yes"},
        "metadata": {"mark": 1},
        "config": {"tags": ["t"], "recursion_limit": 9, "configurable": {"a": 1}},
        "context": {"model_name": "seer"},
        "checkpoint": checkpoint,
        "checkpoint_id": checkpoint["checkpoint_id"],
        "checkpoint_during": True,
        "interrupt_before": ["tools"],
        "interrupt_after": "*",
        "webhook": receiver.url,
        "multitask_strategy": "reject",
        "if_not_exists": "create",
        "on_completion": "keep",
        "after_seconds": 0,
        "langsmith_tracing": {"project_name": "unused"},
        "on_run_created": created.append,
        "durability": "sync",
        "strict_resume": False,
    }
    yield options | HTTP

    [run] = await client.runs.list(thread_id)
    state = await client.threads.get_state(thread_id)
    assert ids(created, "run_id") == [run["run_id"]] == [receiver.received.get(timeout=30)["run_id"]]
    assert (run["metadata"]["mark"], run["multitask_strategy"], run["kwargs"]["durability"], run["kwargs"]["config"]["tags"]) == (1, "reject", "sync", ["t"])
    assert (state["next"], state["values"]["messages"][-1]["response_metadata"]["model_name"]) == (["tools"], "scripted-seer")


FORKED = ["human: kept", "human: go", "ai: -> bash"]
STREAMING = {"stream_mode": every(schema.StreamMode), "stream_subgraphs": True, "stream_resumable": True}


@covers("runs", "create", "get", "join", "join_stream")
async def test_a_background_run(sdk, thread_id, everything):
    run_id = (await sdk.runs.create(thread_id, AGENT, **everything, **STREAMING))["run_id"]

    assert transcript(await sdk.runs.join(thread_id, run_id)) == transcript(await sdk.runs.join(thread_id, run_id, **HTTP)) == FORKED
    assert (await sdk.runs.get(thread_id, run_id))["status"] == (await sdk.runs.get(thread_id, run_id, **HTTP))["status"] == "success"
    assert await collect(await sdk.runs.join_stream(thread_id, run_id)) == []
    replay = await collect(await sdk.runs.join_stream(thread_id, run_id, cancel_on_disconnect=True, stream_mode=["values"], last_event_id="-1", **HTTP))
    assert {part.event for part in replay} == {"metadata", "values"}
    await run_becomes(sdk, await sdk.runs.create((await sdk.threads.create())["thread_id"], AGENT), "error")


@covers("runs", "wait")
async def test_a_run_that_is_waited_for(sdk, thread_id, everything):
    assert transcript(await sdk.runs.wait(thread_id, AGENT, **everything, on_disconnect="cancel", raise_error=False)) == FORKED

    done = (await sdk.threads.create())["thread_id"]
    values = await sdk.runs.wait(done, AGENT, input=turn("hello", "hi"))
    assert await sdk.runs.wait(done, AGENT) == values
    assert "__error__" in await sdk.runs.wait(None, AGENT, input=failing_turn(), raise_error=False)


@covers("runs", "stream")
async def test_a_streamed_run(sdk, thread_id, everything):
    parts = await collect(await sdk.runs.stream(thread_id, AGENT, **everything, **STREAMING, feedback_keys=["unused"], on_disconnect="cancel", version="v2"))

    assert set(ids(parts, "type")) >= {"values", "updates", "messages", "messages/partial", "events", "tasks", "checkpoints", "debug"}
    assert transcript([part["data"] for part in parts if part["type"] == "values"][-1]) == FORKED
    assert data_of(await collect(await sdk.runs.stream(None, AGENT)), "error")[0]["error"] == "EmptyInputError"


async def test_the_tools_mode(client, thread_id):
    run_input = say(script(harness.bash("echo hi"), call("no_such_tool"), {"text": "done"}))

    start, end, *_, error = data_of(await stream(client, thread_id, run_input, "tools"), "tools")

    assert (start["event"], start["name"], start["input"]["command"]) == ("on_tool_start", "bash", "echo hi")
    assert (end["event"], end["toolCallId"], end["output"]["content"].strip()) == ("on_tool_end", start["toolCallId"], "hi")
    assert (error["event"], error["name"]) == ("on_tool_error", "no_such_tool") and "no_such_tool" in error["error"]


@covers("runs", "create_batch")
async def test_a_batch(sdk):
    payloads = [{"thread_id": None, "assistant_id": AGENT, "input": turn("hello", "hi"), "metadata": {"n": n}} for n in range(2)]

    for runs in [await sdk.runs.create_batch(payloads), await sdk.runs.create_batch(payloads, **HTTP)]:
        assert [run["metadata"]["n"] for run in runs] == [0, 1]


@covers("runs", "list", "cancel", "cancel_many", "delete")
async def test_managing_runs(sdk, model, thread_id):
    held = await hold(sdk, model, thread_id)
    queued = ids([await sdk.runs.create(thread_id, AGENT, input=turn("queued", "hi")) for _ in range(4)], "run_id")

    assert ids(await sdk.runs.list(thread_id), "run_id") == [*reversed(queued), held["run_id"]]
    assert ids(await sdk.runs.list(thread_id, limit=1, offset=1, status="pending", select=every(schema.RunSelectField), **HTTP), "run_id") == [queued[2]]

    with refused(422):
        await sdk.runs.cancel_many()
    with refused(422):
        await sdk.runs.cancel_many(thread_id=thread_id, run_ids=queued, status="all", action="rollback", **HTTP)
    await sdk.runs.cancel(thread_id, queued[0])
    await sdk.runs.cancel_many(thread_id=thread_id, run_ids=[queued[1]], action="rollback")
    await sdk.runs.cancel_many(status="pending")
    assert await run_status(sdk, held) == "running"
    await sdk.runs.cancel(thread_id, held["run_id"], wait=True, action="rollback", **HTTP)
    await sdk.runs.delete(thread_id, queued[0])
    await sdk.runs.delete(thread_id, queued[2], **HTTP)
    assert await sdk.runs.list(thread_id, select=["run_id", "status"]) == [{"run_id": queued[3], "status": "interrupted"}]


@covers("crons", "create", "create_for_thread", "update", "search", "count", "delete")
async def test_crons(sdk, thread_id, receiver):
    mark = {"mark": new_id()}
    run = {"input": say("hi"), "context": {"a": 1}, "interrupt_before": ["tools"], "interrupt_after": ["model"], "webhook": receiver.url, "durability": "sync", **STREAMING}
    options = run | {"config": {"tags": ["t"]}, "metadata": mark, "end_time": END, "enabled": False, "timezone": "Asia/Tokyo"} | HTTP
    at_creation = {"checkpoint_during": True, "multitask_strategy": "reject"}

    plain = [await sdk.crons.create(AGENT, schedule=YEARLY), await sdk.crons.create_for_thread(thread_id, AGENT, schedule=YEARLY)]
    assert (await sdk.crons.update(plain[0]["cron_id"]))["schedule"] == YEARLY
    full = [
        await sdk.crons.create(AGENT, schedule=YEARLY, on_run_completed="keep", **options, **at_creation),
        await sdk.crons.create_for_thread(thread_id, AGENT, schedule=YEARLY, **options, **at_creation),
        await sdk.crons.update(plain[0]["cron_id"], schedule="0 0 2 1 *", on_run_completed="keep", **options),
    ]

    for cron in full:
        assert (parse_time(cron["end_time"]), cron["enabled"], cron["timezone"], cron["metadata"]["mark"]) == (END, False, "Asia/Tokyo", mark["mark"])
        assert {key: cron["payload"][key] for key in run} == run and cron["payload"]["config"]["tags"] == ["t"]
    assert (await sdk.crons.update(plain[0]["cron_id"], end_time=None))["end_time"] is None
    which = {"assistant_id": full[1]["assistant_id"], "thread_id": thread_id, "metadata": mark}
    found = await sdk.crons.search(**which, enabled=False, limit=5, offset=0, sort_by="cron_id", sort_order="asc", select=every(schema.CronSelectField), **HTTP)
    assert (ids(found, "cron_id"), await sdk.crons.count(**which, **HTTP)) == ([full[1]["cron_id"]], 1)
    for order in every(schema.CronSortBy):
        assert len(await sdk.crons.search(metadata=mark, sort_by=order)) == 3

    for cron in plain:
        await sdk.crons.delete(cron["cron_id"])
    for cron in full[:2]:
        await sdk.crons.delete(cron["cron_id"], **HTTP)
    assert (await sdk.crons.search(), await sdk.crons.count()) == ([], 0)


@covers("store", "put_item", "get_item", "search_items", "list_namespaces", "delete_item")
async def test_store(sdk):
    root = new_id()
    here, there = [root, "a", "notes"], [root, "b", "notes"]

    await sdk.store.put_item(here, "k", {"n": 1})
    await sdk.store.put_item(there, "k", {"n": 2}, index=["n"], ttl=60, **HTTP)

    assert [(await sdk.store.get_item(here, "k"))["value"], (await sdk.store.get_item(there, "k", refresh_ttl=True, **HTTP))["value"]] == [{"n": 1}, {"n": 2}]
    assert len((await sdk.store.search_items([root]))["items"]) == 2
    assert ids((await sdk.store.search_items([root], filter={"n": 2}, limit=5, offset=0, query="two", refresh_ttl=False, **HTTP))["items"], "namespace") == [there]
    assert here in (await sdk.store.list_namespaces())["namespaces"]
    assert await sdk.store.list_namespaces(prefix=[root], suffix=["notes"], max_depth=2, limit=1, offset=1, **HTTP) == {"namespaces": [[root, "b"]]}

    await sdk.store.delete_item(here, "k")
    await sdk.store.delete_item(there, "k", **HTTP)
    assert (await sdk.store.search_items([root]))["items"] == []
