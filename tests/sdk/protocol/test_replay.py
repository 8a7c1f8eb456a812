"""Nothing is lost or repeated: rejoining, slow readers, subagents' events, retried requests, and expiry."""

import asyncio
import json
import signal

import httpx
import pytest
from langgraph_sdk import get_client

import harness
from gatekit import gated_model
from harness import AGENT, bash, call, say, script
from protokit import collect, collect_until, data_of, eventually, frames, hold, model_chunks, new_id, run_becomes, saved, stream, transcript, turn, wait_for_status

LONG = 5000
# Each `messages/partial` holds the whole reply so far, so this many words make some 9 MB: more than sockets and memory hold.
SPILLING = 1800
MODES = ["messages-tuple", "values"]


def words(count):
    return " ".join(f"w{index}" for index in range(count))


def text_in(events):
    return "".join(chunk["content"] for chunk in model_chunks(events))


def long_run(*steps, **options):
    return {"assistant_id": AGENT, "input": say(script(*steps)), "stream_mode": MODES, "stream_resumable": True, "if_not_exists": "create", **options}


async def drop_at_event_ten(http, request):
    """The run's path, and the events that arrived."""
    async with http.stream("POST", f"/threads/{new_id()}/runs/stream", json=request) as response:
        events = frames(response)
        return response.headers["content-location"], [await anext(events) for _ in range(10)]


async def rejoin(http, run_path, last_event_id):
    async with http.stream("GET", f"{run_path}/stream", headers={"Last-Event-ID": last_event_id}) as response:
        return await collect(frames(response))


def assert_whole(events, answer):
    ids = [int(event.id) for event in events]
    assert ids == sorted(set(ids))
    assert text_in(events) == answer
    assert data_of(events, "values")[-1]["messages"][-1]["content"] == answer


@pytest.fixture
def server(tmp_path, model_url):
    """A server of the test's own, to stop and start again."""
    process = harness.antler(tmp_path, model_url).start()
    yield process
    process.stop(signal.SIGKILL)


async def test_rejoining_mid_run_and_after_it(http):
    run_path, seen = await drop_at_event_ten(http, long_run({"tokens": LONG, "gap_ms": 0.2}))
    assert (await http.get(run_path)).json()["status"] == "running"

    rest = await rejoin(http, run_path, seen[-1].id)

    assert_whole(seen + rest, words(LONG))
    assert await rejoin(http, run_path, seen[-1].id) == rest
    assert await rejoin(http, run_path, "-1") == seen + rest
    assert await rejoin(http, run_path, rest[-1].id) == []


async def test_rejoining_a_run_and_its_thread_after_a_crash(server):
    async with httpx.AsyncClient(base_url=server.url, timeout=30) as http:
        run_path, seen = await drop_at_event_ten(http, long_run({"tokens": LONG}))
        await http.get(f"{run_path}/join")
    server.stop(signal.SIGKILL)
    server.start()

    async with httpx.AsyncClient(base_url=server.url, timeout=30) as http:
        rest = await rejoin(http, run_path, seen[-1].id)
        async with http.stream("GET", run_path.split("/runs/")[0] + "/stream", headers={"Last-Event-ID": seen[-1].id}) as response:
            of_thread = await collect_until(frames(response), lambda frame: frame.event == "metadata")

    assert_whole(seen + rest, words(LONG))
    assert of_thread[:-1] == rest


async def test_rejoining_a_run_that_a_crash_cut_off(tmp_path, model_url):
    with gated_model(model_url) as gate, harness.antler(tmp_path, gate.url) as server:
        async with httpx.AsyncClient(base_url=server.url, timeout=30) as http:
            run_path, seen = await drop_at_event_ten(http, long_run({"tokens": 100}))
        server.stop(signal.SIGKILL)
        gate.open()
        server.start()
        async with httpx.AsyncClient(base_url=server.url, timeout=30) as http:
            rest = await rejoin(http, run_path, seen[-1].id)

    second_attempt = rest[[event.event for event in rest].index("metadata") :]
    assert second_attempt[0].data["attempt"] == 2
    assert int(rest[0].id) > int(seen[-1].id)
    assert_whole(second_attempt, words(100))


async def test_a_reader_that_never_reads_holds_nobody_up(http):
    async with http.stream("POST", f"/threads/{new_id()}/runs/stream", json=long_run({"tokens": LONG}, stream_mode=[*MODES, "events"])) as unread:
        assert_whole(await rejoin(http, unread.headers["content-location"], "-1"), words(LONG))


async def test_slow_readers_of_a_run_that_outgrows_its_memory_miss_nothing(http, thread_id):
    request = long_run({"tokens": SPILLING}, stream_mode=["messages", *MODES], stream_resumable=False)
    async with (
        http.stream("GET", f"/threads/{thread_id}/stream") as of_thread,
        http.stream("POST", f"/threads/{thread_id}/runs/stream", json=request) as of_run,
    ):
        await http.get(of_run.headers["location"].replace("/stream", "/join"))
        events = await collect(frames(of_run))
        relayed = await collect_until(frames(of_thread), lambda frame: frame.event == "metadata" and "status" in frame.data)

    assert text_in(events) == words(SPILLING)
    assert [message["content"].count("w") for [message] in data_of(events, "messages/partial")] == [*range(1, SPILLING + 1), SPILLING]
    assert transcript(data_of(events, "values")[-1])[-1] == f"ai: {words(SPILLING)}"
    assert [frame[:2] for frame in relayed[:-1]] == [frame[:2] for frame in events]


async def test_a_slow_reader_finds_spilled_events_when_nobody_follows_the_thread(http):
    request = long_run({"tokens": SPILLING}, stream_mode=["messages", *MODES], stream_resumable=False)
    async with http.stream("POST", f"/threads/{new_id()}/runs/stream", json=request) as response:
        await http.get(response.headers["content-location"] + "/join")

        assert text_in(await collect(frames(response))) == words(SPILLING)


def delegation():
    job = script(bash("echo inner"), {"text": "the finding"})
    return say(script(call("task", description="a job", prompt=job, subagent_type="general-purpose"), {"text": "outer"}))


EVERY_MODE = ["values", "updates", "messages-tuple", "messages", "custom", "tasks", "checkpoints", "debug", "events"]


async def test_subagents_are_silent_without_the_option(client, thread_id):
    parts = await stream(client, thread_id, delegation(), EVERY_MODE, stream_subgraphs=True, context={"subagent_enabled": True})

    assert [part.event for part in parts if "|" in part.event] == []
    assert text_in(parts) == "outer"
    assert [event["name"] for event in data_of(parts, "events") if event["event"] == "on_tool_end"] == ["task"]
    assert "task_running" in [event["type"] for event in data_of(parts, "custom")]


async def test_subagents_speak_under_their_namespace_with_the_option(client, thread_id):
    parts = await stream(client, thread_id, delegation(), EVERY_MODE, stream_resumable=True, context={"subagent_enabled": True, "stream_subagents": True})

    final = data_of(parts, "values")[-1]
    namespace = "|tools:" + final["messages"][1]["tool_calls"][0]["id"]
    inner = [part._replace(event=part.event.removesuffix(namespace)) for part in parts if "|" in part.event]
    assert {part.event for part in inner} == {"values", "updates", "messages", "messages/metadata", "messages/partial", "messages/complete", "events"}
    assert (text_in(inner), text_in(parts)) == ("the finding", "outer")
    assert transcript(data_of(inner, "values")[-1])[1:] == ["ai: -> bash", "tool: inner", "ai: the finding"]
    assert all(values["messages"][0] == final["messages"][0] for values in data_of(parts, "values"))
    assert await collect(client.runs.join_stream(thread_id, parts[0].data["run_id"], last_event_id="-1")) == parts


async def test_a_repeated_idempotency_key_gives_the_first_run(client, http, thread_id):
    key, request = {"Idempotency-Key": new_id()}, {"assistant_id": AGENT, "input": turn("one", "1"), "stream_resumable": True}

    created = await asyncio.gather(*(http.post(f"/threads/{thread_id}/runs", json=request, headers=key) for _ in range(5)))
    waited = await http.post(f"/threads/{thread_id}/runs/wait", json=request, headers=key)
    async with http.stream("POST", f"/threads/{thread_id}/runs/stream", json=request, headers=key) as response:
        streamed = await collect(frames(response))

    [run] = await client.runs.list(thread_id)
    assert {reply.json()["run_id"] for reply in created} == {run["run_id"]}
    assert transcript(waited.json()) == transcript(data_of(streamed, "values")[-1]) == ["human: one", "ai: 1"]


async def test_an_idempotency_key_counts_per_thread_and_is_not_refused_as_busy(client, http, model, thread_id):
    key, request = {"Idempotency-Key": new_id()}, {"assistant_id": AGENT, "input": turn("one", "1"), "multitask_strategy": "reject", "if_not_exists": "create"}
    held = await hold(client, model, thread_id, headers=key)

    assert (await http.post(f"/threads/{thread_id}/runs", json=request, headers=key)).json()["run_id"] == held["run_id"]
    assert (await http.post(f"/threads/{new_id()}/runs", json=request, headers=key)).json()["run_id"] != held["run_id"]
    assert (await http.post(f"/threads/{thread_id}/runs", json=request, headers={"Idempotency-Key": "k" * 256})).status_code == 422
    await client.runs.cancel(thread_id, held["run_id"])


async def test_the_sweeper_applies_each_strategy_and_spares_the_rest(tmp_path, model_url, model):
    project = {"graphs": {AGENT: "src.agents:make_lead_agent"}, "checkpointer": {"ttl": {"sweep_interval_minutes": 0.002}}}
    (tmp_path / "langgraph.json").write_text(json.dumps(project))
    with harness.antler(tmp_path, model_url) as server:
        async with get_client(url=server.url, api_key=None) as client, httpx.AsyncClient(base_url=server.url) as http:
            busy, lasting, pruned, deleted = [(await client.threads.create())["thread_id"] for _ in range(4)]
            held = await hold(client, model, busy)
            for thread_id in (lasting, pruned, deleted):
                await client.runs.wait(thread_id, AGENT, input=say(script(bash("echo kept > note"), {"text": "1"}, note="one")))
            before = await saved(client, pruned)
            for thread_id, minutes, strategy in [(busy, 0.001, "delete"), (lasting, 60, "delete"), (pruned, 0.001, "keep_latest"), (deleted, 0.001, "delete")]:
                await client.threads.update(thread_id, metadata={}, ttl={"ttl": minutes, "strategy": strategy})

            async def checkpoints(thread_id=pruned):
                return len(await client.threads.get_history(thread_id))

            async def folders():
                return {folder.name for folder in (tmp_path / ".deer-flow/threads").iterdir()} & {lasting, pruned, deleted}

            await wait_for_status(http, f"/threads/{deleted}", 404)
            await eventually(checkpoints, 1)
            await eventually(folders, {lasting, pruned})
            assert await saved(client, pruned) == before
            assert await checkpoints(lasting) > 1
            assert transcript(await client.runs.wait(pruned, AGENT, input=turn("two", "2"))) == [*before, "human: two", "ai: 2"]
            await run_becomes(client, held, "running")
            await client.runs.cancel(busy, held["run_id"])
            await wait_for_status(http, f"/threads/{busy}", 404)
