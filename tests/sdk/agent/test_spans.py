"""Every run records its calls and waits as spans, and says why it stopped early."""

import asyncio
import signal
from datetime import datetime

import httpx
import pytest
from oversightkit import server, server_url  # noqa: F401

import harness
from harness import AGENT, bash, call, say, script

LIST_FILES = call("ls", description="Look", path="/mnt/user-data/workspace")
HANG = {"wait_ms": 60_000}


async def spans_of(http, run):
    """Leaves out `setup`, which a run has only on a slow machine."""
    response = await http.get(f"/api/threads/{run['thread_id']}/runs/{run['run_id']}/spans")
    return [span for span in response.raise_for_status().json()["spans"] if span["kind"] != "setup"]


def labels(spans):
    return [(span.get("purpose") or span["kind"], span.get("outcome")) for span in spans]


async def until_spans(http, run, expected):
    async with asyncio.timeout(30):
        while True:
            try:
                if labels(spans := await spans_of(http, run)) == expected:
                    return spans
            except httpx.TransportError:
                pass  # The connection was opened before a restart.
            await asyncio.sleep(0.05)


async def start(client, thread_id, *steps, **options):
    """Gives the thread a title, so that the run makes no call for one."""
    return await client.runs.create(thread_id, AGENT, input=say(script(*steps)) | {"title": "Titled"}, **options)


async def finished(client, run):
    await client.runs.join(run["thread_id"], run["run_id"])
    return await client.runs.get(run["thread_id"], run["run_id"])


async def test_calls_nest_and_side_calls_have_their_own_spans(client, http, thread_id):
    earlier = [{"role": role, "content": "Earlier"} for _ in range(6) for role in ["user", "assistant"]]
    task = call("task", description="Delegate", prompt=script(LIST_FILES, {"text": "Empty."}), subagent_type="general-purpose")
    run_input = {"messages": earlier + say(script(task, {"text": "All done."}))["messages"]}
    run = await finished(client, await client.runs.create(thread_id, AGENT, input=run_input, context={"subagent_enabled": True}))

    spans = await spans_of(http, run)
    [title] = [span for span in spans if span.get("purpose") == "title"]
    summary, first, delegated, *inner, last = [span for span in spans if span is not title]
    assert [(span.get("purpose"), span["name"]) for span in (title, summary, first, last)] == [("title", "helper"), ("summary", "helper"), (None, "free"), (None, "free")]
    assert summary["ended_at"] <= first["started_at"] <= first["ended_at"] <= delegated["started_at"]
    assert (delegated["name"], delegated["description"]) == ("task", "Delegate")
    assert [(span["name"], span["parent_id"]) for span in inner] == [(name, delegated["id"]) for name in ["free", "ls", "free"]]
    assert {span["outcome"] for span in spans} == {"success"}
    assert sum(span.get("input_tokens", 0) for span in spans) == run["usage"]["input_tokens"]
    assert "stop_reason" not in run

    await client.runs.delete(thread_id, run["run_id"])
    assert (await http.get(f"/api/threads/{thread_id}/runs/{run['run_id']}/spans")).status_code == 404


async def test_a_fallback_is_part_of_its_call(client, http, thread_id):
    run = await finished(client, await start(client, thread_id, {"fail": {"status": 503, "times": 1}, "text": "Here."}, context={"model_name": "backed"}))

    [span] = await spans_of(http, run)
    [retry] = span["retries"]
    assert (span["outcome"], retry["fallback"]) == ("success", "priced") and "scripted failure" in retry["error"]


async def test_waits_and_a_hanging_call_are_open_until_they_end(client, http, thread_id):
    hanging = await start(client, thread_id, HANG)
    queued = await start(client, thread_id, {"text": "Next."}, multitask_strategy="enqueue")
    delayed = await start(client, thread_id, {"text": "Later."}, multitask_strategy="enqueue", after_seconds=3600)
    await until_spans(http, hanging, [("model", None)])
    assert labels(await spans_of(http, queued)) == [("queue", None)]
    assert labels(await spans_of(http, delayed)) == [("delay", None)]

    for run in (delayed, hanging):
        await client.runs.cancel(thread_id, run["run_id"], wait=True)
    wait, _ = await until_spans(http, queued, [("queue", "success"), ("model", "success")])
    [stopped] = await spans_of(http, hanging)
    assert stopped["outcome"] == "cancelled" and wait["started_at"] == queued["created_at"] and wait["ended_at"] >= stopped["ended_at"]
    assert labels(await spans_of(http, delayed)) == [("delay", "cancelled")]


@pytest.mark.parametrize(("how", "name", "outcome"), [(signal.SIGTERM, "shutdown", "cancelled"), (signal.SIGKILL, "crash", "cut_off")])
async def test_a_restart_is_a_span_and_keeps_the_earlier_ones(server, client, http, thread_id, how, name, outcome):  # noqa: F811
    run = await start(client, thread_id, LIST_FILES, HANG)
    done = [("model", "success"), ("tool", "success")]
    before = await until_spans(http, run, [*done, ("model", None)])
    server.stop(how)
    stopped_at = datetime.now().astimezone()
    server.start()

    after = await until_spans(http, run, [*done, ("model", outcome), ("restart", "success"), ("model", None)])
    restart = after[3]
    assert after[:2] == before[:2] and restart["name"] == name
    assert datetime.fromisoformat(restart["started_at"]) < stopped_at < datetime.fromisoformat(restart["ended_at"])
    await http.post(f"/threads/{thread_id}/runs/{run['run_id']}/cancel")


async def test_approval_rejection_and_exit_code(client, http, thread_id):
    both = {"tool_calls": bash("exit 3")["tool_calls"] + bash("true")["tool_calls"]}
    paused = await finished(client, await start(client, thread_id, both))
    assert (paused["status"], paused["stop_reason"]) == ("success", "approval")

    decisions = [{"type": "approve"}, {"type": "reject"}]
    resumed = await finished(client, await client.runs.create(thread_id, AGENT, command={"resume": {"decisions": decisions}}))
    exited, rejected, _ = await spans_of(http, resumed)
    assert (exited["outcome"], exited["exit_code"], rejected["outcome"]) == ("error", 3, "rejected")
    assert (await http.get(f"/threads/{thread_id}/runs", params={"select": "stop_reason"})).json()[1] == {"stop_reason": "approval"}


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"context": {"token_budget": {"max_tokens": 1}}}, "budget_exhausted"), ({"interrupt_before": ["tools"]}, "breakpoint"), ({}, "loop_detected")],
)
async def test_a_run_says_why_it_stopped_early(client, thread_id, options, reason):
    run = await finished(client, await start(client, thread_id, *[LIST_FILES] * 6, **options))
    assert (run["status"], run["stop_reason"]) == ("success", reason)


async def test_a_broken_reply_is_kept_with_its_run_and_a_rename_keeps_the_failure(client, http, thread_id):
    run = await finished(client, await start(client, thread_id, {"text": "Half of an answer", "cut_after": 3, "gap_ms": 5}))

    [span] = await spans_of(http, run)
    assert (span["outcome"], span["partial_text"]) == ("error", "Half of") and span["error"] in run["error"]["message"]
    failed = await client.threads.get(thread_id)
    assert [message["type"] for message in failed["values"]["messages"]] == ["human"]

    await client.threads.update_state(thread_id, {"title": "Renamed"})
    renamed = await client.threads.get(thread_id)
    assert (renamed["status"], renamed["error"], renamed["values"]["title"]) == ("error", failed["error"], "Renamed")
    await client.threads.update_state(thread_id, say("Try this instead"))
    assert (await client.threads.get(thread_id))["status"] == "interrupted"


async def test_a_run_that_continues_a_stopped_reply_asks_the_model_to_go_on(client, thread_id, model_url):
    text = script({"tokens": 50_000, "gap_ms": 15}, LIST_FILES, {"text": "The rest."})
    async for part in client.runs.stream(thread_id, AGENT, input=say(text), stream_mode="messages-tuple"):
        if part.event == "metadata":
            run_id = part.data["run_id"]
        elif part.event == "messages" and part.data[0]["content"] == " w2":
            await client.runs.cancel(thread_id, run_id)

    values = await client.runs.wait(thread_id, AGENT)

    assert [message["type"] for message in values["messages"]] == ["human", "ai", "ai", "tool", "ai"]
    _, continued, later = harness.ModelLog(model_url).agent_requests(text)
    assert continued["messages"][-1]["role"] == "user" and "stopped your last reply" in continued["messages"][-1]["content"]
    assert later["messages"][:-2] == continued["messages"]
