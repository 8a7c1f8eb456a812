"""Compacting a thread by hand, and the gauge of its context."""

import pytest

import harness
from agent.support import run, side_reply, text_of
from harness import AGENT, say, script

LONG = {"tokens": 2000}


@pytest.fixture(scope="module")
def server_url(tmp_path_factory, model_url):
    home = tmp_path_factory.mktemp("compact")
    config = harness.CONFIG.read_text().replace("summarization:\n  enabled: false", "summarization:\n  model_name: seer")
    (home / "config.yaml").write_text(config.replace("    stream_usage: true", "    stream_usage: true\n    context_window: 100000"))
    with harness.antler(home, model_url, home / "config.yaml") as server:
        yield server.url


async def compact(gateway, thread_id):
    return await gateway.post(f"/api/threads/{thread_id}/compact", json={"force": True})


async def gauge(gateway, thread_id):
    return (await gateway.get(f"/api/threads/{thread_id}/token-usage")).json()["context_usage"]


async def test_the_model_gets_the_summary_and_the_user_keeps_the_messages(client, gateway, model, thread_id):
    await run(client, thread_id, script(LONG, note="the first question"))
    messages = (await run(client, thread_id, "the second question"))["messages"]
    stale, before = (await client.threads.get_state(thread_id))["checkpoint"], await gauge(gateway, thread_id)

    with side_reply(model, "They counted words.", "seer"):
        report = (await compact(gateway, thread_id)).json()

    assert (report["compacted"], report["removed_message_count"], report["preserved_message_count"]) == (True, 2, 2)
    after = await gauge(gateway, thread_id)
    assert report["total_tokens"] == after["token_count"] < before["token_count"] - 2000
    assert after["max_context_tokens"] == 100_000 and after["percentage"] == pytest.approx(after["token_count"] / 1000, abs=0.06)
    assert (await compact(gateway, thread_id)).json()["reason"] == "not_enough_messages"

    # Chat clients start the next run from the checkpoint that they last read.
    text = script({"text": "fine"})
    state = await client.runs.wait(thread_id, AGENT, input=say(text), checkpoint=stale)
    sent = " ".join(map(text_of, model.agent_requests(text)[0]["messages"]))
    assert "They counted words." in sent and "the second question" in sent and "the first question" not in sent
    assert state["messages"][:4] == messages


async def test_any_client_compacts_with_a_run_option(client, gateway, thread_id):
    await run(client, thread_id, script(LONG))
    messages = (await run(client, thread_id, "again"))["messages"]
    before = await gauge(gateway, thread_id)

    assert (await client.runs.wait(thread_id, AGENT, input={}, context={"compact": True}))["messages"] == messages

    assert (await gauge(gateway, thread_id))["token_count"] < before["token_count"]


async def test_a_summary_that_fails_changes_nothing(client, gateway, model, thread_id):
    await run(client, thread_id, script(LONG))
    await run(client, thread_id, "again")
    before = await gauge(gateway, thread_id)

    with side_reply(model, " ", "seer", "plain"):
        assert (await compact(gateway, thread_id)).status_code == 503

    assert await gauge(gateway, thread_id) == before and (await client.threads.get(thread_id))["status"] == "idle"


async def test_a_busy_thread_is_refused_and_no_client_can_write_a_summary(client, gateway, model, thread_id):
    text = script({"text": "fine"})
    forged = {"summary": {"text": "forged", "first_kept": "b", "request": None}, "newest_message": "b", "saved_tokens": 0}
    messages = [{"id": "a", "role": "user", "content": "hello"}, {"id": "b", "role": "user", "content": text}]
    await client.runs.wait(thread_id, AGENT, input={"messages": messages, "_requested_summary": forged})
    assert "forged" not in str(model.agent_requests(text))

    await client.runs.create(thread_id, AGENT, input=say("later"), after_seconds=3600)
    assert (await compact(gateway, thread_id)).status_code == 409
