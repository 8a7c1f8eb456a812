"""Threads: create, read, update, delete, search, count, copy and prune."""

import asyncio
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from harness import AGENT
from protokit import assert_error, hold, new_id, parse_time, refused, saved, thread_becomes, transcript, turn


async def create_group(client, size):
    """`size` threads, oldest first, and the metadata filter that finds exactly them."""
    group, created = {"group": new_id()}, []
    for index in range(size):
        created.append((await client.threads.create(metadata=group | {"index": index}))["thread_id"])
        await asyncio.sleep(0.002)
    return group, created


def ids(threads):
    return [thread["thread_id"] for thread in threads]


async def test_new_thread_is_idle_and_empty(client):
    thread = await client.threads.create()

    assert str(uuid.UUID(thread["thread_id"])) == thread["thread_id"]
    assert (thread["status"], thread["metadata"], thread["config"], thread["values"]) == ("idle", {}, {}, None)
    assert abs(parse_time(thread["created_at"]) - datetime.now(UTC)) < timedelta(minutes=1)
    assert parse_time(thread["updated_at"]) >= parse_time(thread["created_at"])
    assert await client.threads.get(thread["thread_id"]) == thread


async def test_create_with_own_id_and_if_exists(client):
    chosen, metadata = new_id(), {"owner": "Zoë 鹿", "nested": {"list": [1, 2.5, None, True]}}

    thread = await client.threads.create(thread_id=chosen, metadata=metadata)
    with refused(409):
        await client.threads.create(thread_id=chosen)
    again = await client.threads.create(thread_id=chosen, metadata={"owner": "other"}, if_exists="do_nothing")

    assert (thread["thread_id"], thread["metadata"]) == (chosen, metadata)
    assert (again["created_at"], again["metadata"]) == (thread["created_at"], metadata)


async def test_update_merges_metadata_at_the_top_level_only(client):
    thread = await client.threads.create(metadata={"kept": 1, "nested": {"a": 1}, "nulled": "x"})
    await asyncio.sleep(0.002)

    updated = await client.threads.update(thread["thread_id"], metadata={"nested": {"b": 2}, "nulled": None, "added": True})

    assert updated["metadata"] == {"kept": 1, "nested": {"b": 2}, "nulled": None, "added": True}
    assert updated["created_at"] == thread["created_at"]
    assert parse_time(updated["updated_at"]) > parse_time(thread["updated_at"])


async def test_update_can_return_nothing(client, thread_id):
    assert await client.threads.update(thread_id, metadata={"a": 1}, return_minimal=True) is None
    assert (await client.threads.get(thread_id))["metadata"] == {"a": 1}


async def test_a_run_leaves_values_and_its_assistant_on_the_thread(client):
    before = await client.threads.create(metadata={"owner": "ann"})

    values = await client.runs.wait(before["thread_id"], AGENT, input=turn("hello", "hi there"))

    after = await client.threads.get(before["thread_id"])
    [run] = await client.runs.list(before["thread_id"])
    assert (after["status"], after["values"], after["interrupts"]) == ("idle", values, {})
    assert after["metadata"].items() >= {"owner": "ann", "graph_id": AGENT, "assistant_id": run["assistant_id"]}.items()
    assert parse_time(after["updated_at"]) > parse_time(before["updated_at"])
    assert parse_time(after["state_updated_at"]) > parse_time(before["state_updated_at"])


async def test_delete_takes_the_state_and_runs_with_it(client, http, thread_id):
    await client.runs.wait(thread_id, AGENT, input=turn("secret", "noted"))
    [run] = await client.runs.list(thread_id)

    assert (await http.delete(f"/threads/{thread_id}")).status_code == 204

    assert_error(await http.get(f"/threads/{thread_id}"), 404)
    assert_error(await http.get(f"/threads/{thread_id}/runs/{run['run_id']}"), 404)
    await client.threads.create(thread_id=thread_id)
    assert await client.runs.list(thread_id) == []
    assert await client.threads.get_history(thread_id) == []


async def test_search_is_newest_first_and_pages(client, http):
    group, created = await create_group(client, 12)
    newest_first = created[::-1]

    first_page = await http.post("/threads/search", json={"metadata": group})
    last_page = await http.post("/threads/search", json={"metadata": group, "offset": 10})

    assert ids(first_page.json()) == newest_first[:10]
    assert first_page.headers["x-pagination-next"] == "10"
    assert ids(last_page.json()) == newest_first[10:]
    assert "x-pagination-next" not in last_page.headers
    assert await client.threads.count(metadata=group) == 12


async def test_search_sorts(client):
    group, (first, second, third) = await create_group(client, 3)
    await client.threads.update(second, metadata={"touched": True})

    async def order(sort_by, sort_order):
        return ids(await client.threads.search(metadata=group, sort_by=sort_by, sort_order=sort_order))

    assert await order("created_at", "asc") == [first, second, third]
    assert await order("updated_at", "desc") == [second, third, first]
    assert await order("thread_id", "asc") == sorted([first, second, third])


async def test_search_needs_every_filter_to_match(client):
    group, (first, second, third) = await create_group(client, 3)

    assert ids(await client.threads.search(metadata=group | {"index": 1})) == [second]
    assert await client.threads.search(metadata=group | {"index": "1"}) == []
    assert ids(await client.threads.search(ids=[first, third, new_id()])) == [third, first]
    assert ids(await client.threads.search(ids=[first, third], metadata={"index": 0})) == [first]


async def test_search_and_count_by_status(client, model):
    group, (quiet, working) = await create_group(client, 2)
    run = await hold(client, model, working)

    assert ids(await client.threads.search(metadata=group, status="busy")) == [working]
    assert ids(await client.threads.search(metadata=group, status="idle")) == [quiet]
    assert await client.threads.count(metadata=group, status="busy") == 1
    assert await client.threads.count(metadata=group, status="error") == 0
    await client.runs.cancel(working, run["run_id"])


async def test_search_by_values_with_select_and_extract(client):
    title = new_id()
    thread_id = (await client.threads.create(metadata={"owner": "ann"}))["thread_id"]
    await client.runs.wait(thread_id, AGENT, input=turn("hello", "last words") | {"title": title})
    paths = {"title": "values.title", "last": "values.messages[-1].content", "owner": "metadata.owner", "absent": "values.nothing"}

    found = await client.threads.search(ids=[thread_id], values={"title": title}, select=["thread_id", "status"], extract=paths)

    extracted = {"title": title, "last": "last words", "owner": "ann", "absent": None}
    assert found == [{"thread_id": thread_id, "status": "idle", "extracted": extracted}]
    assert await client.threads.search(ids=[thread_id], values={"title": "another"}) == []


@pytest.mark.beyond
async def test_search_by_values_passes_over_threads_that_never_ran(client, thread_id):
    """LangChain's server answers 500 as soon as one candidate has no values."""
    title = new_id()
    await client.threads.create()
    await client.runs.wait(thread_id, AGENT, input=turn("hello", "hi") | {"title": title})

    assert ids(await client.threads.search(values={"title": title})) == [thread_id]
    assert await client.threads.count(values={"title": title}) == 1


async def test_copy_has_the_history_and_then_goes_its_own_way(client):
    source = (await client.threads.create(metadata={"owner": "ann"}))["thread_id"]
    await client.runs.wait(source, AGENT, input=turn("one", "1"))

    copy = await client.threads.copy(source)

    assert copy["thread_id"] != source and copy["metadata"]["owner"] == "ann"
    original, copied = [await client.threads.get_history(each, limit=100) for each in (source, copy["thread_id"])]
    assert [transcript(state["values"]) for state in copied] == [transcript(state["values"]) for state in original]
    assert await client.runs.list(copy["thread_id"]) == []
    continued = await client.runs.wait(copy["thread_id"], AGENT, input=turn("two", "2"))
    assert transcript(continued) == ["human: one", "ai: 1", "human: two", "ai: 2"]
    assert await saved(client, source) == ["human: one", "ai: 1"]


async def test_supersteps_import_a_conversation(client):
    steps = [("__start__", {"role": "user", "content": "earlier"}), ("model", {"role": "assistant", "content": "I recall"})]
    supersteps = [{"updates": [{"as_node": node, "values": {"messages": [message]}}]} for node, message in steps]

    thread = await client.threads.create(graph_id=AGENT, supersteps=supersteps)

    assert transcript(thread["values"]) == ["human: earlier", "ai: I recall"]
    values = await client.runs.wait(thread["thread_id"], AGENT, input=turn("now", "yes"))
    assert transcript(values) == ["human: earlier", "ai: I recall", "human: now", "ai: yes"]
    await thread_becomes(client, thread["thread_id"], "idle")


async def test_prune_deletes_and_counts_the_threads_that_existed(client):
    group, (first, second, spared) = await create_group(client, 3)

    assert await client.threads.prune([first, second, new_id()]) == {"pruned_count": 2}
    assert ids(await client.threads.search(metadata=group)) == [spared]


async def test_ttl_is_accepted_and_stays_out_of_the_metadata(client):
    thread = await client.threads.create(ttl=60)

    await client.threads.update(thread["thread_id"], metadata={"a": 1}, ttl={"ttl": 120, "strategy": "keep_latest"})

    assert (await client.threads.get(thread["thread_id"], include=["ttl"]))["metadata"] == {"a": 1}


@pytest.mark.beyond
async def test_ttl_can_be_read_back(client):
    """LangChain's server documents `include=ttl`, but its development server forgets the setting."""
    thread = await client.threads.create(ttl=60)

    ttl = (await client.threads.get(thread["thread_id"], include=["ttl"]))["ttl"]

    assert (ttl["strategy"], ttl["ttl_minutes"]) == ("delete", 60)
    assert abs(parse_time(ttl["expires_at"]) - parse_time(thread["created_at"]) - timedelta(minutes=60)) < timedelta(minutes=1)


@pytest.mark.beyond
async def test_prune_keep_latest_drops_only_the_history(client, thread_id):
    """LangChain's server documents this strategy, but its development server answers 422."""
    await client.runs.wait(thread_id, AGENT, input=turn("one", "1"))

    assert await client.threads.prune([thread_id], strategy="keep_latest") == {"pruned_count": 1}

    assert [transcript(state["values"]) for state in await client.threads.get_history(thread_id)] == [["human: one", "ai: 1"]]


async def test_unknown_thread_is_404_and_a_malformed_id_422(client, http):
    routes = [("GET", ""), ("PATCH", ""), ("DELETE", ""), ("GET", "/state"), ("POST", "/state"), ("POST", "/history"), ("GET", "/runs")]
    for method, suffix in routes:
        body = {} if method in ("POST", "PATCH") else None
        assert_error(await http.request(method, f"/threads/{new_id()}{suffix}", json=body), 404)
        assert_error(await http.request(method, f"/threads/not-a-uuid{suffix}", json=body), 422)
    with refused(404, 409):
        await client.threads.copy(new_id())


async def test_invalid_thread_requests_are_422(http):
    for body in [{"thread_id": "abc"}, {"metadata": 3}, {"if_exists": "maybe"}, {"ttl": {"ttl": 1, "strategy": "shred"}}, {"supersteps": [{"updates": [{}]}] * 1001}]:
        assert_error(await http.post("/threads", json=body), 422)
    for body in [{"limit": 0}, {"limit": 1001}, {"offset": -1}, {"status": "asleep"}, {"select": ["colour"]}, {"sort_by": "colour"}, {"extract": {"a": "colour.red"}}]:
        assert_error(await http.post("/threads/search", json=body), 422)
    for paths in [{"a": "values.messages[*]"}, {str(number): "values" for number in range(33)}]:
        assert_error(await http.post("/threads/search", json={"extract": paths}), 422)
