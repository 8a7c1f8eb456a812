"""The requests with which DeerFlow's August 2026 web app chats, as observed in a browser."""

import pytest

from agent.support import hold_turn, release_turn
from frontkit import AUGUST_RUN as RUN
from frontkit import Tab, human, named, streamed_text, words
from harness import bash, script


@pytest.fixture
async def tab(http):
    """Its proxy rewrites `/api/langgraph/…` to `/api/…`."""
    tab = Tab(http, "/api", RUN)
    await tab.create()
    return tab


async def page(tab, **params):
    return await tab.get(f"/api/threads/{tab.thread_id}/messages/page", **params)


async def test_a_chat(tab, http):
    assert (await tab.get("/api/features"))["agents_api"] == {"enabled": True}

    seen = await tab.send(human(script(bash("echo hi"), {"text": "It said hi"})))

    messages, loaded = named(seen, "values")[-1]["messages"], await page(tab)
    assert streamed_text(seen) == "It said hi" and (await tab.history())[0]["values"]["messages"] == messages
    durations = [row["content"]["additional_kwargs"].pop("turn_duration", None) for row in loaded["data"]]
    assert durations[::2] == [None, None] and durations[1] == durations[3] >= 0
    assert [row["content"] for row in loaded["data"]] == messages and (loaded["has_more"], loaded["next_before_seq"]) == (False, None)
    assert all((row["run_id"], row["metadata"]["caller"]) == (seen[0].data["run_id"], "lead_agent") and row["created_at"] for row in loaded["data"])
    assert (await tab.get(f"{tab.thread}/token-usage"))["total_tokens"] > 0

    (await http.patch(tab.thread, json={"metadata": {"pinned": True}})).raise_for_status()
    [found] = await tab.post("/api/threads/search", metadata={"pinned": True}, select=["thread_id", "updated_at", "values", "metadata"])
    assert found["metadata"] == (await tab.get(tab.thread))["metadata"]
    assert [(await http.delete(tab.thread)).status_code for _ in range(2)] == [204, 404]


async def test_older_messages_come_a_page_at_a_time(tab):
    await tab.post(f"{tab.thread}/state", values={"messages": [human(str(n)) for n in range(120)]})

    pages = [await page(tab)]
    while pages[-1]["has_more"]:
        pages.append(await page(tab, before_seq=pages[-1]["next_before_seq"]))

    assert [len(one["data"]) for one in pages] == [50, 50, 20] and pages[-1]["next_before_seq"] is None
    rows = [row for one in reversed(pages) for row in one["data"]]
    assert [(row["seq"], row["content"]["content"][0]["text"]) for row in rows] == [(n + 1, str(n)) for n in range(120)]


async def test_a_page_holds_only_the_current_branch(tab):
    await tab.send(human(script({"text": "one"})))
    fork = await tab.checkpoint()
    await tab.send(human(script({"text": "abandoned"})))
    await tab.send(human(script({"text": "two"})), checkpoint=fork)

    assert [row["content"]["content"] for row in (await page(tab))["data"][1::2]] == ["one", "two"]


async def test_a_chat_that_is_not_created_yet_has_an_empty_page(http):
    assert await page(Tab(http, "/api", RUN)) == {"data": [], "has_more": False, "next_before_seq": None}


async def start_and_disconnect(tab):
    """Starts a run that says `words(30)`, and then "done" only after `rejoin_live_run`."""
    return await tab.send_and_disconnect(human(script({"tokens": 30, "gap_ms": 30} | hold_turn())), "w2")


async def rejoin_live_run(tab, last_event_id="-1"):
    async with tab.rejoining(last_event_id) as stream:
        await release_turn(tab.http, tab.thread_id)
        return [event async for event in stream]


async def test_a_run_is_rejoined_although_it_did_not_ask_to_be_resumable(tab):
    before = await start_and_disconnect(tab)
    assert (await tab.get(tab.run))["status"] == "running"

    after_drop = await rejoin_live_run(tab, before[-1].id)

    assert streamed_text(before + after_drop) == words(30) + "done"
    assert await tab.rejoin() == before + after_drop


async def test_without_the_rewrite_a_live_run_is_still_replayed(http):
    tab = Tab(http, "/api/langgraph", RUN)
    await tab.create()
    await start_and_disconnect(tab)

    assert streamed_text(await rejoin_live_run(tab)) == words(30) + "done"
